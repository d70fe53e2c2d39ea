"""The laws of mapping, for every kind of map on every backend."""

import copy
import functools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from maps import STAGES, built, events_for, on_grid
from numpy.testing import assert_allclose, assert_array_equal

import pyqmap

# The laws hold for any events, so many of these lie far from the training rows.
pytestmark = pytest.mark.filterwarnings("ignore:.* unlike the map's training events")

LEARNERS = {
    "fitted plain": lambda: pyqmap.Trees(shared=False, num_iterations=8, num_leaves=6),
    "fitted shared": pyqmap.Trees,
    "fitted SQR": lambda: pyqmap.SQR(hidden=(16, 16), steps=100, batch_size=128),
}
NAMES = [*STAGES, *LEARNERS]
every_map = pytest.mark.parametrize("name", NAMES)


def sample(side, size=3000):
    """A chain: a smooth target, one with an atom at its bound, and a count."""
    rng = np.random.default_rng(side)
    a, b, noise = rng.normal(size=(3, size))
    y = 0.5 * a + 0.3 * side + np.exp(0.2 * b) * noise
    z = np.maximum(0.5 * y + 0.3 * side + rng.normal(size=size), 0)
    return {"a": a, "b": b, "y": y, "z": z, "w": rng.poisson(1 + side / 2 + z)}


@functools.cache
def map_named(name):
    if name in STAGES:
        return built(name)
    learner = LEARNERS[name]()
    return pyqmap.fit(sample(0), sample(1), x=["a", "b"], y=list("yzw"), learner=learner, threads=1)


def has_networks(qmap):
    return any(stage.trunks for stage in qmap._model.stages)


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name in expected:
        assert_array_equal(found[name], expected[name], err_msg=name, strict=True)


def assert_near(qmap, found, expected):
    assert list(found) == list(expected)
    for name in expected:
        tolerance = 1e-4 if has_networks(qmap) else 1e-6
        assert_allclose(found[name], expected[name], rtol=0, atol=tolerance, err_msg=name)


@functools.cache
def truth(function, name, *arguments):
    qmap = map_named(name)
    return function(qmap._model, events_for(qmap, 1100), *arguments)


@every_map
def test_mapping_follows_the_rule(name, backend):
    qmap = map_named(name)
    found = qmap.map_events(events_for(qmap, 1100), backend=backend)
    assert_near(qmap, found, truth(reference.map_events, name))


@pytest.mark.parametrize("levels", [1, 2, 15, 16, 31, 32])
def test_levels_around_the_limits_of_a_search_in_registers(levels, backend):
    qmap = built("shapes", levels=levels, knots=(3 * (levels > 2), 3))  # fewer allow no bends
    events = events_for(qmap, 1100)
    found = qmap.map_events(events, backend=backend)
    assert_near(qmap, found, reference.map_events(qmap._model, events))


@pytest.mark.parametrize(
    "name", ["plain", "shared", "one level", "bounded", "network", "tails", "warp"]
)
def test_nearest_follows_the_rule(name, backend):
    qmap, expected = map_named(name), truth(reference.map_events, name, (), "nearest")
    for size in 1100, 9:
        events = {key: column[:size] for key, column in events_for(qmap, 1100).items()}
        found = qmap.map_events(events, interpolation="nearest", backend=backend)
        assert_near(qmap, found, {key: column[:size] for key, column in expected.items()})


@every_map
@pytest.mark.parametrize("side", ["sim", "data"])
def test_quantiles_and_cdf_follow_the_rule(name, side, backend):
    qmap = map_named(name)
    events = events_for(qmap, 1100)
    found = qmap.quantiles(events, side, backend=backend)
    assert_near(qmap, found, truth(reference.quantiles, name, side))
    assert all((np.diff(q) >= 0).all() for q in found.values())
    assert_near(qmap, qmap.cdf(events, side, backend=backend), truth(reference.cdf, name, side))


@pytest.mark.parametrize("name", ["chain", "network chain"])
def test_keys_and_the_inverse_follow_the_rule(name, backend):
    qmap = map_named(name).inverse()
    events = events_for(qmap, 500)
    keys = [np.arange(500, dtype=np.int16) - 250, np.full(500, 2**64 - 1, np.uint64)]
    expected = reference.map_events(qmap._model, events, [key.tolist() for key in keys])
    assert_near(qmap, qmap.map_events(events, key=keys, backend=backend), expected)


