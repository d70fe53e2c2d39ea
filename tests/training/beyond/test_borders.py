"""Fitted maps on events beyond their training rows, against maps that are known."""

import numpy as np
import pytest
from fit_samples import PLAIN, fit, rms, sample

import pyqmap

pytestmark = pytest.mark.filterwarnings("ignore:.* unlike the map's training events")


def between(*ranges):
    def controls(rng, size, side):
        low, high = np.array(ranges)[rng.integers(len(ranges), size=size)].T
        return {"a": rng.uniform(low, high), "b": rng.uniform(-2, 2, size)}

    return controls


def fitted(value, ranges=((20, 80),), size=10_000, **options):
    return fit(*(sample(size, side, value, between(*ranges)) for side in (0, 1)), **options)


def share_left(qmap, value, *ranges):
    """The map's error on events in these ranges, as a share of no correction's."""
    events = sample(4000, 0, value, between(*ranges), seed=9)
    truth, key = value(events, events["z"], 1), np.arange(4000)
    return rms(qmap.map_events(events, key=key)["y"] - truth) / rms(events["y"] - truth)


def energy(t, z, side):
    return t["a"] * np.cosh(t["b"]) * (1 + 0.02 * side + (0.02 + 0.005 * side) * z)


VALUES = {
    "an energy": energy,
    "a resolution alone": lambda t, z, side: t["a"] * (1 + (0.02 + 0.008 * side) * z),
    "an offset": lambda t, z, side: t["a"] + 5 * t["b"] + side + (2 + 0.5 * side) * z,
    "a root": lambda t, z, side: 5 * np.sqrt(t["a"]) + 0.5 * side + (1 + 0.25 * side) * z,
    "a falling width": lambda t, z, side: 3 / t["a"] * np.exp(0.1 * side + (0.2 + 0.04 * side) * z),
    "a signed product": lambda t, z, side: t["a"] * (t["b"] * (1 + 0.03 * side) + 0.1 * z),
    "a negative target": lambda t, z, side: -t["a"] * np.exp(0.2 * side - (0.5 + 0.1 * side) * z),
    "a step": lambda t, z, side: 12 * (t["a"] > 65) + 0.5 * side + (1 + 0.3 * side) * z,
    "no trend": lambda t, z, side: t["b"] + (1 + 0.3 * side) * z,
}


@pytest.mark.parametrize("name", VALUES)
def test_a_map_helps_on_both_sides_of_its_rows(name):
    qmap = fitted(VALUES[name])
    for beyond in (10, 20), (80, 110), (140, 200):
        assert share_left(qmap, VALUES[name], beyond) < 0.5


def test_a_trend_that_bends_away_leaves_the_medians_correction():
    def saturating(t, z, side):
        return 30 * np.tanh(t["a"] / 70) + 0.5 * side + (1 + 0.25 * side) * z

    assert share_left(fitted(saturating, size=30_000), saturating, (140, 200)) < 0.6


def test_a_map_helps_in_a_gap():
    assert share_left(fitted(energy, [(20, 40), (70, 90)]), energy, (40, 70)) < 0.3


def test_a_sentinel_keeps_its_own_correction():
    def value(t, z, side):
        return np.where(t["a"] < 0, z - side, t["a"] + side + (1 + 0.3 * side) * z)

    qmap = fitted(value, [(-999, -999), (20, 50), (50, 80)])
    for ranges in (-999, -999), (5, 20), (80, 160):
        assert share_left(qmap, value, ranges) < 0.5


def test_zeros_keep_their_share_and_the_rest_its_scale():
    def isolation(t, z, side):
        return 0.03 * t["a"] * (1 + 0.2 * side) * np.maximum(z + 0.5 + 0.2 * side, 0) ** 1.5

    qmap, events = fitted(isolation), sample(20_000, 0, isolation, between((140, 200)), seed=9)
    assert np.mean(qmap.map_events(events)["y"] == 0) == pytest.approx(0.242, abs=0.02)
    assert share_left(qmap, isolation, (140, 200)) < 0.3


def test_a_count_stays_a_count():
    def count(t, z, side):
        return np.round(t["a"] + 3 * side + (3 + side) * z).astype(int)

    qmap, events = fitted(count), sample(1000, 0, count, between((100, 160)))
    assert qmap.map_events(events)["y"].dtype.kind == "i"
    assert share_left(qmap, count, (100, 160)) < 0.4


