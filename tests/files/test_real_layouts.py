"""Parquet and ROOT files as other programs write them."""

import os
import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from cli_support import JAGGED_COLUMNS, jagged_photons, read, renamed, write

TABLE = jagged_photons(50)
PHOTONS = ak.zip({name: TABLE[f"Photon_{name}"] for name in ("pt", "width", "isolation")})


@pytest.mark.parametrize("output", ["out.parquet", "out.root"])
@pytest.mark.parametrize("layout", ["lists of records", "a record of lists", "extension types"])
def test_members_of_records_go_by_their_path(shell, qmap, layout, output):
    photons = ak.Array({n: PHOTONS[n] for n in PHOTONS.fields}) if "a rec" in layout else PHOTONS
    events = ak.Array({"Photon": photons, "Rho": ak.zip({"all": TABLE["rho"]})})
    pq.write_table(ak.to_arrow_table(events, extensionarray="extension" in layout), "in.parquet")
    columns = f"{JAGGED_COLUMNS.replace('_', '.')} --column rho=Rho.all"
    shell.ok(f"apply m.qmap in.parquet -o {output} {columns} --keep 'Photon.p*'")
    expected = qmap.map_events(renamed(TABLE))["width"]
    assert read(output)["Photon.width_corrected"] == expected.tolist()
    assert read(output)["Photon.pt"] == PHOTONS.pt.tolist()
    assert "such as 'Photon.pt'" in shell.refused(
        f"apply m.qmap in.parquet -o o.root {columns.replace('=Photon.pt', '=Photon')}"
    )


