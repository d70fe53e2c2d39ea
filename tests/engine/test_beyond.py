"""Events beyond the training rows, on hand-built maps with borders and on every backend."""

import copy
import functools
import pickle
from dataclasses import replace

import numpy as np
import pytest
import reference
import reference_beyond
from bordered_maps import BORDERED
from maps import bordered, built, events_for, on_grid
from numpy.testing import assert_allclose, assert_array_equal

import pyqmap
from pyqmap._model import Border, Model, Side, Stage, Sum, Trend, plain_controls

every_map = pytest.mark.parametrize("name", BORDERED)
map_named = functools.cache(bordered)
SIZE = 200


@functools.cache
def truth(function, name, is_inverse, *arguments):
    qmap = map_named(name).inverse() if is_inverse else map_named(name)
    return function(qmap._model, events_for(qmap, SIZE), *arguments)


def assert_near(found, expected):
    for name in expected:
        assert_allclose(found[name], expected[name], rtol=1e-5, atol=1e-4, err_msg=name)


def assert_same(found, expected):
    for name in expected:
        assert_array_equal(found[name], expected[name], err_msg=name, strict=True)


def some(events, rows):
    return {name: values[rows] for name, values in events.items()}


def every_call(qmap, events, backend):
    yield qmap.map_events(events, backend=backend)
    for side in "sim", "data":
        yield qmap.cdf(events, side, backend=backend)
        yield qmap.quantiles(events, side, backend=backend)


@every_map
def test_every_call_follows_the_rule(name, backend):
    qmap = map_named(name)
    events = events_for(qmap, SIZE)
    for is_inverse, own in enumerate([qmap, qmap.inverse()]):
        found = own.map_events(events, backend=backend)
        assert_near(found, truth(reference.map_events, name, is_inverse))
        for call in "cdf", "quantiles":
            found = getattr(own, call)(events, "data", backend=backend)
            assert_near(found, truth(getattr(reference, call), name, is_inverse, "data"))


@pytest.mark.parametrize("name", ["network tails", "warp", "limits", "angles", "smooth orders"])
def test_nearest_follows_the_rule(name, backend):
    qmap, expected = map_named(name), truth(reference.map_events, name, False, (), "nearest")
    for rows in slice(None), slice(3):
        events = some(events_for(qmap, SIZE), rows)
        found = qmap.map_events(events, interpolation="nearest", backend=backend)
        assert_near(found, some(expected, rows))


@every_map
def test_every_way_of_mapping_gives_the_same_bits(name, auto_backend):
    """There are more events beyond the rows than the kernel gathers at once."""
    qmap, keys = copy.copy(map_named(name)), np.arange(6000)
    events = events_for(qmap, len(keys))
    events["a"][7], events["y"][9] = np.nan, np.inf
    expected = map_named(name).map_events(events, key=[keys, -keys], backend="cpp-baseline")
    shuffled = np.random.default_rng(0).permutation(keys)
    for rows in keys[:3], shuffled[:63], shuffled[:129], shuffled:
        found = qmap.map_events(some(events, rows), key=[rows, -rows], backend=auto_backend)
        assert_same(found, some(expected, rows))
    for key in range(50):
        singly = qmap.map_event(*some(events, key).values(), key=(key, -key))
        assert_array_equal(np.ravel(singly), list(some(expected, key).values()))


@every_map
def test_a_saved_map_keeps_its_borders(name):
    qmap = map_named(name)
    events, again = events_for(qmap, SIZE), pickle.loads(pickle.dumps(qmap))
    assert again._model.borders == qmap._model.borders
    assert_same(again.map_events(events), qmap.map_events(events))


@every_map
def test_finite_inputs_give_finite_results_with_the_same_bits(name, backend):
    qmap, rng = map_named(name), np.random.default_rng(0)
    sizes = [0, 5e-324, 1e-200, 1, 1.7, 1e10, 1e150, 1e308, np.finfo(float).max]
    events = {
        column: np.where(rng.random(400) < 0.5, own, rng.choice(sizes, 400) * np.copysign(1, own))
        for column, own in events_for(qmap, 400).items()
    }
    calls = every_call(qmap, events, backend), every_call(qmap, events, "cpp-baseline")
    for found, expected in zip(*calls, strict=True):
        assert all(np.isfinite(own).all() for own in found.values())
        assert_same(found, expected)


def test_the_greatest_trends_give_finite_results(backend):
    model = map_named("network tails")._model
    for shift, scale in (1e150, 1e150), (-1e150, 1e-150):
        borders = []
        for border in model.borders:
            shifts, scales, doubts = (
                (own,) * len(border.distances) for own in (shift, scale, 1e150)
            )
            wild = {"shifts": (shifts, shifts), "scales": (scales, scales), "doubts": doubts}
            borders.append(replace(border, trends=tuple(replace(t, **wild) for t in border.trends)))
        qmap = pyqmap.QuantileMap(replace(model, borders=tuple(borders)))
        events = events_for(qmap, SIZE)
        events["y"][::2] *= 1e307
        for found in every_call(qmap, events, backend):
            assert all(np.isfinite(own).all() for own in found.values())


