"""Each recipe of docs/recipes.md runs as a script of its own, and all give the same bits."""

import pickle
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from numpy.testing import assert_array_equal
from programs import blocks
from programs import run as shell

import pyqmap

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
SCRIPTS = dict(re.findall(r"^## (.+?)\n.*?^```python\n(.*?)^```", PAGE, re.M | re.S))
FIT = SCRIPTS.pop("The map")

REPORT = """
if __name__ == "__main__":
    import pickle, sys
    import numpy as np

    def flat(column):
        return np.concatenate([np.atleast_1d(np.asarray(row)) for row in column])

    report = {name: flat(column) for name, column in corrected.items()}
    with open(sys.argv[1], "wb") as file:
        pickle.dump((report, globals().get("widths")), file)
"""

INPUTS = [
    "Photon_pt",
    "Photon_eta",
    "fixedGridRhoFastjetAll",
    "Photon_sieie",
    "Photon_pfRelIso03_chg",
]
KEY = ["run", "luminosityBlock", "event"]


def run(script, folder):
    (folder / "recipe.py").write_text(script, encoding="utf-8")
    command = [sys.executable, "recipe.py", "report.pickle"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def corrected_by(script, folder):
    run(script + REPORT, folder)
    return pickle.loads((folder / "report.pickle").read_bytes())


def write_photons(path, n_events=2000):
    """A tree with NanoAOD's names and types, and with many baskets."""
    rng = np.random.default_rng(n_events)
    counts = rng.poisson(1.2, n_events)
    n = counts.sum()
    photons = {
        "pt": 10 + rng.exponential(20, n),
        "eta": rng.uniform(-3, 3, n),
        "phi": rng.uniform(-3, 3, n),
        "sieie": rng.uniform(0.005, 0.04, n),
        "pfRelIso03_chg": np.maximum(rng.normal(0, 0.3, n), 0),
    }
    columns = {
        "Photon": ak.unflatten(ak.values_astype(ak.zip(photons), np.float32), counts),
        "fixedGridRhoFastjetAll": rng.gamma(4, 2.5, n_events).astype(np.float32),
        "run": np.full(n_events, 2**32 - 1, np.uint32),
        "luminosityBlock": np.arange(n_events, dtype=np.uint32) // 100,
        "event": np.arange(n_events, dtype=np.uint64) + np.uint64(2**63 + n_events),
    }
    with uproot.recreate(path) as file:
        file.mktree("Events", {name: ak.type(values).content for name, values in columns.items()})
        for start in range(0, n_events, 250):
            file["Events"].extend({name: v[start : start + 250] for name, v in columns.items()})


@pytest.fixture(scope="module")
def map_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("map")
    run(FIT, folder)
    return folder / "photons.qmap"


@pytest.fixture(params=["generated", "nanoaod"])
def folder(request, map_file, tmp_path):
    (tmp_path / "photons.qmap").symlink_to(map_file)
    if request.param == "generated":
        write_photons(tmp_path / "nano.root")
    else:
        real = request.getfixturevalue("real_data") / "nanoaod"
        (tmp_path / "nano.root").symlink_to(real / "nanoAOD_2015_CMS_Open_Data_ttbar.root")
    return tmp_path


def raw_and_corrected(folder, qmap=None):
    """From flat columns and flat keys, which no recipe uses."""
    qmap = qmap or pyqmap.load(folder / "photons.qmap")
    branches = []
    for path in sorted(folder.glob("nano*.root")):
        with uproot.open(path) as file:
            branches.append([file["Events"][name].array() for name in INPUTS + KEY])
    branches = [ak.concatenate(list(pieces)) for pieces in zip(*branches, strict=True)]
    broadcast = ak.broadcast_arrays(*branches, ak.local_index(branches[0]))
    columns = [ak.flatten(column).to_numpy() for column in broadcast]
    raw = dict(zip(qmap.inputs, columns, strict=False))
    corrected = qmap.map_events(raw, key=columns[len(INPUTS) :])
    assert 0 < np.mean(corrected["iso"][raw["iso"] == 0] > 0) < 1, "the draws must matter"
    return raw, corrected


def test_the_page_has_six_recipes():
    assert len(SCRIPTS) == 6
    assert PAGE.count("```python") == 7


@pytest.mark.parametrize("recipe", SCRIPTS)
def test_recipe(recipe, folder):
    if recipe == "RDataFrame" and sys.platform != "linux":
        pytest.skip("ROOT's wheel is for Linux")
    if not (folder / "nano.root").is_symlink():
        write_photons(folder / "nano2.root", 500)
    _, expected = raw_and_corrected(folder)
    found, widths = corrected_by(SCRIPTS[recipe], folder)
    assert found.keys() == expected.keys()
    for name, values in found.items():
        assert_array_equal(values.view(np.uint32), expected[name].view(np.uint32), strict=True)

    if recipe == "coffea":
        qmap = pyqmap.load(folder / "photons.qmap")
        maps = {"nominal": qmap, "up": qmap.scaled(1.5), "down": qmap.scaled(0.5)}
        for variation, own in (maps | dict(qmap.variations)).items():
            values = raw_and_corrected(folder, own)[1]["sieie"]
            counts, _ = np.histogram(values.astype(np.float64), 50, (0, 0.05))
            assert_array_equal(widths[variation, :].values(), counts)
        assert not np.array_equal(widths["up", :].values(), widths["down", :].values())


@pytest.mark.skipif(sys.platform != "linux", reason="ROOT's wheel is for Linux")
def test_rdataframe_on_several_threads(map_file, tmp_path):
    (tmp_path / "photons.qmap").symlink_to(map_file)
    write_photons(tmp_path / "nano.root")
    script = SCRIPTS["RDataFrame"].replace(
        "import ROOT\n", "import ROOT\nROOT.EnableImplicitMT(4)\n"
    )
    found, _ = corrected_by(script + "assert frame.GetNSlots() > 1\n", tmp_path)
    for name, values in raw_and_corrected(tmp_path)[1].items():  # threads take events in any order
        assert_array_equal(np.sort(found[name]), np.sort(values), strict=True)


@pytest.fixture(scope="module")
def cpp_program(tmp_path_factory):
    """examples/rdataframe, built by the command of docs/cpp.md."""
    if sys.platform != "linux":
        pytest.skip("ROOT's wheel is for Linux")
    folder, root = tmp_path_factory.mktemp("cpp"), Path(find_spec("ROOT").origin).parent
    (folder / "examples").symlink_to(Path(__file__).parents[2] / "examples")
    [command] = [block for block in blocks("sh") if "root-config" in block]
    # The wheel's root-config names a folder that existed only when the wheel was built, and does
    # not know of the libraries that the wheel brings along.
    mended = """#!/bin/sh
        "$WHEEL/bin/root-config" "$@" | sed s,/mock_site_packages/ROOT,,g
        echo "-Wl,--disable-new-dtags,-rpath,$WHEEL/../root.libs"
    """
    (folder / "root-config").write_text(mended)
    shell(f'chmod +x root-config; PATH="$PWD:$PATH"; {command}', folder, WHEEL=str(root))
    return folder / "rdataframe"


def test_rdataframe_in_cpp_on_several_threads(cpp_program, folder):
    printed = shell('"$PROGRAM" photons.qmap nano.root out.root', folder, PROGRAM=str(cpp_program))
    assert int(printed.split()[0]) > 1

    with uproot.open(folder / "nano.root") as given, uproot.open(folder / "out.root") as written:
        order, found = given["Events/event"].array().tolist(), written["Events"].arrays()
    row_of_event = {event: row for row, event in enumerate(found["event"].tolist())}
    assert len(row_of_event) == len(found) == len(order)
    found = found[[row_of_event[event] for event in order]]  # threads take events in any order
    for name, values in raw_and_corrected(folder)[1].items():
        assert_array_equal(ak.flatten(found[name]).to_numpy(), values, strict=True)
