"""How much a shift depends on an input."""

import numpy as np
import pytest
from closure_cases import built_map, samples, stairs
from impact_cases import impact_metrics

from pyqmap._validation.effects.sums import Moments


def test_the_dependence_is_that_of_the_true_mean_shift():
    """The shift is 0.2 y + 0.4, where y is stairs(x) and a unit of noise."""
    events = samples(20_000, "same")[0]
    found = impact_metrics(built_map(), events)["columns"]["y"]["dependence"]
    assert found["x"] == pytest.approx(0.2 * stairs(events["x"]).std(), rel=0.03)
    assert found["y"] == pytest.approx(0.2 * events["y"].std(), rel=0.02)
    assert found["z"] == 0


def test_a_constant_shift_follows_no_input():
    events = samples(2000, "same")[0]
    found = impact_metrics(built_map(slope=1, width=1), events)["columns"]["y"]
    assert found["mean_after"] - found["mean_before"] == pytest.approx(0.4)
    assert max(found["dependence"].values()) < 1e-7


@pytest.mark.parametrize("n_bins", [10, 1000])
def test_noise_is_taken_out_of_the_spread_however_few_rows_a_bin_has(n_bins):
    rng, of_noise, ratios = np.random.default_rng(0), [], []
    for _ in range(40):
        bins, weights = rng.integers(n_bins, size=5000), rng.normal(1, 0.6, 5000)
        noise, truth = rng.normal(3, 1, 5000), rng.normal(0, 0.7, n_bins)[bins]
        of_noise.append(Moments.of(noise, weights, bins, n_bins).spread_of_means())
        ratios.append(
            Moments.of(noise + truth, weights, bins, n_bins).spread_of_means() / truth.std()
        )
    assert np.count_nonzero(of_noise) <= 1
    assert np.mean(ratios) == pytest.approx(1, abs=0.02)


def test_the_error_of_a_share_is_binomial():
    [error] = Moments.of(np.arange(400) < 100, np.full(400, 0.5)).errors
    assert error == pytest.approx(np.sqrt(0.25 * 0.75 / 400))
