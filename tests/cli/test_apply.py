import os
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from cli_support import CHEAP, JAGGED_COLUMNS, jagged_photons, read, renamed, write

import pyqmap

pytestmark = pytest.mark.usefixtures("small_batches")

INPUTS = ["in.root", "rntuple.root", "in.parquet", "awkward.parquet", "in.csv"]
OUTPUTS = ["out.root", "out.parquet", "out.csv"]


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("source", INPUTS)
def test_each_format_gives_the_values_of_map_events(shell, qmap, events, source, output):
    write(source, events)
    assert "100 rows" in shell.ok(f"apply m.qmap {source} -o {output} --key event --keep 'p*'")
    written = read(output)
    assert set(written) == {"event", "pt", "phi", "width_corrected", "isolation_corrected"}
    expected = {f"{y}_corrected": v for y, v in qmap.map_events(events, key="event").items()}
    for name, values in written.items():
        np.testing.assert_array_equal(np.float32(values), (events | expected)[name])


@pytest.mark.parametrize("output", OUTPUTS[:2])
@pytest.mark.parametrize("source", INPUTS[:4])
def test_jagged_columns_keep_their_lists(shell, qmap, source, output):
    table = jagged_photons(100)
    write(source, table)
    shell.ok(f"apply m.qmap {source} -o {output} {JAGGED_COLUMNS} --key event --keep '*'")
    written = read(output)
    for target, values in qmap.map_events(renamed(table), key="event").items():
        assert written[f"Photon_{target}_corrected"] == values.to_list()
    for name, values in table.items():
        assert written[name] == values.tolist()


def test_an_rntuple_gives_an_rntuple_with_its_records(shell, qmap):
    table = jagged_photons(100)
    photons = ak.zip({name: table[f"Photon_{name}"] for name in ("pt", "width", "isolation")})
    write("rntuple.root", {"rho": table["rho"], "Photon": photons})
    command = f"apply m.qmap rntuple.root -o out/ {JAGGED_COLUMNS.replace('_', '.')}"
    shell.ok(command)
    with uproot.open("out/rntuple.root") as file:
        assert file.classname_of("Events") == "ROOT::RNTuple"
        written = file["Events"].arrays()["Photon", "width_corrected"]
    assert written.to_list() == qmap.map_events(renamed(table))["width"].to_list()
    assert "1 done before" in shell.ok(command)


def test_a_friend_has_the_name_and_the_counter_of_its_tree(shell):
    write("in.root", jagged_photons(10), tree="folder/Tuple")
    shell.ok(f"apply m.qmap in.root -o out.root {JAGGED_COLUMNS}")
    with uproot.open("out.root") as file:
        assert file["folder/Tuple"].typenames() == {
            "nPhoton": "int32_t",
            "Photon_width_corrected": "float[]",
            "Photon_isolation_corrected": "float[]",
        }


def test_a_kept_counter_leaves_the_other_branches_in_place(shell, events):
    counts = np.arange(100) % 3
    hits = ak.unflatten(np.arange(counts.sum(), dtype=np.float32), counts)
    table = {"nhits": counts, **events, "hits": hits, "times": hits[:, :1]}
    write("in.parquet", table)
    shell.ok("apply m.qmap in.parquet -o out.root --keep '*'")
    written = read("out.root")
    assert {name: written[name] for name in table} == {n: v.tolist() for n, v in table.items()}

    for other in counts + 1, counts.astype(float), hits:
        write("in.parquet", table | {"nhits": other})
        shell.ok("apply m.qmap in.parquet -o out.root --keep '*' --force")
        written = read("out.root")
        assert (written["nhits"], written["hits"]) == (other.tolist(), hits.tolist())


def test_a_tree_is_read_across_its_baskets(shell, qmap, events):
    with uproot.recreate("in.root") as file:
        tree = file.mktree("Events", {name: values.dtype for name, values in events.items()})
        for start in range(0, 100, 7):
            tree.extend({name: values[start : start + 7] for name, values in events.items()})
    shell.ok("apply m.qmap in.root -o out.parquet")
    assert read("out.parquet")["width_corrected"] == qmap.map_events(events)["width"].tolist()


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("source", INPUTS)
def test_no_rows_give_the_columns_and_no_rows(shell, events, source, output):
    write(source, {name: values[:0] for name, values in events.items()})
    shell.ok(f"apply m.qmap {source} -o {output} --key event")
    assert read(output) == {"event": [], "width_corrected": [], "isolation_corrected": []}


