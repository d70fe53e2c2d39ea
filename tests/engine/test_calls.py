"""The arguments of a map's methods, and its draws."""

from dataclasses import replace

import numpy as np
import pytest
from maps import built, events_for
from numpy.testing import assert_array_equal

import pyqmap
from pyqmap._model import Model, Side, Stage, Sum, plain_controls
from pyqmap._threads import resolve_threads


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"backend": "gpu"}, ValueError, "backend is 'gpu'; on this machine use one of"),
        ({"interpolation": "cubic"}, ValueError, "use 'linear' or 'nearest'"),
        ({"interpolation": "nearest"}, ValueError, "'z' has an atom"),
        ({"threads": 0}, ValueError, "threads is 0; use 1 or more"),
        ({"threads": 1.5}, TypeError, "threads is 1.5; use a whole number"),
    ],
)
def test_bad_options(arguments, error, message):
    qmap = built("chain")
    with pytest.raises(error, match=message):
        qmap.map_events(events_for(qmap, 3), **arguments)


@pytest.mark.usefixtures("auto_backend")
@pytest.mark.parametrize(
    ("values", "key", "error", "message"),
    [
        ((1, 2), None, TypeError, "got 2 values; give 3: a, b, y"),
        ((1, 2, 3, 4), None, TypeError, "got 4 values"),
        ((1, "2", 3), None, TypeError, "the value of 'b' is '2'"),
        ((1, None, 3), None, TypeError, "the value of 'b' is None"),
        ((1, 2, np.ones(2)), None, TypeError, "map_events for arrays"),
        ((1, 2, 3), 1.0, TypeError, "key is 1.0; use an integer"),
        ((1, 2, 3), (), TypeError, "use an integer or a tuple"),
        ((1, 2, 3), (1, 2**64), ValueError, "fit 64 bits"),
    ],
)
def test_bad_single_events(values, key, error, message):
    with pytest.raises(error, match=message):
        built("plain").map_event(*values, key=key)


@pytest.mark.usefixtures("auto_backend")
def test_single_events_take_numpy_scalars_and_negative_keys():
    qmap = built("step")
    found = [
        qmap.map_event(np.float32(0.5), True, np.int8(0), key=(np.int8(-k), 2**63))
        for k in range(50)
    ]
    events = {"a": [0.5] * 50, "b": [1] * 50, "y": [0.0] * 50}
    key = [-np.arange(50), np.full(50, 2**63, np.uint64)]
    assert_array_equal(found, qmap.map_events(events, key=key)["y"])
    assert len(set(found)) > 1


def test_nearest_leaves_out_inner_atoms_that_were_not_named(backend):
    qmap = built("inner atoms")
    events, (stage,) = events_for(qmap, 600), qmap._model.stages
    for size in 5, 600:
        few = {name: column[:size] for name, column in events.items()}
        with pytest.warns(UserWarning, match=r"atoms of 'y', \(-4.5, 0.25, 2.25\), are left out"):
            found = qmap.map_events(few, interpolation="nearest", backend=backend)["y"]
        tables = (qmap.quantiles(few, side)["y"] for side in ("sim", "data"))
        assert_array_equal(found, pyqmap.match(few["y"], *tables, interpolation="nearest"))
    named = replace(qmap._model, stages=(replace(stage, atoms_were_named=True),))
    with pytest.raises(ValueError, match="'y' has an atom"):
        pyqmap.QuantileMap(named).map_events(events, interpolation="nearest")


def test_an_integer_column_cannot_hold_nan():
    with pytest.raises(ValueError, match="'y' is an integer column"):
        built("step").map_events({"a": [np.nan], "b": [0], "y": [1]})


def test_a_keyless_call_warns_without_a_continuous_control():
    qmap = pyqmap.QuantileMap(replace(built("step")._model, has_continuous_control=False))
    with pytest.warns(UserWarning, match="key="):
        qmap.map_events(events_for(qmap, 3))
    with pytest.warns(UserWarning, match="key="):
        qmap.map_event(1, 2, 3)
    qmap.map_event(1, 2, 3, key=4)


def test_omp_num_threads_caps_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (resolve_threads(None), resolve_threads(3)) == (1, 3)


