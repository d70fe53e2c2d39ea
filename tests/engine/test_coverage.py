"""`covers` in Python and in C, and the warning of `map_events`, on maps built by hand."""

import re
import warnings
from dataclasses import replace

import awkward as ak
import c_library
import numpy as np
import pandas as pd
import pytest
from closure_cases import built_map

import pyqmap
from pyqmap._model import Intervals, resolved_control
from pyqmap._storage import to_bytes

UNLIKE = "unlike the map's training events"


def covering(*ends, **changes):
    model = replace(built_map()._model, coverage=tuple(map(Intervals, ends)), **changes)
    return pyqmap.QuantileMap(model)


QMAP = covering((0, 1), (0, 1, 2, 3), (-5, 5))


def events(size):
    return dict(zip("xzy", np.random.default_rng(size).uniform(size=(3, size)), strict=True))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", [0, 1, 3, 40])
def test_python_and_c_follow_the_rule(seed, count):
    rng = np.random.default_rng(seed)
    ends = np.sort(rng.uniform(-4, 4, 2 * count).round(seed))
    angle = resolved_control("x", period=8.0, seam=-4.0)
    qmap = covering(tuple(ends), (0, 0), (0, 0), controls=(angle, resolved_control("z")))
    near = [ends, ends.astype(np.float32), ends + 1e-5, ends - 1e-5]
    x = np.concatenate([*near, rng.uniform(-20, 20, 200), [np.nan, np.inf, -np.inf]])
    with np.errstate(invalid="ignore"):
        wrapped = np.where((x >= -4) & (x < 4), x, (x + 4) % 8 - 4)[:, None]
    slack = np.where(ends % 1 == 0, 0, abs(ends) / 2**23)
    expected = ((wrapped >= (ends - slack)[::2]) & (wrapped <= (ends + slack)[1::2])).any(axis=1)
    in_c, zeros = c_library.Map(to_bytes(qmap._model)), np.zeros(len(x))
    assert qmap.covers({"x": x, "z": zeros, "y": zeros}).tolist() == expected.tolist()
    assert [in_c.covers([value, 0, 0]) for value in x] == expected.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_union_and_intersection(seed):
    pairs = np.random.default_rng(seed).integers(20, size=(3, 6, 2))
    points = np.arange(-1, 21, 0.5)
    held = ((points >= pairs[..., :1]) & (points <= pairs[..., 1:])).any(axis=1)
    several = list(map(Intervals.of, pairs))
    assert np.array_equal([own.hold(points) for own in several], held)
    assert np.array_equal(Intervals.common(several).hold(points), held.all(axis=0))


@pytest.mark.parametrize("ranges", [None, ((0.0, 1.0), (0.0, 0.1))])
def test_a_map_without_a_coverage_uses_its_ranges(ranges):
    qmap = built_map(ranges=ranges)
    rows = np.array([[0, 0.1, 1e30], [2, 0, 0], [0, 0, np.inf]], np.float32)
    expected, in_c = [True, ranges is None, False], c_library.Map(to_bytes(qmap._model))
    assert qmap.covers(dict(zip("xzy", rows.T, strict=True))).tolist() == expected
    assert list(map(in_c.covers, rows)) == expected


def test_jagged_columns_and_definitions():
    table = ak.Array({"x": [0.5, 2, 0.5], "z": [[0, 1.5], [0], []], "y": [[0, 0], [None], []]})
    assert QMAP.covers(table).tolist() == [[True, False], [None], []]
    provenance = {"job": {"column": {"x": "abs(eta)"}}}
    qmap = pyqmap.QuantileMap(replace(QMAP._model, provenance=provenance))
    assert qmap.covers({"eta": [-0.5, -2], "z": [0, 0], "y": [0, 0]}).tolist() == [True, False]
    with pytest.warns(UserWarning, match=re.escape("'x' (the map defines it as 'abs(eta)', and")):
        qmap.map_events(events(100) | {"x": -np.ones(100)})


@pytest.mark.parametrize("size", [100, 700, 4096, 5000, 300_000])
@pytest.mark.parametrize("kind", [dict, pd.DataFrame])
@pytest.mark.parametrize("where", ["first", "last", "every sixth"])
def test_map_events_warns_wherever_the_events_are(size, kind, where):
    table, count = events(size), size // 8
    rows = {"first": slice(count), "last": slice(-count, None)}.get(where, slice(1, None, 6))
    table["z"][np.arange(size)[rows][::2]] = 1.5
    QMAP.map_events(kind(table))
    table["z"][rows] = 1.5
    with pytest.warns(UserWarning, match=UNLIKE) as caught:
        QMAP.map_events(kind(table))
    [warning] = caught
    assert " in 'z' (the map covers 0 to 1 and 2 to 3), and" in str(warning.message)
    assert warning.filename == __file__


def test_few_events_and_missing_values_give_no_warning():
    QMAP.map_events(events(99) | {"x": np.full(99, 7.0)})
    table, is_kept = events(1000), np.arange(1000) % 2 == 0
    QMAP.map_events(table | {"x": np.where(is_kept, 0.5, np.nan)})
    masked = {"x": np.where(is_kept, 0.5, 7), "y": ak.mask(table["y"], is_kept)}
    QMAP.map_events({n: ak.unflatten(own, 2) for n, own in (table | masked).items()})


def test_a_loop_over_batches_shows_the_warning_once():
    with warnings.catch_warnings(record=True, action="default") as caught:
        for size in range(200, 205):
            table = events(size)
            QMAP.map_events(table | {"x": 2 * table["x"]})
    assert len(caught) == 1
