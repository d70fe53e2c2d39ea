"""pyqmap and a reader written from docs/file-format.md agree on what a file says."""

import pickle
from pathlib import Path

import numpy as np
import page_reader
import pytest

import pyqmap
from pyqmap._model import limits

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
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("side", ["sim", "data"])
def test_the_page_gives_the_share_of_an_atom(qmap, content, events, side):
    _, shares = by_the_page(content, events, 2, side)
    np.testing.assert_allclose(qmap.cdf(events, side)["w"], 1 - shares, atol=1e-6)


@pytest.mark.parametrize(("scale", "link"), [(np.array, "identity"), (np.exp, "exp")])
def test_the_page_gives_the_quantiles_of_a_fitted_map(tmp_path, scale, link):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=2000)
    sim, data = ({"x": x, "y": scale(rng.normal(3 * x + shift, 0.2 + x))} for shift in (0, 1))
    qmap, events = pyqmap.fit(sim, data, x="x", y="y", threads=1), {"x": x[:10]}
    expected, _ = by_the_page(saved(qmap, tmp_path), events, 0, "data")
    np.testing.assert_allclose(qmap.quantiles(events, "data")["y"], expected, rtol=1e-6, atol=1e-5)
    assert qmap._model.stages[0].data.link == link


def test_saving_and_pickling_lose_nothing(qmap, content, tmp_path):
    manifest, arrays = page_reader.read(content)
    again, arrays_again = page_reader.read(saved(pickle.loads(pickle.dumps(qmap)), tmp_path))
    for stage in manifest["stages"]:  # which is of format 1
        for side in stage["sim"], stage["data"]:
            side |= {"link": "identity", "offset": 0, "factor": 1}
    assert again | {"writer": ""} == manifest | {"writer": ""}
    np.testing.assert_equal(arrays_again, arrays)


def test_the_page_names_every_key_and_array(qmap, tmp_path):
    manifest, arrays = page_reader.read(saved(qmap, tmp_path))
    stage = manifest["stages"][1]
    keys = {*manifest, *stage, *stage["sim"], *(name.split(".")[4] for name in arrays)}
    assert [key for key in keys if not any(f"{start}{key}" in PAGE for start in "`.")] == []


def test_the_page_states_the_limits():
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            forms = (
                f"{value:,}",
                f"{value:g}".replace("+", ""),
                f"{value / 2**20:g} MiB",
                f"{value / 2**30:g} GiB",
            )
            assert any(f" {form}" in PAGE for form in forms), name