def revealing(seed):
    """A map whose result, for an event on the atom, is its draw."""
    sim, data = (Side((Sum(0.5),), shares=(Sum(share),), edges=(0.0, None)) for share in (1.0, 0.0))
    target = pyqmap.Target("y", bounds=(0, 1), atom=0, step=None)
    stage = Stage(target, (), sim, data, end_atoms=(1, 0), chief_atom=0.0)
    return pyqmap.QuantileMap(Model(plain_controls("x"), (0.5,), (stage,), seed=seed))


# Saved maps promise these draws. They come from `reference.draw`.
@pytest.mark.parametrize(
    ("seed", "inverted", "key", "draw"),
    [
        (0, False, (0,), 0.9791429089089968),
        (0, True, (0,), 0.31317296000142936),
        (1, False, (0,), 0.7378371116539533),
        (0, False, (355100, 17, 1099511627777), 0.20059230785529014),
        (0, False, (-1,), 0.9693316222662809),
        (0, False, (), 0.9414925560563955),
    ],
)
@pytest.mark.filterwarnings("ignore:the key .* repeats")  # on purpose
def test_the_hash_is_frozen(seed, inverted, key, draw, backend):
    qmap = pyqmap.QuantileMap(replace(revealing(seed)._model, inverted=inverted))
    for size in 1, 600:
        events, keys = {"x": [1.5] * size, "y": [0.0] * size}, [np.full(size, k) for k in key]
        assert qmap.map_events(events, key=keys or None, backend=backend)["y"][0] == draw


def test_draws_are_uniform_and_independent_between_seeds():
    events, key = {"x": np.zeros(40_000), "y": np.zeros(40_000)}, np.arange(40_000)
    first, second = (revealing(seed).map_events(events, key=key)["y"] for seed in (0, 1))
    for pair in (first, second), (first[1:], first[:-1]):
        counts = np.histogram2d(*pair, bins=10, range=[(0, 1), (0, 1)])[0]
        assert ((counts - 400) ** 2 / 400).sum() < 150  # χ² of 99 degrees of freedom


@pytest.mark.parametrize("size", [1, 3, 40])
@pytest.mark.parametrize(
    "dtype",
    [
        "f8",
        "f4",
        "f2",
        ">f8",
        ">f4",
        "g",
        "i1",
        "u1",
        "i2",
        "u2",
        "i4",
        "u4",
        "i8",
        "u8",
        ">i4",
        "?",
    ],
)
@pytest.mark.filterwarnings("ignore:the key .* repeats")  # on purpose
def test_a_small_batch_of_any_type_is_a_piece_of_a_large_one(dtype, size):
    qmap, rng = built("shapes"), np.random.default_rng(0)
    key_type = dtype if np.dtype(dtype).kind != "f" else "i8"
    events = {"id": rng.integers(-(2**62), 2**62, 10_000).astype(key_type)[::2]}
    for name, column in events_for(qmap, 5000).items():
        is_cast = name != "w" or np.dtype(dtype).kind in "fi"
        column = np.abs(column) if np.dtype(dtype).kind == "u" else column
        events[name] = (column.astype(dtype) if is_cast else column)[::-1]
    few = {name: column[:size] for name, column in events.items()}
    for large, small in (None, None), ("id", "id"), (["id", events["id"]], ("id", few["id"])):
        expected, found = qmap.map_events(events, key=large), qmap.map_events(few, key=small)
        assert list(found) == list(expected)
        for name, column in found.items():
            assert_array_equal(column, expected[name][:size], strict=True)


def test_a_small_batch_is_checked_as_a_large_one_is():
    qmap = built("step")
    events = events_for(qmap, 3)
    masked = np.ma.array(events["a"], mask=[0, 1, 0])
    assert np.isnan(qmap.map_events(events | {"a": masked})["y"]).tolist() == [False, True, False]
    with pytest.raises(ValueError, match="the same length"):
        qmap.map_events(events | {"b": np.zeros(4)})
    with pytest.raises(ValueError, match="the same length"):
        qmap.map_events(events, key=np.arange(2))
    with pytest.raises(TypeError, match="key needs integers"):
        qmap.map_events(events, key="a")
