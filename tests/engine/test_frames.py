"""Stages that work in a frame: periodic and relative targets, on every backend."""

import copy
import functools
import pickle

import numpy as np
import pytest
import reference
from framed_maps import FRAMED
from hypothesis import given
from hypothesis import strategies as st
from maps import built, events_for
from numpy.testing import assert_allclose, assert_array_equal

every_map = pytest.mark.parametrize("name", FRAMED)
ordered_maps = pytest.mark.parametrize("name", list(FRAMED)[2:])
map_named = functools.cache(built)
SIZE = 600


@functools.cache
def truth(function, name, is_inverse, *arguments):
    qmap = map_named(name).inverse() if is_inverse else map_named(name)
    return function(qmap._model, events_for(qmap, SIZE), *arguments)


def assert_near(found, expected):
    for name in expected:
        assert_allclose(found[name], expected[name], rtol=0, atol=1e-5, err_msg=name)


def assert_same(found, expected):
    for name in expected:
        assert_array_equal(found[name], expected[name], err_msg=name, strict=True)


@every_map
def test_every_call_follows_the_rule(name, backend):
    qmap = map_named(name)
    events = events_for(qmap, SIZE)
    for is_inverse, own in enumerate([qmap, qmap.inverse()]):
        found = own.map_events(events, backend=backend)
        assert_near(found, truth(reference.map_events, name, is_inverse))
    for side in "sim", "data":
        found = qmap.quantiles(events, side, backend=backend)
        assert_near(found, truth(reference.quantiles, name, False, side))
        assert all((np.diff(q) >= 0).all() for q in found.values())
        assert_near(
            qmap.cdf(events, side, backend=backend), truth(reference.cdf, name, False, side)
        )


@pytest.mark.parametrize("name", ["angles", "smooth orders"])
def test_nearest_follows_the_rule(name, backend):
    qmap = map_named(name)
    found = qmap.map_events(events_for(qmap, SIZE), interpolation="nearest", backend=backend)
    assert_near(found, truth(reference.map_events, name, False, (), "nearest"))


@every_map
def test_every_way_of_mapping_gives_the_same_bits(name, auto_backend):
    qmap, keys = copy.copy(map_named(name)), np.arange(5000)
    events = events_for(qmap, len(keys))
    events["a"][7], events[qmap.inputs[2]][9] = np.nan, np.inf
    expected = map_named(name).map_events(events, key=keys, backend="cpp-baseline")
    for count in 3, 300, len(keys):
        some = {column: values[:count] for column, values in events.items()}
        found = qmap.map_events(some, key=keys[:count], backend=auto_backend)
        assert_same(found, {column: values[:count] for column, values in expected.items()})
    for key in range(100):
        singly = qmap.map_event(*(values[key] for values in events.values()), key=key)
        assert_array_equal(singly, [values[key] for values in expected.values()])
    again = pickle.loads(pickle.dumps(qmap))
    assert again.targets == qmap.targets
    assert_same(again.map_events(events, key=keys), expected)


@every_map
@given(values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=5, max_size=5))
def test_finite_in_finite_out(name, values):
    qmap = map_named(name)
    events = {k: np.full(8, v) for k, v in zip(qmap.inputs, values, strict=False)}
    expected = qmap.map_events(events, backend="numba")
    assert np.isfinite(list(expected.values())).all()
    assert_same(qmap.map_events(events), expected)


@ordered_maps
@pytest.mark.parametrize("size", [2000, 5000])  # which take different ways through the casts
def test_an_order_holds_for_each_event_that_kept_it_in_any_types(name, size, backend):
    qmap, rng = map_named(name), np.random.default_rng(size)
    model, exact = qmap._model, events_for(qmap, size)
    for _ in range(4):
        events = {k: v.astype(rng.choice(["f4", "f8"])) for k, v in exact.items()}
        after = events | qmap.map_events(events, backend=backend)
        assert_same(after, qmap.map_events(events, backend="numba"))
        for target, frame in zip(model.inputs, model.frames, strict=True):
            for index, sign in frame.orders if frame else ():
                y, other = (events[k].astype(float) for k in (target, model.inputs[index]))
                moved, limit = (after[k].astype(float) for k in (target, model.inputs[index]))
                is_kept = (sign * (y - other) >= 0) & (limit != -999)
                for opposite, _ in (own for own in frame.orders if own.sign != sign):
                    is_kept &= sign * (after[model.inputs[opposite]] - limit) > 1e-5  # has room
                assert is_kept.mean() > 0.2
                assert (sign * (moved - limit) >= 0)[is_kept].all()


def test_an_event_that_breaks_its_order_comes_back_bit_for_bit(backend):
    qmap = map_named("smooth orders")
    events = events_for(qmap, SIZE)
    breaks = events["y"] < events["a"]
    assert breaks.any()
    assert_array_equal(qmap.map_events(events, backend=backend)["y"][breaks], events["y"][breaks])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_angle_has_no_seam_and_lands_in_the_interval_of_the_data(dtype, backend):
    qmap, turn = map_named("angles"), np.linspace(-np.pi, np.pi, 20_001)
    events = {k: np.full(len(turn), 0.4) for k in qmap.inputs} | {"y": turn.astype(dtype)}
    moved = qmap.map_events(events, backend=backend)["y"].astype(float)
    assert moved.min() >= 0
    assert moved.max() < 2 * np.pi
    steps = (np.diff(moved) + np.pi) % (2 * np.pi) - np.pi
    assert steps.min() > -1e-5
    assert steps.max() < 0.2
    assert steps.sum() == pytest.approx(2 * np.pi, abs=1e-4)
    later = qmap.map_events(events | {"y": events["y"] + np.float64(6 * np.pi)}, backend=backend)
    assert_allclose(np.exp(1j * later["y"]), np.exp(1j * moved), atol=1e-5)
