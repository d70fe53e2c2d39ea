"""Real ROOT reads what `pyqmap apply` writes. It runs apart, as it does for users."""

import json
import subprocess
import sys
from importlib.util import find_spec

import awkward as ak
import numpy as np
import pytest
import uproot
from cli_support import JAGGED_COLUMNS, jagged_photons, renamed, write
from maps import built

pytestmark = pytest.mark.skipif(not find_spec("ROOT"), reason="ROOT is not installed")

# Prints the friend's values as three of ROOT's interfaces see them.
FRIEND = """
import json, sys
import ROOT

main, column = sys.argv[1:]
file = ROOT.TFile.Open(main)
tree = file.Get("Events")
assert tree.AddFriend("corrected=Events", "out.root").GetTree().GetEntries() == tree.GetEntries()
assert tree.GetEntries("event != corrected.event") == 0
count = tree.Draw(column, "", "goff")
drawn = [tree.GetV1()[index] for index in range(count)]
frame = ROOT.RDataFrame(tree).Define("shift", f"{column} - {column.removesuffix('_corrected')}")
assert frame.Filter("shift.size() != nPhoton").Count().GetValue() == 0
lists = [list(values) for values in frame.Take["ROOT::RVecF"](column).GetValue()]
friend = ROOT.TFile.Open("out.root")
looped = [list(getattr(entry, column)) for entry in friend.Get("Events")]
print(json.dumps([drawn, lists, looped]))
"""

# An RNTuple has no AddFriend: its friends are joined by a processor.
JOIN = """
import json, sys
import ROOT

ROOT.gInterpreter.Declare('''
#include <ROOT/RNTupleProcessor.hxx>
std::vector<std::vector<float>> joined(std::string main, std::string column) {
  auto processor = ROOT::Experimental::RNTupleProcessor::CreateJoin(
      {"Events", main}, {"Events", "out.root"}, {});
  auto values = processor->RequestField<std::vector<float>>("Events." + column);
  std::vector<std::vector<float>> lists;
  for (auto entry : *processor) lists.emplace_back(values->begin(), values->end());
  return lists;
}''')
print(json.dumps([list(values) for values in ROOT.joined(*sys.argv[1:])]))
"""

NANOAOD = {
    "pt": "Photon_pt",
    "rho": "fixedGridRhoFastjetAll",
    "width": "Photon_r9",
    "isolation": "Photon_pfRelIso03_all",
}


def in_root(script, *arguments):
    command = [sys.executable, "-W", "ignore", "-c", script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Error in" not in result.stderr
    return json.loads(result.stdout)


def assert_is_friend(main, column, expected):
    drawn, lists, looped = in_root(FRIEND, main, column)
    assert drawn == ak.flatten(expected).to_list()
    assert lists == looped == expected.to_list()


def applied_to_nanoaod(shell, qmap, path):
    options = " ".join(f"--column {name}={column}" for name, column in NANOAOD.items())
    keys = ["run", "luminosityBlock", "event"]
    assert shell(f"apply m.qmap {path} -o out.root {options} --key {' '.join(keys)}").status == 0
    with uproot.open(path) as file:
        table = {name: file["Events"][column].array() for name, column in NANOAOD.items()}
        return qmap.map_events(table, key=[file["Events"][key].array() for key in keys])


def test_an_output_of_many_baskets_is_a_friend(shell, qmap, monkeypatch):
    monkeypatch.setattr("pyqmap._files.source._BATCH_ROWS", 16)
    table = jagged_photons(300)
    write("in.root", table)
    write("in.parquet", table)
    shell.ok(f"apply m.qmap in.parquet -o out.root {JAGGED_COLUMNS} --key event")
    expected = qmap.map_events(renamed(table), key="event")["isolation"]
    assert_is_friend("in.root", "Photon_isolation_corrected", expected)


def test_the_output_for_nanoaod_is_a_friend(shell, qmap, real_data):
    path = real_data / "nanoaod" / "nanoAOD_2015_CMS_Open_Data_ttbar.root"
    expected = applied_to_nanoaod(shell, qmap, path)["isolation"]
    assert_is_friend(path, "Photon_pfRelIso03_all_corrected", expected)


def test_the_output_for_an_rntuple_joins_it(shell, qmap, real_data):
    (path,) = (real_data / "nanoaod").glob("*ttbar*rntuple*.root")
    expected = applied_to_nanoaod(shell, qmap, path)["width"]
    assert in_root(JOIN, path, "Photon_r9_corrected") == expected.to_list()


# Prints the sum of a friend's column, as RDataFrame and as TTree::Draw find it.
SUMS = """
import json, sys
import ROOT

main, name, column = sys.argv[1:]
file = ROOT.TFile.Open(main)
tree = file.Get(name)
tree.AddFriend(f"corrected={name}", "out.root")
tree.SetEstimate(10**6)
count = tree.Draw(f"corrected.{column}", "", "goff")
drawn = sum(tree.GetV1()[index] for index in range(count))
print(json.dumps([ROOT.RDataFrame(tree).Sum(column).GetValue(), drawn]))
"""


@pytest.mark.parametrize(
    ("file", "tree", "x", "y", "result"),
    [
        ("uproot-issue-250", "B4", "Egap", "Eabs", "Eabs"),
        ("uproot-issue513", "Delphes", "Jet.Eta", "Jet.PT", "Jet.PT"),
        ("uproot-issue390", "E", "trks.len", "trks.lik", "trks.lik"),
        ("uproot-leaflist", "tree", "leaflist.y", "leaflist.x", "leaflist.x"),
        ("uproot-small-evnt-tree-fullsplit", "tree", "F64", "ArrayF64[10]", "ArrayF64"),
        ("uproot-small-evnt-tree-fullsplit", "tree", "F64", "SliceF64", "SliceF64"),
        ("uproot-small-evnt-tree-fullsplit", "tree", "F64", "StlVecF32", "StlVecF32"),
        ("uproot-small-evnt-tree-fullsplit", "tree", "StlVecF32", "P3.Py", "P3.Py"),
    ],
)
def test_root_sums_the_friend_of_other_programs_trees(shell, real_data, file, tree, x, y, result):
    path, qmap = real_data / "root_variety" / f"{file}.root", built("tails")
    qmap.save("tails.qmap")
    columns = f"--column a={x} --column b=0.5 --column 'y={y}'"
    shell.ok(f"apply tails.qmap {path}:{tree} -o out.root {columns}")
    with uproot.open(path) as given:
        names = [name.split(".") if "leaflist" in name else [name] for name in (x, y)]
        a, values = (given[tree][first].array()[tuple(rest)] for first, *rest in names)
    corrected = qmap.map_events({"a": a, "b": np.full(len(a), 0.5), "y": values})["y"]
    expected = ak.sum(ak.values_astype(corrected, float))
    assert expected != 0
    assert in_root(SUMS, path, tree, f"{result}_corrected") == pytest.approx(
        [expected] * 2, rel=1e-5
    )


def test_the_output_for_an_rntuple_of_muons_joins_it(shell, real_data):
    (path,), qmap = (real_data / "nanoaod").glob("*Muons*.root"), built("tails")
    qmap.save("tails.qmap")
    shell.ok(
        f"apply tails.qmap {path} -o out.root --column a=Muon_eta --column b=Muon_phi "
        "--column y=Muon_pt"
    )
    with uproot.open(path) as file:
        columns = [file["Events"][f"Muon_{name}"].array() for name in ("eta", "phi", "pt")]
    expected = qmap.map_events(dict(zip("aby", columns, strict=True)))["y"]
    assert in_root(JOIN, path, "Muon_pt_corrected") == expected.to_list()
