"""The variation "extrapolation" is the map where that covers, and bounds its error elsewhere."""

import functools
import pickle
import warnings

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import pyqmap

pytestmark = pytest.mark.filterwarnings("ignore:.* unlike the map's training events")

SIZE = 4000
ERAS = np.array(["a", "b", "c"])


def with_targets(case, controls, side, seed):
    """One seed gives the same ranks on both sides, so the data's values are the true results."""
    pt, rho = controls["pt"], controls["rho"]
    z, other = np.random.default_rng(seed).normal(size=(2, len(pt)))
    drift = side * (0.5 + 0.2 * np.log(pt / 50) + 0.1 * (rho - 1))
    if case == "energy":  # which follows pt closely
        y = pt * (1 + 0.02 * (z + drift))
        return controls | {"y": y, "w": 0.5 * drift + other}
    if case == "opposed":
        y = z + drift
        return controls | {"y": y, "w": -y + 0.3 * other + 0.6 * drift}
    y = {
        "count": np.rint(8 + 0.1 * pt + 2 * (z + drift)).clip(0),
        "zeros": np.where(z + 0.3 * drift < -0.5, 0, np.exp(0.5 * (z + drift))),
        "inner atom": np.where(abs(z) < 0.3, 0, z + 0.3 * drift * (z > 0)),
        "share": 1 / (1 + np.exp(-2 - z - drift)),
        "angle": (3 + 0.5 * (z + drift) + np.pi) % (2 * np.pi) - np.pi,
        "relative": pt + np.exp(0.5 * (z + drift)),
    }[case]
    return controls | {"y": y}


def controls_in(size, seed, pt=(30, 70), rho=(0, 2)):
    rng = np.random.default_rng([1, seed])
    return {"pt": rng.uniform(*pt, size), "rho": rng.uniform(*rho, size)}


@functools.cache
def fitted(case):
    tables = [with_targets(case, controls_in(SIZE, side), side, side) for side in (0, 1)]
    y = [pyqmap.Target("y", period=2 * np.pi)] if case == "angle" else list(tables[0])[2:]
    return pyqmap.fit(*tables, x=["pt", "rho"], y=y, threads=1)


def varied(qmap, events, **options):
    """The results of the map and of its variation."""
    return [own.map_events(events, **options) for own in (qmap, qmap.variations["extrapolation"])]


CASES = "energy", "opposed", "count", "zeros", "inner atom", "share", "angle", "relative"
every_case = pytest.mark.parametrize("case", CASES)


@every_case
def test_it_has_the_bits_of_the_map_just_where_that_covers(case, backend):
    qmap = fitted(case)
    controls = controls_in(3000, 2, pt=(25, 75), rho=(-0.2, 2.2))
    ends = np.ravel(qmap._model.covered[0].gaps)[1:-1]  # and the values beside those
    controls["pt"][:6] = np.concatenate([ends, np.nextafter(ends, 0), np.nextafter(ends, 99)])
    events = with_targets(case, controls, 0, 2)
    is_covered = qmap.covers(events)
    for own in (qmap, qmap.scaled(0.5)) if backend == "cpp-baseline" else (qmap,):
        first, second = varied(own, events, backend=backend)
        for name in first:
            assert_array_equal(first[name][is_covered], second[name][is_covered])
            assert (first[name] != second[name])[~is_covered].mean() > 0.01


@every_case
def test_it_follows_the_rule_from_a_file_too(case):
    variation = pickle.loads(pickle.dumps(fitted(case))).variations["extrapolation"]
    events = with_targets(case, controls_in(60, 2, pt=(5, 200), rho=(-1, 4)), 0, 2)
    events["y"][:10] *= 30
    expected = reference.map_events(variation._model, events)
    for backend in pyqmap.backends():
        found = variation.map_events(events, backend=backend)
        assert_allclose(list(found.values()), list(expected.values()), rtol=1e-5, atol=1e-5)


FAR = {"pt": (15, 25)}, {"pt": (90, 130)}, {"rho": (3, 4)}, {"pt": (90, 130), "rho": (-2, -1)}


@functools.cache
def errors_and_distances(case):
    """Of each target's mean, `[region, target]`. The fit cannot prove the shift's slopes."""
    found = []
    for ranges in FAR:
        events, truth = (with_targets(case, controls_in(3000, 3, **ranges), k, 3) for k in (0, 1))
        first, second = varied(fitted(case), events)
        moves = np.array([[own[name] - first[name] for name in first] for own in (truth, second)])
        found.append((moves + np.pi) % (2 * np.pi) - np.pi if case == "angle" else moves)
    return np.mean(found, axis=3).swapaxes(0, 1)


@every_case
def test_it_goes_one_way_at_both_ends_and_along_both_inputs(case):
    _, distances = errors_and_distances(case)
    assert (np.sign(distances) == np.sign(distances[0])).all()
    assert (abs(distances[3]) > 1.3 * abs(distances[1])).all()