@every_map
def test_an_event_does_not_depend_on_others(name, backend):
    qmap, size = map_named(name), 9000
    events = events_for(qmap, size)
    whole = qmap.map_events(events, backend=backend, threads=1)
    assert_same(qmap.map_events(events, backend=backend, threads=2), whole)
    shuffled = np.random.default_rng(0).permutation(size)
    for count in 0, 1, 7, 63, 64, 65, 511, 512, 513, 1025, size:
        rows = shuffled[:count]
        found = qmap.map_events({k: v[rows] for k, v in events.items()}, backend=backend)
        assert_same(found, {k: v[rows] for k, v in whole.items()})


@every_map
def test_backends_and_single_events_agree(name, auto_backend):
    qmap = copy.copy(map_named(name))
    events = events_for(qmap, 1100)
    found = qmap.map_events(events, key=np.arange(1100), backend=auto_backend)
    rows = zip(*(column.tolist() for column in events.values()), strict=True)
    singly = np.array([qmap.map_event(*row, key=index) for index, row in enumerate(rows)])
    assert_same(dict(zip(found, singly.reshape(1100, -1).T, strict=True)), found)
    expected = qmap.map_events(events, key=np.arange(1100), backend="cpp-baseline")
    assert_same(found, expected)


@every_map
def test_files_and_pickles_keep_every_bit(name, tmp_path):
    qmap = map_named(name).inverse()
    events = events_for(qmap, 1100)
    qmap.save(tmp_path / "map.qmap")
    for again in pyqmap.load(tmp_path / "map.qmap"), pickle.loads(pickle.dumps(qmap)):
        assert_same(again.map_events(events), qmap.map_events(events))
        assert_same(again.inverse().map_events(events), map_named(name).map_events(events))
        assert (again.targets, again.ranges, repr(again)) == (qmap.targets, qmap.ranges, repr(qmap))


@every_map
@pytest.mark.filterwarnings("ignore:the key .* repeats")  # on purpose
def test_a_result_never_decreases_in_its_own_value(name, backend):
    qmap, key = map_named(name), np.full(2000, 5)
    for seed in range(4):
        fixed = events_for(qmap, 1, seed)
        for stage, target in zip(qmap._model.stages, qmap.targets, strict=True):
            q = qmap.quantiles(fixed, "sim", backend=backend)[target.name][0]
            special = [v for v in (*(target.bounds or ()), *target.atoms) if v is not None]
            values = np.concatenate([q, special, np.linspace(-9, 9, 500)])
            values = np.concatenate([values, np.nextafter(values, 9), np.nextafter(values, -9)])
            values = on_grid(stage, values)
            events = {k: np.repeat(v, len(values)) for k, v in fixed.items()}
            events[target.name] = values = np.sort(values)
            found = qmap.map_events(events, key=key[: len(values)] + seed, backend=backend)
            moved = found[target.name]
            if len(target.atoms) > 1:  # a value between a bound and a sentinel is left where it is
                low, high = target.bounds or (None, None)
                inside = (values >= (low or -np.inf)) & (values <= (high or np.inf))
                moved = moved[inside | np.isin(values, target.atoms)]
            assert (np.diff(moved) >= 0).all()


@pytest.mark.parametrize(
    "name", ["tails", "bounded tails", "inner atoms", "eight atoms", "sentinel"]
)
@given(controls=st.tuples(*[st.floats(-3, 3)] * 2), seed=st.integers(0, 2**32))
def test_the_map_carries_one_distribution_onto_the_other(name, controls, seed):
    """An event keeps its level, up to the jumps that it leaves and lands on. This needs no
    reference, and holds for the inverse too."""
    forward = map_named(name)
    for qmap in forward, forward.inverse():
        stage, y = qmap._model.stages[0], events_for(qmap, 200, seed)["y"]
        y = y[(stage.bounds[0] < y) & (y < stage.bounds[1]) | np.isin(y, stage.atoms)]
        events = dict(zip("ab", np.tile(controls, (len(y), 1)).T, strict=True))
        for backend in pyqmap.backends():
            moved = qmap.map_events(events | {"y": y}, key=np.arange(len(y)), backend=backend)["y"]
            sim, data = (
                [
                    qmap.cdf(events | {"y": v}, side)["y"]
                    for v in (own - 1e-9 * (1 + abs(own)), own + 1e-9)
                ]
                for side, own in (("sim", y), ("data", moved))
            )
            assert (np.maximum(sim[0], data[0]) <= np.minimum(sim[1], data[1]) + 1e-9).all()
            low, high = stage.support(stage.data)
            assert (np.isin(moved, stage.atoms) | (low <= moved) & (moved <= high)).all()