@pytest.mark.parametrize("name", ["chain", "smooth orders"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_spoils_its_own_and_the_later_results(name, bad, backend):
    qmap = map_named(name)
    events = events_for(qmap, 70)
    good = qmap.map_events(events, backend=backend)
    for index, column in enumerate(qmap.inputs):
        found = qmap.map_events(events | {column: np.full(70, bad)}, backend=backend)
        assert_same(found, good | dict.fromkeys(qmap.inputs[max(index, 2) :], np.full(70, np.nan)))


@every_map
def test_events_inside_the_borders_are_mapped_as_without_them(name, backend):
    qmap, plain = map_named(name), built(name)
    model, events = qmap._model, events_for(qmap, 1500)
    inputs, is_inside = reference.inputs_of(model, events), np.ones(1500, bool)
    for border in model.borders:
        is_inside &= [not reference_beyond.is_beyond(border, v) for v in inputs[:, border.input]]
    for stage in model.stages:
        is_inside &= events[stage.target.name] <= (stage.sim.scales_from or np.inf)
    assert is_inside.sum() > 50
    calls = every_call(qmap, events, backend), every_call(plain, events, backend)
    for found, expected in zip(*calls, strict=True):
        assert_same(some(found, is_inside), some(expected, is_inside))


@pytest.mark.filterwarnings("ignore:the key")
@pytest.mark.parametrize("name", [name for name in BORDERED if name not in ("angles", "a compass")])
def test_a_result_never_decreases_with_its_target(name, backend):
    """Not even by a last bit. A fit never carries a simulated value across an inner atom."""
    qmap, count = map_named(name), 150
    events = {k: np.repeat(v, count) for k, v in events_for(qmap, 30).items()}
    for stage in qmap._model.stages:
        if stage.inner_atoms or stage.frame:
            continue
        values = np.linspace(-6, 9, count // 3)
        values = np.concatenate([values, np.nextafter(values, 9), np.nextafter(values, -9)])
        values = np.sort([*on_grid(stage, values), *stage.atoms])[:count]
        own = events | {stage.target.name: np.tile(values, 30)}
        moved = qmap.map_events(own, key=np.repeat(np.arange(30), count), backend=backend)
        moved = moved[stage.target.name].reshape(30, count)
        is_moved = (values >= stage.bounds[0]) & (values <= stage.bounds[1])
        is_moved &= (values >= min(stage.atoms[: stage.end_atoms[0]], default=-np.inf)) & (
            values <= max(stage.atoms[len(stage.atoms) - stage.end_atoms[1] :], default=np.inf)
        )
        assert np.diff(moved[:, is_moved]).min() >= 0


@every_map
def test_the_map_is_continuous_at_a_border(name, backend):
    qmap, keys = map_named(name), np.arange(300)
    model, events = qmap._model, events_for(qmap, len(keys))
    for stage in model.stages:
        if stage.sim.scales_from and not stage.draws:  # such a target is positive
            events[stage.target.name] = abs(events[stage.target.name]) + 0.01
    for border in model.borders:
        column, outwards = qmap.inputs[border.input], 1 if border.at == border.low else -1
        if border.input >= 2 and model.stages[border.input - 2].draws:
            continue
        inside, outside = (
            qmap.map_events(events | {column: np.full(300, value)}, key=keys, backend=backend)
            for value in (border.at, border.at + outwards * 1e-9)
        )
        for target in inside:
            is_close = np.isclose(inside[target], outside[target], atol=1e-4)
            assert is_close.mean() > 0.97, target  # the others lie on the thresholds of trees


@every_map
def test_results_keep_their_kind_of_values(name, backend):
    qmap = map_named(name)
    model, events = qmap._model, events_for(qmap, 2000)
    after = events | qmap.map_events(events, backend=backend)
    for stage in model.stages:
        raw, moved = events[stage.target.name], after[stage.target.name]
        is_new = (moved != raw) & ~np.isin(moved, stage.own.atoms)
        if stage.frame is None:
            limits = stage.data.within[0], np.inf if stage.sim.scales_from else stage.data.within[1]
            for low, high in stage.bounds, limits, reference_beyond.between_atoms(stage):
                assert ((moved >= low) & (moved <= high))[is_new].all()
            if stage.grid and not stage.atoms:
                assert_array_equal(on_grid(stage, moved), moved)
            continue
        for index, sign in stage.frame.orders:
            other, limit = events[model.inputs[index]], after[model.inputs[index]]
            is_kept = (sign * (raw - other) >= 0) & (limit != -999)
            for opposite, _ in (own for own in stage.frame.orders if own.sign != sign):
                is_kept &= sign * (after[model.inputs[opposite]] - limit) > 1e-5  # has room
            assert (sign * (moved - limit) >= 0)[is_kept].all()


def energy_map(doubt):
    """At pt = 80 the energy is 80 ± 2 in simulation and 82 ± 4 in data. Both scale with pt."""
    sim, data = (
        Side(tuple(map(Sum, levels)), scales_from=100.0) for levels in ((78, 80, 82), (78, 82, 86))
    )
    stage = Stage(pyqmap.Target("energy", bounds=None, atom=None, step=None), (), sim, data)
    trend = Trend(0, ((0, 0),) * 2, ((1, 11),) * 2, (0, doubt), True)
    border = Border(0, 80.0, np.inf, 80.0, (0.0, 800.0), (trend,))
    model = Model(plain_controls("pt"), (0.16, 0.5, 0.84), (stage,), borders=(border,))
    return pyqmap.QuantileMap(model)


@pytest.mark.parametrize(
    ("doubt", "pt", "energy", "expected"),
    [
        (0, 160, 160, 164),
        (0, 160, 164, 172),
        (0, 1e9, 880, 902),  # the trend stops at its last distance
        (1e100, 160, 164, 164 * 82 / 80),  # in doubt, the median's factor
        (0, 80, 1000, 1040),  # the factor of the value 100
    ],
)
def test_an_energy_by_hand(doubt, pt, energy, expected, backend):
    found = energy_map(doubt).map_events({"pt": [pt], "energy": [energy]}, backend=backend)
    assert found["energy"].item() == pytest.approx(expected)
