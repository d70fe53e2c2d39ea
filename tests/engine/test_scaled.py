"""A scaled map keeps every law of a map, and goes its share of the way."""

import functools
import pickle
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from maps import bordered, built, events_for, on_grid, with_forests
from numpy.testing import assert_allclose, assert_array_equal

import pyqmap
from pyqmap._model import Centre, Circle, Frame, Model, Side, Stage, Sum, Warp

pytestmark = pytest.mark.filterwarnings("ignore:.* unlike the map's training events")

NAMES = [
    *("plain", "one level", "logistic link", "sentinel", "step and atom", "network chain"),
    *("bounded tails", "tails and an atom", "inner atoms", "eight atoms", "atoms on a grid"),
    *("network warps", "warps and atoms", "limits", "limits and atoms", "boosters"),
    *("a compass", "between two", "ordered counts"),
    *(f"bordered {name}" for name in ("shapes", "mantissa", "angles", "a total and its parts")),
]
every_map = pytest.mark.parametrize("name", NAMES)
SIZE = 300


@functools.cache
def map_named(name):
    if name == "boosters":
        return with_forests(20, (2, 12))
    return bordered(name.removeprefix("bordered ")) if "bordered" in name else built(name)


@functools.cache
def scaled(name, strength):
    """Above 1 it is that of the inverse for half of the maps, and below 1 for the others."""
    qmap = map_named(name)
    return (qmap.inverse() if len(name) % 2 == (strength > 1) else qmap).scaled(strength)


def bits(columns):
    return [np.asarray(column).tobytes() for column in columns.values()]


@every_map
def test_strength_0_gives_the_input_and_1_the_map(name, backend):
    qmap = map_named(name)
    events = events_for(qmap, SIZE)
    events["y"][:2] = -0.0, 1e30
    targets = [target.name for target in qmap.targets]
    for kind in np.float64, np.float32:
        given = {key: column.astype(kind) for key, column in events.items()}
        found = scaled(name, 0).map_events(given, backend=backend)
        assert bits(found) == bits({key: given[key] for key in targets})
    if backend == "cpp-baseline":
        assert bits(qmap.scaled(1).map_events(events)) == bits(qmap.map_events(events))


@pytest.mark.parametrize("name", ["chain", "angles"])
def test_strength_0_in_every_other_way_of_mapping(name):
    qmap = pickle.loads(pickle.dumps(map_named(name).scaled(0))).inverse().scaled(2)
    row = (0.5, 7.25, 11.1, -9.3, 2.0)[: len(qmap.inputs)]
    assert qmap.map_event(*row) == row[2:]
    assert np.isnan(qmap.map_event(np.nan, *row[1:])).all()
    assert qmap.targets == map_named(name).targets


@every_map
def test_every_backend_and_the_file_give_the_same_finite_bits(name, backend):
    qmap = scaled(name, 2 if NAMES.index(name) % 2 else 0.3)
    events = events_for(qmap, SIZE)
    events["a"][:4], events["y"][2:6] = 1e300, -1e300
    expected = qmap.map_events(events, backend="cpp-baseline")
    assert np.isfinite(list(expected.values())).all()
    if backend == "cpp-baseline":
        qmap, events = pickle.loads(pickle.dumps(qmap)), {k: v[::-1] for k, v in events.items()}
        expected = {key: column[::-1] for key, column in expected.items()}
    assert bits(qmap.map_events(events, backend=backend)) == bits(expected)


@pytest.mark.parametrize("name", ["warps and atoms", "bordered angles", "bordered shapes"])
def test_a_scaled_map_follows_the_rule(name):
    qmap = scaled(name, 2)
    events = events_for(qmap, 60)
    found, expected = qmap.map_events(events), reference.map_events(qmap._model, events)
    assert_allclose(list(found.values()), list(expected.values()), rtol=1e-5, atol=1e-4)