@pytest.mark.skipif(pa.__version__.startswith("16."), reason="this pyarrow imports it in any case")
def test_jagged_root_files_are_corrected_without_importing_pandas(shell):
    """pyarrow imports it in many of its calls, which slows each start of the command."""
    write("in.root", TABLE)
    arguments = f"apply m.qmap in.root -o out.root {JAGGED_COLUMNS} --key event".split()
    command = [sys.executable, "-X", "importtime", "-m", "pyqmap", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " uproot\n" in imports
    assert " pandas\n" not in imports


def test_an_empty_part_without_types_is_a_table_without_rows(shell, events):
    write("in/0.parquet", events)
    pd.DataFrame(columns=list(events)).to_parquet("in/1.parquet")
    assert "2 of 2 files written (100 rows)" in shell.ok("apply m.qmap 'in/*' -o out --key event")
    assert "100 simulated" in shell.ok("fit 'in/*' in/0.parquet -y width -o new.qmap")


def test_names_that_root_would_misread_are_changed(shell, events):
    arrays = pa.array([[1.0, 2.0]] * 100, pa.list_(pa.float64(), 2))
    write("in.parquet", events | {"E/p [%]": events["eta"], "cells[2]": arrays})
    result = shell("apply m.qmap in.parquet -o out.root --keep 'E/*' 'cells[2]'")
    assert "is written as 'E_p _%_'" in result.err
    assert read("out.root")["E_p _%_"] == events["eta"].tolist()
    assert read("out.root")["cells"] == arrays.to_pylist()


@pytest.mark.parametrize("trees", [["Runs"], ["Runs", "LuminosityBlocks"]])
def test_a_skim_without_events_names_its_trees(shell, trees):
    with uproot.recreate("in.root") as file:
        for name in trees:
            file.mktree(name, {"run": "int32"})
    assert "no 'Events' tree, but only 'Runs'" in shell.refused("apply m.qmap in.root -o o.root")


def test_only_a_broken_file_is_called_damaged(shell, real_data):
    def refusal(name, tree, column):
        columns = " ".join(f"--column {n}={k}" for k, n in enumerate(("pt", "rho", "isolation")))
        return shell.refused(
            f"apply m.qmap {name}:{tree} -o o.root {columns} --column width={column}"
        )

    folder = real_data / "root_variety"
    for name, tree, column in (
        ("uproot-issue390.root", "E", "trks.usr_data"),
        ("uproot-issue513.root", "Delphes", "Particle.fBits"),
    ):
        assert f"cannot read the branch '{column}'" in refusal(folder / name, tree, column)
    content = bytearray((folder / name).read_bytes())
    with uproot.open(folder / name) as file:
        start = int(file[tree]["Particle.PT"].member("fBasketSeek")[0])
    content[start + 200 : start + 300] = bytes(100)
    Path("broken.root").write_bytes(content)
    assert "is damaged" in refusal("broken.root", tree, "Particle.PT")


def test_members_of_two_collections_with_one_name_are_read(shell, real_data):
    path = real_data / "root_variety" / "uproot-issue513.root"
    columns = "--column pt=Jet.PT --column rho=1 --column isolation=2 --column width=Jet.Eta"
    options = f"{columns} --keep Particle.BTag Particle.PT"
    assert shell(f"apply m.qmap {path} -o out.parquet {options}").status == 0
    with uproot.open(path) as file:
        first, second = (own for own in file["Delphes"].branches if own.name == "Particle")
        assert read("out.parquet")["Particle.PT"] == first["Particle.PT"].array().tolist()
        assert read("out.parquet")["Particle.BTag"] == second["Particle.BTag"].array().tolist()


@pytest.mark.parametrize("adds_up", [True, False])
@pytest.mark.parametrize("entries", [0, 50])
def test_a_branch_with_too_few_entries_is_named(shell, events, monkeypatch, entries, adds_up):
    """As one that was added to a tree later has. uproot cannot write that, but can be told it."""
    with uproot.recreate("in.root") as file:
        table = events | {"late": np.ones(100)}
        tree = file.mktree("Events", {name: values.dtype for name, values in table.items()})
        for half in slice(50), slice(50, None):
            tree.extend({name: values[half] for name, values in table.items()})
    postprocess = uproot.TBranch.postprocess

    def shortened(branch, *arguments):
        postprocess(branch, *arguments)
        if branch.name == "late":
            branch._num_normal_baskets = entries // 50
            branch._members["fEntries"] = entries if adds_up else 100
        return branch

    monkeypatch.setattr(uproot.TBranch, "postprocess", shortened)
    error = shell.refused("apply m.qmap in.root -o out.root --keep '*'")
    assert "branch 'late'" in error
    assert "giving --keep only" in error
    assert "damaged" not in error
    assert "use another branch" in shell.refused("apply m.qmap in.root -o o.root --column rho=late")
    shell.ok("apply m.qmap in.root -o out.root --keep '[!l]*'")


def test_an_rntuple_is_damaged_only_if_its_pages_are(shell, events, monkeypatch):
    write("rntuple.root", events | {"odd": np.zeros(100)})
    command = "apply m.qmap rntuple.root -o out.parquet --keep odd"
    with monkeypatch.context() as patch:
        array = uproot.models.RNTuple.RField.array

        def failing(field, **arguments):
            return array(field, **arguments)[100 if field.name == "odd" else ...]

        patch.setattr(uproot.models.RNTuple.RField, "array", failing)
        assert "cannot read the branch 'odd'" in shell.refused(command)
    monkeypatch.setattr(uproot.models.RNTuple.Model_ROOT_3a3a_RNTuple, "read_page", None)
    assert "is damaged" in shell.refused(command)


def test_files_that_the_grid_has_numbered(shell, events):
    for number in 1, 12:
        write("x.root", events)
        os.renames("x.root", f"grid/x.pool.root.{number}")
    shell.ok("apply m.qmap grid/x.pool.root.1:Events -o one.root")
    assert "200 simulated" in shell.ok("fit 'grid/*.root.*:Events' grid/*.1 -y width -o new.qmap")
    assert "2 of 2 files written" in shell.ok("apply m.qmap 'grid/*.root*:Events' -o out")
    assert "2 done before" in shell.ok("apply m.qmap 'grid/*' -o out")
    assert sorted(os.listdir("out")) == ["x.pool.root.1", "x.pool.root.12"]
    assert read("out/x.pool.root.12") == read("one.root")
    os.rename("one.root", "x.root.1.part")
    assert "unknown suffix" in shell.refused("apply m.qmap x.root.1.part -o o.root")
