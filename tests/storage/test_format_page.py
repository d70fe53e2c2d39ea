"""pyqmap and a reader written from docs/file-format.md agree on what a file says."""

import pickle
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import page_reader
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from maps import bordered, built, random_forest

import pyqmap
from pyqmap._model import Model, Side, Stage, Sum, Term, plain_controls

PAGE = (Path(__file__).parents[2] / "docs/file-format.md").read_text(encoding="utf-8")


@pytest.fixture
def qmap(content, tmp_path):
    (tmp_path / "old.qmap").write_bytes(content)
    return pyqmap.load(tmp_path / "old.qmap")


def saved(qmap, tmp_path):
    qmap.save(tmp_path / "new.qmap")
    return (tmp_path / "new.qmap").read_bytes()


def by_the_page(content, events, index, side):
    file = page_reader.read(content)
    rows = (dict(zip(events, row, strict=True)) for row in zip(*events.values(), strict=True))
    quantiles, shares = zip(
        *(page_reader.distribution(*file, index, side, e) for e in rows), strict=True
    )
    return np.array(quantiles), np.array(shares)


@pytest.fixture
def events():
    rng = np.random.default_rng(0)
    events = {name: rng.normal(size=150) for name in "abuv"} | {"w": np.full(150, 50.0)}
    for name in "ab":
        events[name][rng.permutation(150)[:40]] = [np.nan, 0, 1e-36, np.inf] * 10
    return events


@pytest.mark.parametrize("side", ["sim", "data"])
@pytest.mark.parametrize("inverted", [False, True])
def test_the_page_gives_the_quantiles_of_a_saved_map(qmap, tmp_path, events, side, inverted):
    qmap = qmap.inverse() if inverted else qmap
    for index, found in enumerate(qmap.quantiles(events, side).values()):
        expected, _ = by_the_page(saved(qmap, tmp_path), events, index, side)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("side", ["sim", "data"])
def test_the_page_gives_the_share_of_an_atom(qmap, content, events, side):
    _, off_atom = by_the_page(content, events, 2, side)
    np.testing.assert_allclose(qmap.cdf(events, side)["w"], off_atom, atol=1e-6)


@pytest.mark.parametrize(("scale", "link"), [(np.array, "identity"), (np.exp, "exp")])
def test_the_page_gives_the_quantiles_of_a_fitted_map(tmp_path, scale, link):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=2000)
    sim, data = ({"x": x, "y": scale(rng.normal(3 * x + shift, 0.2 + x))} for shift in (0, 1))
    qmap, events = pyqmap.fit(sim, data, x="x", y="y", threads=1), {"x": x[:10]}
    expected, _ = by_the_page(saved(qmap, tmp_path), events, 0, "data")
    np.testing.assert_array_equal(qmap.quantiles(events, "data")["y"], expected)
    assert qmap._model.stages[0].data.link == link


def test_the_page_gives_the_quantiles_behind_a_warp(tmp_path):
    qmap, events = (
        built("warp"),
        dict(zip("aby", np.linspace(-2, 2, 60).reshape(3, -1), strict=True)),
    )
    for index, found in enumerate(qmap.quantiles(events, "data").values()):
        expected, _ = by_the_page(saved(qmap, tmp_path), events, index, "data")
        np.testing.assert_array_equal(found, expected)


def with_leaves(forest, kind, rng):
    size = len(forest.value)
    value = {
        "ordinary": forest.value,
        "offset": forest.value + 1e3 * np.repeat(forest.tree_leaves % 3 - 1, forest.tree_leaves),
        "ties": rng.integers(-3, 4, size) + 2.0**-29 * rng.integers(-9, 9, size),
        "one huge": np.where(np.arange(size) == 3, 1e12, forest.value),
        "every size": forest.value * 10 ** rng.uniform(-300, 100, size),
        "subnormal": 5e-324 * rng.integers(-99, 99, size),
        "mostly zero": forest.value * (rng.random(size) < 0.01),
    }[kind]
    return replace(forest, value=value)


