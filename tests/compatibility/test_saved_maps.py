"""Maps that a release saved open whole, and give the results that they gave then."""

from pathlib import Path

import numpy as np
import page_reader
import pytest
from numpy.testing import assert_allclose

import pyqmap
from pyqmap import Target
from pyqmap._storage.container import FORMAT

FOLDER = Path(__file__).with_name("maps")


def test_the_current_format_has_a_map_of_each_kind():
    kinds = {path.stem.rpartition("-")[0] for path in FOLDER.glob(f"*-{FORMAT}.qmap")}
    assert kinds == {"imported", "shared", "chain", "network"}, "run tools/freeze_maps.py"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.qmap")), ids=lambda path: path.stem)
def test_results_are_as_they_were(path, backend):
    with np.load(path.with_suffix(".npz")) as file:
        saved = dict(file)
    qmap = pyqmap.load(path)
    events = {name: saved.pop(f"events.{name}") for name in qmap.inputs}
    key = np.arange(len(events["pt"]))
    results = {
        "keyed": qmap.map_events(events, key=key, backend=backend),
        "keyless": qmap.map_events(events, backend=backend),
        "inverse": qmap.inverse().map_events(events, key=key, backend=backend),
        "cdf": qmap.cdf(events, "data", backend=backend),
    }
    _, replicas, variations = qmap.map_with_uncertainties(events, backend=backend)
    results |= {f"replica {index}": own for index, own in enumerate(replicas)}
    results |= {f"variation {name}": own for name, own in variations.items()}
    for name, expected in saved.items():
        group, target = name.split(".")
        widths = 1e-4 if path.stem.startswith("network") else 0
        assert results[group][target].dtype == expected.dtype
        assert_allclose(results[group][target], expected, rtol=0, atol=widths * expected.std())
    assert len(saved) == len(results) * len(qmap.targets)


def test_maps_of_format_3_still_describe_themselves():
    eras, frames, members = (
        pyqmap.load(FOLDER / f"{name}.qmap")
        for name in ("shared-3-eras", "chain-3-frames", "chain-3-members")
    )
    assert [own.labels for own in eras.controls] == [None, ("2022", "2022EE", "2023"), None]
    assert eras.controls[2].period == frames.targets[0].period == 2 * np.pi
    assert frames.targets[2].relative_to == "cone"
    assert frames._model.stages[2].frame.orders
    assert (len(members.replicas), list(members.variations)) == (2, ["extrapolation", "half"])
    assert members._model.borders
    assert not members.covers({"pt": [500], "eta": [0], "spread": [50], "isolation": [0]}).any()


def test_a_map_of_format_1_still_describes_itself():
    qmap = pyqmap.load(FOLDER / "chain-1.qmap")
    assert qmap.inputs == ("pt", "eta", "score", "isolation", "tracks")
    assert qmap.targets == (
        Target("score", bounds=(0, 1), atom=None, step=None, period=None, relative_to=None),
        Target("isolation", bounds=(0, None), atom=0, step=None, period=None, relative_to=None),
        Target("tracks", bounds=(0, None), atom=None, step=1, period=None, relative_to=None),
    )
    assert qmap.alphas.tolist() == [0.1, 0.3, 0.5, 0.7, 0.9]
    assert qmap.ranges["pt"] == pytest.approx((20, 80), abs=0.2)
    made = qmap._model.provenance
    assert (made["seed"], made["rows"]) == (7, {"sim": 3000, "data": 3000})


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.qmap")), ids=lambda path: path.stem)
def test_saving_again_keeps_every_entry_and_array(path, tmp_path):
    pyqmap.load(path).save(tmp_path / "again.qmap")
    old, old_arrays = page_reader.read(path.read_bytes())
    new, new_arrays = page_reader.read((tmp_path / "again.qmap").read_bytes())
    del old["writer"]
    for stage in old["stages"]:
        if "atoms" not in stage:  # these entries of format 1 have other names now: tests/storage
            del stage["atom_is_high"], stage["tails"]
            for side in stage["sim"], stage["data"]:
                del side["share"], side["edge"]
    assert_kept(new, old)
    np.testing.assert_equal(new_arrays, old_arrays)


def assert_kept(new, old):
    """A later format may add keys to a JSON object."""
    if isinstance(old, dict):
        for key in old:
            assert_kept(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_kept(*pair)
    else:
        assert new == old