def assert_in_order(qmap, seed):
    for stage in qmap._model.stages:
        if stage.frame and stage.frame.circle:
            continue
        values = np.concatenate([np.linspace(-6, 6, 150), stage.own.atoms])
        values = np.sort(on_grid(stage.own, np.append(values, np.nextafter(values, 9))))
        events = {k: np.repeat(v, len(values)) for k, v in events_for(qmap, 1, seed).items()}
        events[stage.target.name] = values
        moved = qmap._map_flat(list(events.values()), [np.full(len(values), seed)])
        moved = moved[stage.target.name]
        assert (np.diff(moved[moved != values]) >= 0).all()  # the others may lie beyond a bound


def assert_of_their_kind(qmap, whole, strength):
    """`whole` is the model that `qmap` was scaled from."""
    events = events_for(qmap, 1000)
    after = events | qmap.map_events(events)
    for stage in whole.stages:
        raw, moved, own = events[stage.target.name], after[stage.target.name], stage.own
        new = moved[(moved != raw) & ~np.isin(moved, own.atoms)]
        ranges = [own.bounds]
        sides = [stage.data] if strength >= 1 else [stage.sim, stage.data]
        if not (stage.frame or whole.borders):
            for ends in [stage.support(side) for side in sides], [side.within for side in sides]:
                ranges.append((np.min(ends), np.max(ends)))
        for low, high in ranges:
            assert ((new >= low) & (new <= high)).all()
        if not stage.frame or not stage.frame.orders:
            assert_allclose(on_grid(own, new), new, atol=1e-12)
        orders = stage.frame.orders if stage.frame else ()
        for index, sign in orders:
            other, limit = events[whole.inputs[index]], after[whole.inputs[index]]
            is_kept = (sign * (raw - other) >= 0) & (limit != -999)
            for opposite in (order.input for order in orders if order.sign != sign):
                is_kept &= sign * (after[whole.inputs[opposite]] - limit) > 1e-5  # has room
            assert (sign * (moved - limit) >= 0)[is_kept].all()


@every_map
@pytest.mark.parametrize("strength", [0.3, 2])
def test_results_stay_in_order_and_keep_their_kind(name, strength):
    qmap, whole = scaled(name, strength), map_named(name)._model
    assert qmap.targets == whole.targets
    assert_in_order(qmap, 0)
    assert_of_their_kind(qmap, whole.inverse() if qmap._model.inverted else whole, strength)


@settings(max_examples=12)
@given(name=st.sampled_from(NAMES), strength=st.floats(0, 2), seed=st.integers(0, 1000))
def test_so_they_do_at_any_strength(name, strength, seed):
    qmap = map_named(name).scaled(strength)
    assert_in_order(qmap, seed)
    assert_of_their_kind(qmap, map_named(name)._model, strength)


@pytest.mark.parametrize("name", ["tails", "bounded tails", "shared", "exp link", "warp"])
def test_a_small_strength_changes_little(name):
    qmap = map_named(name)
    events = events_for(qmap, SIZE)
    moves = [own.map_events(events)["y"] - events["y"] for own in (qmap.scaled(1e-4), qmap)]
    assert np.quantile(abs(moves[0]), 0.95) < 2e-3 * abs(moves[1]).mean()


ALPHAS = tuple(pyqmap.ALPHAS)
NORMAL = tuple(Sum(NormalDist().inv_cdf(alpha)) for alpha in ALPHAS)
RANKS = np.array([NormalDist().inv_cdf(level) for level in np.linspace(0.01, 0.99, 500)])


def by_hand(sim, data, bounds=None, atoms=(), **settings):
    target = pyqmap.Target("y", bounds=bounds, atoms=atoms, step=None)
    return pyqmap.QuantileMap(Model((), ALPHAS, (Stage(target, (), sim, data, **settings),)))


def log_normal(factor, width=1.0):
    return Side(NORMAL, Sum(np.log(factor)), Sum(np.log(0.5 * width), link="exp"), link="exp")


def peak(start):
    """Both sides share a warp, which has a narrow peak for each."""
    warp = Warp((-0.1, 0.1, 0.3, 0.4), ((0.0, 1.0, 1.01, 2.01),))
    return Side(tuple(Sum(start + alpha) for alpha in ALPHAS), warp=warp)