def forest_alone(forest):
    side = Side((Sum(terms=(Term(0),)),))
    target = pyqmap.Target("y", bounds=None, atom=None, step=None)
    stage = Stage(target, (forest,), side, side, (0, 0))
    return pyqmap.QuantileMap(Model(plain_controls("a", "b"), (0.5,), (stage,)))


@pytest.mark.parametrize(
    "kind", ["ordinary", "offset", "ties", "one huge", "every size", "subnormal", "mostly zero"]
)
@pytest.mark.parametrize("shape", [(3, (1, 9)), (520, (1, 4)), (5, (8193, 8193))], ids=str)
def test_the_page_gives_the_rounding_of_leaves(tmp_path, kind, shape):
    rng = np.random.default_rng(0)
    qmap = forest_alone(with_leaves(random_forest(rng, 2, *shape, digits=3), kind, rng))
    events = dict(zip("ab", rng.normal(size=(2, 20)), strict=True))
    expected, _ = by_the_page(saved(qmap, tmp_path), events, 0, "sim")
    for backend in pyqmap.backends():
        np.testing.assert_array_equal(qmap.quantiles(events, "sim", backend=backend)["y"], expected)


SIZES = [1.0, 3.0, 2**-52, 2**-53, 2**-106, 2.0**53, 1e-300, 1e100]


@given(st.lists(st.sampled_from(SIZES + [-size for size in SIZES]), min_size=1))
@example([1.0, 2**-53, 2**-106])
@example([3.0, 2**-52, -(2**-106)])
@settings(max_examples=200)
def test_offsets_are_summed_exactly(leaves):
    constants = random_forest(np.random.default_rng(0), 2, len(leaves), (1, 1))
    qmap = forest_alone(replace(constants, value=np.array(leaves)))
    for backend in "cpp", "numba":
        found = qmap.quantiles({"a": [0], "b": [0]}, "sim", backend=backend)["y"].item()
        assert found == float(sum(map(Fraction, leaves)))


def test_saving_and_pickling_lose_nothing(qmap, content, tmp_path):
    manifest, arrays = page_reader.read(content)
    again, arrays_again = page_reader.read(saved(pickle.loads(pickle.dumps(qmap)), tmp_path))
    for stage in manifest["stages"]:  # which is of format 1
        for side in stage["sim"], stage["data"]:
            share, edge = side.pop("share"), side.pop("edge")
            side |= {"link": "identity", "offset": 0, "factor": 1, "tails": [None, None]}
            side |= {"shares": [share] * (edge is not None), "edges": [None, edge], "bends": [1, 1]}
            side |= {"warp": None, "limits": [None, None], "scales_from": None, "far_factor": 1}
        atoms = [stage["atom"]] * stage.pop("atom_is_high")
        stage |= {"atoms": atoms, "end_atoms": [0, len(atoms)], "atoms_were_named": False}
        stage["margins"], stage["mantissa"] = stage.pop("tails"), None
        stage["atoms_between_cells"] = False
    assert again | {"writer": ""} == manifest | {"writer": ""}
    np.testing.assert_equal(arrays_again, arrays)


def test_the_page_names_every_key_and_array(qmap, tmp_path):
    manifest, arrays = page_reader.read(saved(qmap, tmp_path))
    stage = manifest["stages"][1]
    side = page_reader.read(saved(built("warp"), tmp_path))[0]["stages"][0]["sim"]
    border = page_reader.read(saved(bordered("warp"), tmp_path))[0]["borders"][0]
    keys = {
        *border,
        *manifest,
        *stage,
        *side,
        *side["tails"][0],
        *side["warp"],
        *(name.split(".")[4] for name in arrays),
    }
    assert [key for key in keys if not any(f"{start}{key}" in PAGE for start in "`.")] == []