@pytest.mark.parametrize("name", ["tails", "bounded tails", "tails of one level"])
def test_tails_are_continuous(name, backend):
    qmap, y = map_named(name), np.linspace(-12, 12, 100_001)
    for seed in range(3):
        events = {k: np.repeat(v, len(y)) for k, v in events_for(qmap, 1, seed).items()} | {"y": y}
        first, last = qmap.quantiles({k: v[:1] for k, v in events.items()}, "sim")["y"][0, [0, -1]]
        steps = np.diff(qmap.map_events(events, backend=backend)["y"])
        assert steps[(y[1:] < first) | (y[:-1] > last)].max() < 0.02


@every_map
@given(values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=5, max_size=5))
def test_finite_in_finite_out(name, values):
    qmap = map_named(name)
    for backend in pyqmap.backends():
        for size in 1, 600:
            events = {k: np.full(size, v) for k, v in zip(qmap.inputs, values, strict=False)}
            assert np.isfinite(list(qmap.map_events(events, backend=backend).values())).all()
        assert all(0 <= p[0] <= 1 for p in qmap.cdf(events, "data", backend=backend).values())


@pytest.mark.parametrize("name", ["plain", "chain", "network chain", *LEARNERS])
@pytest.mark.parametrize("size", [30, 900])
def test_a_non_finite_input_spoils_only_what_depends_on_it(name, size, backend):
    qmap = map_named(name)
    clean = qmap.map_events(events_for(qmap, size), backend=backend)
    for position, column in enumerate(qmap.inputs):
        events, expected = events_for(qmap, size), copy.deepcopy(clean)
        events[column][[3, 11, 29]] = np.nan, np.inf, -np.inf
        for target in set(qmap.inputs[position:]) & set(clean):
            expected[target][[3, 11, 29]] = np.nan
        assert_same(qmap.map_events(events, backend=backend), expected)


@pytest.mark.parametrize("name", ["chain", *LEARNERS])
def test_columns_of_any_layout_work_and_are_not_modified(name, backend):
    qmap = map_named(name)
    events = events_for(qmap, 700)
    layouts = [
        lambda v: np.repeat(v, 2)[::2],
        lambda v: v.astype(">f8"),
        lambda v: v[::-1].copy()[::-1],
    ]
    for layout in layouts:
        odd = {key: layout(column) for key, column in events.items()}
        for column in odd.values():
            column.setflags(write=False)
        assert_same(qmap.map_events(odd, backend=backend), qmap.map_events(events, backend=backend))
    assert_same(events, events_for(qmap, 700))


@pytest.mark.parametrize("name", ["chain", *LEARNERS])
def test_the_chain_is_float64_and_cast_on_output(name, backend):
    qmap, types = map_named(name), {"y": np.float32, "z": np.float32, "w": np.int16}
    events = {k: v.astype(types.get(k, np.float32)) for k, v in events_for(qmap, 700).items()}
    wide = qmap.map_events({k: v.astype(float) for k, v in events.items()}, backend=backend)
    expected = {key: column.astype(types[key]) for key, column in wide.items()}
    assert_same(qmap.map_events(events, backend=backend), expected)


def test_float32_results_round_inward_at_a_bound(backend):
    qmap = map_named("bounded").inverse()  # float32(-1.7) lies below -1.7
    events = events_for(qmap, 3000)
    events["y"] = np.clip(events["y"], -1.6999999, 2.0999999).astype(np.float32)
    found = qmap.map_events(events, backend=backend)["y"].astype(float)
    assert -1.7 <= found.min() < -1.6999999
    assert found.max() <= 2.1


def test_eight_threads_share_a_fresh_map(backend):
    events = events_for(map_named("chain"), 2000)
    whole, qmap = map_named("chain").map_events(events), built("chain")

    def work(size):
        assert qmap.map_event(*(v[size] for v in events.values())) == tuple(
            v[size] for v in whole.values()
        )
        found = qmap.map_events({k: v[:size] for k, v in events.items()}, backend=backend)
        assert_same(found, {k: v[:size] for k, v in whole.items()})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, [1500, 3, 900, 40] * 4))