def test_it_is_as_large_as_the_error():
    errors, distances = np.concatenate(list(map(errors_and_distances, CASES)), axis=2)
    ratios = abs(errors / distances)
    assert (ratios < 1).mean() > 0.6
    assert (ratios < 1.5).mean() > 0.9
    assert np.median(ratios) > 0.3


@every_case
def test_its_results_stay_in_order_and_keep_their_kind(case):
    variation = fitted(case).variations["extrapolation"]
    stage = variation._model.stages[0]
    events = with_targets(case, controls_in(500, 4, pt=(150, 150), rho=(3, 3)), 0, 4)
    events["y"][:50] *= 1 if case in ("share", "angle") else np.arange(1, 51)
    events = {name: np.sort(own) if name == "y" else own for name, own in events.items()}
    moved = variation._map_flat(list(events.values()), [np.zeros(500, int)])["y"]
    assert (np.diff(moved) < 0).sum() <= (case == "angle")
    low, high = stage.result_bounds
    assert ((moved >= low) & (moved <= high)).all()
    assert case != "count" or (moved == np.rint(moved)).all()
    assert case != "relative" or (moved > 150).all()


def test_the_share_of_an_atom_is_varied():
    controls = controls_in(5000, 3, rho=(3, 4))
    events, truth = (with_targets("zeros", controls, side, 3) for side in (0, 1))
    first, second, true = (
        np.mean(own["y"] == 0) for own in (*varied(fitted("zeros"), events), truth)
    )
    assert abs(first - true) < abs(first - second) < 4 * abs(first - true)


def test_a_target_far_beyond_its_values_is_moved_further():
    qmap, y = fitted("opposed"), np.array([-40.0, -20, 0, 20, 40])
    events = {"pt": np.full(5, 50), "rho": np.ones(5), "y": np.zeros(5), "w": y}
    first, second = varied(qmap, events)
    moves = second["w"] - first["w"]
    assert moves[2] == 0
    assert (np.diff(moves) > 0).all()
    assert (abs(moves) <= abs(y) / 2).all()


def test_a_target_that_gets_far_by_following_an_input_is_no_outlier():
    events = with_targets("energy", controls_in(100, 3, pt=(190, 210)), 0, 3)
    first, second = (own["y"].mean() for own in varied(fitted("energy"), events))
    assert abs(second - first) < 0.015 * first  # the correction is 1%, and the true one 1.6%


def test_a_lacking_label_or_integer_and_a_wide_gap_are_varied():
    rng, tables = np.random.default_rng(0), []
    for side in 0, 1:
        era, module = rng.integers(3 - side, size=SIZE), rng.choice([1, 2, 4, 3][: 4 - side], SIZE)
        eta = rng.uniform(1, 2, SIZE) * rng.choice([-1, 1], SIZE)
        y = np.exp(0.5 * rng.normal(size=SIZE) + side * (0.2 + 0.1 * era))
        tables.append({"era": ERAS[era], "module": module, "eta": eta, "y": y})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the samples differ in their values
        qmap = pyqmap.fit(*tables, x=["era", "module", "eta"], y="y", threads=1)
    events = tables[0] | {"eta": rng.uniform(-1.9, 1.9, SIZE), "module": rng.integers(6, size=SIZE)}
    (first, second), is_covered = varied(qmap, events), qmap.covers(events)
    assert_array_equal(first["y"] == second["y"], is_covered)
    halves = varied(qmap.scaled(0.5), events)
    assert_array_equal(halves[0]["y"] == halves[1]["y"], is_covered)
    lacking = (events["era"] == "c") & (events["module"] == 2) & (abs(events["eta"]) > 1.1)
    ratios = (second["y"] / first["y"])[lacking]
    assert 1.05 < ratios.mean() < 1.28  # the correction itself is a factor of 1.28


def test_samples_without_a_common_value_are_varied_everywhere():
    rng = np.random.default_rng(0)
    x = rng.random(500) + rng.choice([0, 6], 500)
    sim, data = ({"x": x + 3 * side, "y": rng.normal(side, 1, 500)} for side in (0, 1))
    with pytest.warns(UserWarning, match="has no events"):
        qmap = pyqmap.fit(sim, data, x="x", y="y")
    first, second = varied(qmap, sim)
    assert 0.2 < (second["y"] - first["y"]).mean() < 2


def test_torch_gives_its_results():
    torch = pytest.importorskip("torch")
    qmap = fitted("energy")
    events = with_targets("energy", controls_in(100, 2, pt=(5, 200), rho=(-1, 4)), 0, 2)
    events["w"][:10] *= 30
    for own in qmap.variations["extrapolation"], qmap.scaled(2), qmap.scaled(0):
        with pytest.warns(UserWarning, match="made of trees"):
            found = own.to_torch()(torch.tensor(np.column_stack(list(events.values()))))
        assert_allclose(found.T, list(own.map_events(events).values()), rtol=1e-9)
    assert_array_equal(found.T, [events["y"], events["w"]])
