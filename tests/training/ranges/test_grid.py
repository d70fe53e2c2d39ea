"""Targets with a step close, and stay on their grid."""

import numpy as np
import pytest
from fit_ranges import closure, counts, fit_on_a
from fit_samples import DATA, SIM, pair, sample
from scipy import stats

import pyqmap


@pytest.mark.parametrize("kind", [int, bool])
def test_rare_counts_and_flags_close(kind):
    def value(t, z, side):
        mean = 0.03 * (1.5 + t["a"]) * (1 + side)
        return stats.poisson.ppf(stats.norm.cdf(z), mean).astype(kind)

    ours, theirs = closure(fit_on_a(*pair(10_000, value)), value)
    assert set(ours["y"]) <= {0, 1} or kind is int
    for count in range(3):
        assert np.mean(ours["y"] == count) == pytest.approx(np.mean(theirs["y"] == count), abs=0.01)


@pytest.fixture(scope="module")
def poisson_map():
    return fit_on_a(*pair(60_000, counts))


@pytest.mark.parametrize("side", [SIM, DATA])
def test_a_poisson_target_closes_and_stays_integer(poisson_map, side):
    ours, theirs = closure(poisson_map.inverse() if side else poisson_map, counts, side, 100_000)
    assert ours["y"].dtype.kind == "i"
    shares = [np.bincount(table["y"], minlength=40) / 100_000 for table in (ours, theirs)]
    assert np.abs(shares[0] - shares[1]).max() < 0.01


def test_a_poisson_round_trip_is_unbiased(poisson_map):
    events = sample(30_000, SIM, counts, seed=9)
    there = events | poisson_map.map_events(events, key=np.arange(30_000))
    back = poisson_map.inverse().map_events(there, key=np.arange(30_000))["y"]
    shares = [np.bincount(y, minlength=40) / 30_000 for y in (back, events["y"])]
    assert np.abs(shares[0] - shares[1]).max() < 2 * 0.01  # for two maps
    assert back.mean() == pytest.approx(events["y"].mean(), abs=0.02)


@pytest.mark.parametrize("trials", [1, 5])
def test_the_quantiles_of_a_few_counts_follow_their_input(trials):
    rng = np.random.default_rng(trials)
    x = rng.random(8_000)
    model = pyqmap.fit_quantiles({"x": x, "y": rng.binomial(trials, x)}, x="x", y="y")
    medians = model.predict({"x": [0.05, 0.95]}, [0.5])[:, 0]
    assert medians == pytest.approx([0, trials], abs=0.3)