def test_a_later_target_follows_an_earlier_one_beyond_its_values():
    def photons(side, low, high, seed):
        rng = np.random.default_rng(seed)
        pt, z = rng.uniform(low, high, 10_000), rng.normal(size=10_000)
        pt *= 1 - 0.02 * side
        return {"pt": pt, "y": pt * (1 + 0.03 * side + (0.03 + 0.01 * side) * z)}

    bounds = pyqmap.Target("pt", bounds=None)
    qmap = fit(photons(0, 20, 80, 0), photons(1, 20, 80, 1), x=[], y=[bounds, "y"])
    events = photons(0, 100, 200, 2)
    moved, truth = qmap.map_events(events, key=np.arange(10_000)), photons(1, 100, 200, 2)
    ratios = [own["y"] / own["pt"] for own in (moved, truth, events)]
    assert moved["pt"] / events["pt"] == pytest.approx(0.98, abs=0.01)
    assert rms(ratios[0] - ratios[1]) < 0.3 * rms(ratios[2] - ratios[1])


def test_a_total_stays_above_its_part():
    def cones(side, low, high, seed):
        rng = np.random.default_rng(seed)
        a, (part, rest) = rng.uniform(low, high, 10_000), rng.exponential(1, (2, 10_000))
        part, rest = 0.05 * a * part * (1 + 0.2 * side), 0.03 * a * rest * (1 - 0.3 * side)
        return {"a": a, "part": part, "y": part + rest}

    qmap = fit(cones(0, 20, 80, 0), cones(1, 20, 80, 1), y=["part", "y"])
    events, truth = (cones(side, 140, 200, 2) for side in (0, 1))
    moved = qmap.map_events(events)
    assert (moved["y"] >= moved["part"]).all()
    assert rms(moved["y"] - truth["y"]) < 0.4 * rms(events["y"] - truth["y"])


@pytest.mark.parametrize("learner", ["plain", "sqr"])
def test_every_learner_helps(learner):
    if learner == "sqr":
        pytest.importorskip("torch")
    value = VALUES["an offset"]
    own = PLAIN if learner == "plain" else pyqmap.SQR(steps=300, hidden=(16, 16))
    qmap = fitted(lambda t, z, side: value(t, z, side) + 2 * side, learner=own)
    assert share_left(qmap, lambda t, z, side: value(t, z, side) + 2 * side, (100, 160)) < 0.6


def test_the_map_is_continuous_where_the_rows_end_and_finite_far_away():
    qmap = fitted(energy)
    for border in qmap._model.borders:
        at = np.array([border.at - 1e-9, border.at + 1e-9])
        events = {"a": np.full(2, 50.0), "b": np.zeros(2)} | {"ab"[border.input]: at}
        moved = qmap.map_events(events | {"y": energy(events, 1.0, 0)})["y"]
        assert moved[0] == pytest.approx(moved[1], rel=1e-6)
    far = np.array([-1e308, -1.0, 0.0, 1e6, 1e308])
    events = dict(zip("aby", np.reshape(np.meshgrid(far, far, far), (3, -1)), strict=True))
    assert np.isfinite(qmap.map_events(events)["y"]).all()


@pytest.mark.parametrize("spectrum", ["peaked", "falling", "a power law"])
def test_a_scale_holds_beyond_the_targets_own_values(spectrum):
    rng, n = np.random.default_rng(0), 50_000
    draw = {
        "peaked": lambda: rng.gamma(40, 1, n),
        "falling": lambda: rng.gamma(3, 12, n),
        "a power law": lambda: 20 * rng.gamma(20, 0.05, n) * (1 + rng.pareto(5, n)),
    }[spectrum]
    qmap, pt = fit({"y": draw()}, {"y": 0.95 * draw()}), np.geomspace(1000, 1e5, 20)
    assert qmap.map_events({"y": pt})["y"] / pt == pytest.approx(0.95, abs=0.02)


def test_a_trend_in_time_that_both_samples_share_is_kept():
    def warming(t, z, side):
        return 8 + 2 * side + 0.04 * (np.round(t["a"]) - 1995) + (2 + side) * z

    qmap = fitted(warming, [(1981, 2010)])
    past, future = (sample(5000, 0, warming, between((a, a + 29))) for a in (1981, 2071))
    change = qmap.map_events(future)["y"].mean() - qmap.map_events(past)["y"].mean()
    assert change == pytest.approx(3.6, abs=0.5)