CONTINUOUS = {
    "a shift": (Side(NORMAL), Side(NORMAL, Sum(0.5)), None),
    "a width": (Side(NORMAL), Side(NORMAL, scale=Sum(np.log(1.5), link="exp")), None),
    "a factor": (log_normal(1), log_normal(1.3), (0, None)),
    "a smaller factor": (log_normal(1), log_normal(0.7, 1.1), (0, None)),
    "a peak that moves": (peak(1.01), peak(0), None),
}


@pytest.mark.parametrize("case", CONTINUOUS)
@pytest.mark.parametrize("strength", [0.5, 2])
def test_a_continuous_target_goes_its_share_of_the_way(case, strength):
    qmap = by_hand(*CONTINUOUS[case])
    y = np.interp(np.linspace(0.01, 0.99, 500), ALPHAS, qmap.quantiles({"y": [0]}, "sim")["y"][0])
    wanted = strength * (qmap.map_events({"y": y})["y"] - y)
    found = qmap.scaled(strength).map_events({"y": y})["y"] - y
    assert np.sqrt(np.mean((found - wanted) ** 2)) < 0.02 * np.sqrt(np.mean(wanted**2))


def test_a_width_that_would_turn_negative_stays_positive():
    qmap = by_hand(Side(NORMAL), Side(NORMAL, scale=Sum(0.3))).scaled(2)
    moved = qmap.map_events({"y": RANKS})["y"]
    assert (np.diff(moved) > 0).all()
    assert_allclose(qmap.inverse().map_events({"y": moved})["y"], RANKS, atol=1e-9)


@pytest.mark.parametrize("strength", [0.5, 2])
def test_each_atom_gains_its_share(strength):
    def side(first, second):
        shares = first, second / (1 - first)
        logits = tuple(Sum(np.log(own / (1 - own)), link="logistic") for own in shares)
        return replace(log_normal(1), shares=logits, edges=(0.1, None))

    settings = {"atoms": (-999, 0), "end_atoms": (2, 0), "chief_atom": 0.0}
    qmap, size = by_hand(side(0.1, 0.3), side(0.25, 0.2), **settings), 40_000
    y = np.resize(np.exp(0.5 * RANKS), size)
    y[: size // 10], y[size // 10 : 4 * size // 10] = -999, 0
    moved = qmap.scaled(strength).map_events({"y": y}, key=np.arange(size))["y"]
    assert np.mean(moved == -999) == pytest.approx(0.1 + 0.15 * strength, abs=0.01)
    assert np.mean(moved == 0) == pytest.approx(0.3 - 0.1 * strength, abs=0.01)
    assert np.isin(moved[moved < 0.1], (-999, 0)).all()


def test_an_angle_goes_the_short_way_round():
    centres = Centre(-np.pi, 3.0), Centre(-np.pi, 3.4 - 2 * np.pi)
    frame = Frame(circle=Circle(-np.pi, 2 * np.pi), centres=centres)
    qmap = by_hand(Side(NORMAL), Side(NORMAL), (-np.pi, np.pi), frame=frame)
    assert qmap.scaled(0.5).map_event(2.5) == pytest.approx(2.7)


def test_replicas_and_variations_are_scaled_too():
    def shifted(size):
        return by_hand(Side(NORMAL), Side(NORMAL, Sum(size)))._model

    qmap = pyqmap.QuantileMap(shifted(1.0), [shifted(1.2)], {"other": shifted(3.0)}).scaled(0.5)
    found = [own.map_event(0.0) for own in (qmap, *qmap.replicas, qmap.variations["other"])]
    assert_allclose(found, [0.5, 0.6, 1.5])
    assert_array_equal(qmap.scaled(2).map_event(0.0), 1.0)


@pytest.mark.parametrize(
    ("strength", "error"),
    [
        (-0.1, ValueError),
        (2.1, ValueError),
        (np.nan, ValueError),
        ("1", TypeError),
        (True, TypeError),
    ],
)
def test_a_bad_strength(strength, error):
    with pytest.raises(error, match=r"strength is .*; use a number from 0 to 2"):
        map_named("plain").scaled(strength)