def test_parquet_keeps_the_types_of_kept_columns(shell, events):
    kept = {
        "when": pa.array(range(100), pa.timestamp("ms", "UTC")),
        "label": pa.array(["a", None] * 50).dictionary_encode(),
        "record": pa.array([{"a": [1.5]}] * 100),
        "small": pa.array([None, 3] * 50, pa.int8()),
    }
    write("in.parquet", events | kept)
    shell.ok(f"apply m.qmap in.parquet -o out.parquet --keep {' '.join(kept)}")
    written, given = (pq.read_table(f, columns=list(kept)) for f in ("out.parquet", "in.parquet"))
    assert written.schema.types == given.schema.types
    assert written.to_pydict() == given.to_pydict()


def test_a_tree_takes_text_booleans_and_arrays_of_fixed_length(shell, events):
    kept = {
        "label": pa.array(["é", None, "", "007"] * 25),
        "passed": pa.array([True, False] * 50),
        "cells": pa.array([[i, 0.5] for i in range(100)], pa.list_(pa.float32(), 2)),
    }
    write("in.parquet", events | kept)
    shell.ok(f"apply m.qmap in.parquet -o out.root --keep {' '.join(kept)}")
    shell.ok("apply m.qmap in.parquet -o all.root --keep '*'")
    shell.ok(f"apply m.qmap all.root -o again.root --keep {' '.join(kept)}")
    for written in map(read, ["out.root", "again.root"]):
        assert written["label"] == ["é", "", "", "007"] * 25
        assert written["passed"] == kept["passed"].to_pylist()
        assert written["cells"] == kept["cells"].to_pylist()


def test_nulls_stay_in_their_rows(shell, qmap):
    table = jagged_photons(100)
    table["Photon_width"] = ak.mask(table["Photon_width"], np.arange(100) % 7 != 3)
    table["Photon_pt"] = ak.mask(table["Photon_pt"], table["Photon_pt"] > 35)
    write("in.parquet", table)
    shell.ok(f"apply m.qmap in.parquet -o out.parquet {JAGGED_COLUMNS}")
    expected = qmap.map_events(renamed(table))["width"].to_list()
    assert read("out.parquet")["Photon_width_corrected"] == expected
    message = shell.refused(f"apply m.qmap in.parquet -o out.root {JAGGED_COLUMNS}")
    assert "'Photon_width_corrected' has missing entries" in message


@pytest.mark.parametrize("row", [0, 70])
def test_an_integer_target_stays_integer_around_a_null(shell, row):
    rng = np.random.default_rng(0)
    sim, data = {"hits": rng.poisson(20, 500)}, {"hits": rng.poisson(25, 500)}
    qmap = pyqmap.fit(sim, data, y=pyqmap.Target("hits", step=1), learner=pyqmap.Trees(**CHEAP))
    qmap.save("hits.qmap")
    table = {"event": np.arange(100), "hits": sim["hits"][:100].astype(np.int16)}
    expected = qmap.map_events(table, key="event")["hits"].tolist()
    expected[row] = None
    write("in.parquet", table | {"hits": pa.array(table["hits"], mask=table["event"] == row)})
    shell.ok("apply hits.qmap in.parquet -o out.parquet --key event")
    assert pq.read_schema("out.parquet").field("hits_corrected").type == pa.int16()
    assert read("out.parquet")["hits_corrected"] == expected

    warning = shell("apply hits.qmap in.parquet -o keyless.parquet").err
    assert warning.count("\n") == 1
    assert "pass --key" in warning


def test_several_trees_need_a_choice(shell, events):
    with uproot.recreate("in.root") as file:
        file.mktree("barrel", events)
        file.mktree("endcap", {name: values[:5] for name, values in events.items()})
    assert "as in in.root:barrel" in shell.refused("apply m.qmap in.root -o out.csv")
    assert "did you mean 'endcap'" in shell.refused("apply m.qmap in.root:Endcap -o out.csv")
    assert "5 rows" in shell.ok("apply m.qmap in.root:endcap -o out.csv")


def test_the_bookkeeping_trees_of_nanoaod_need_no_choice(shell, events):
    with uproot.recreate("in.root") as file:
        file.mktree("Runs", {"run": np.arange(2)})
        file.mktree("Events", events)
    assert "100 rows" in shell.ok("apply m.qmap in.root -o out.csv")


