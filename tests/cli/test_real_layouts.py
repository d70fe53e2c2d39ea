"""Parquet and ROOT files as other programs write them."""

from pathlib import Path

import awkward as ak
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