@pytest.mark.parametrize("suffix", [".root", ".parquet", ".csv"])
def test_awkward_file_names(shell, events, suffix):
    write(f"in{suffix}", events)
    name = f"a:b [1] é沟{suffix.upper()}"
    os.rename(f"in{suffix}", name)
    shell.ok(f"apply m.qmap '{name}' -o 'out {name}'")
    os.rename(f"out {name}", f"out{suffix}")
    assert len(read(f"out{suffix}")["width_corrected"]) == 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.parquet -o o.csv --column pt=PT", "in.parquet has no column 'PT'; did you mean 'pt'"),
        ("in.parquet -o o.csv --key evnt", "did you mean 'event'"),
        ("in.parquet -o o.csv --keep 'Jet_*'", "no column 'Jet_*'; it has 'event', 'pt'"),
        ("in.parquet -o o.csv --key eta", "'eta' of in.parquet holds float, but --key needs"),
        ("in.parquet -o o.csv --column pt=label", "'label' of in.parquet holds string"),
        ("in.parquet -o o.csv --column energy=pt", "one of 'pt', 'rho', 'width', 'isolation'"),
        ("in.parquet -o o.csv --column width=pt", "reads both 'pt' and 'width' from 'pt'"),
        ("in.parquet -o o.csv --keep '*'", "has a column 'width_corrected' already"),
        ("in.parquet -o o.root --keep when", "'when' has values of type date32"),
        ("in.parquet -o o.root --keep tags", "'tags' has lists of lists or of texts"),
        ("in.parquet -o o.txt", "o.txt has an unknown suffix"),
        ("in.parquet -o nowhere/o.csv", "its folder does not exist"),
        ("in.parquet -o in.parquet --force", "in.parquet is an input"),
        ("in.parquet -o link.parquet --force", "link.parquet is an input"),
        ("in.parquet -o . --force", "in.parquet is an input"),
        ("in.parquet -o jagged.root", "jagged.root exists; use --force"),
        ("in.parquet jagged.root -o o.root", "there are 2 inputs; name a folder"),
        ("jagged.root -o o.csv", "did you mean 'Photon_pt'"),
        (f"jagged.root -o o.csv {JAGGED_COLUMNS}", "which CSV cannot hold"),
        ("missing.root -o o.csv", "missing.root does not exist"),
        ("'no*.root' -o o.csv", "no*.root matches no file"),
        ("m.qmap -o o.csv", "m.qmap has an unknown suffix"),
        (". -o o.csv", ". is a folder"),
        ("nowhere://host/in.root -o o.csv", "has an unknown protocol"),
        ("in.parquet -o nowhere://host/o.csv", "is a URL; write it here"),
    ],
)
def test_refusals(shell, events, arguments, message):
    more = {"tags": [["a"]] * 100, "label": ["a"] * 100, "when": pa.array(range(100), pa.date32())}
    write("in.parquet", events | more | {"width_corrected": events["width"]})
    write("jagged.root", jagged_photons(10))
    os.symlink("in.parquet", "link.parquet")
    assert message in shell.refused(f"apply m.qmap {arguments}")


@pytest.mark.parametrize("source", INPUTS[:3])
@pytest.mark.parametrize("kept", [0.02, 0.5])
def test_a_truncated_file_is_named(shell, events, source, kept):
    write(source, events)
    os.truncate(source, int(kept * os.path.getsize(source)))
    assert f"{source} is damaged" in shell.refused(f"apply m.qmap {source} -o out.csv")


def test_force_replaces_an_output(shell, events):
    write("in.parquet", events)
    Path("out.csv").write_text("old")
    shell.ok("apply m.qmap in.parquet -o out.csv --force")
    assert len(read("out.csv")["width_corrected"]) == 100


def test_nanoaod(shell, qmap, real_data):
    columns = {
        "pt": "Photon_pt",
        "rho": "fixedGridRhoFastjetAll",
        "width": "Photon_r9",
        "isolation": "Photon_pfRelIso03_all",
    }
    keys = ["run", "luminosityBlock", "event"]
    options = " ".join(f"--column {name}={column}" for name, column in columns.items())
    path = real_data / "nanoaod" / "nanoAOD_2015_CMS_Open_Data_ttbar.root"
    options += f" --key {' '.join(keys)} --keep 'Photon_*'"
    assert shell(f"apply m.qmap {path} -o out.root {options}").status == 0
    with uproot.open(path) as file:
        table = {name: file["Events"][column].array() for name, column in columns.items()}
        expected = qmap.map_events(table, key=[file["Events"][key].array() for key in keys])
    written = read("out.root")
    for target, values in expected.items():
        assert written[f"{columns[target]}_corrected"] == values.to_list()
