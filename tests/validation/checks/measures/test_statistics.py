"""The statistics, against textbook formulas and SciPy."""

import numpy as np
import pytest
from closure_cases import (
    unweighted,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pyqmap._validation.checks.measures import statistics
from pyqmap._weighted import Weighted, weighted_quantiles


@given(*[st.lists(st.integers(-5, 5), min_size=1, max_size=30)] * 2)
def test_distance_and_auc_are_the_textbook_ones_with_ties(first, second):
    a, b = np.array(first), np.array(second)
    gap = max(abs(np.mean(a <= t) - np.mean(b <= t)) for t in range(-5, 6))
    assert statistics.ks_distance(unweighted(a), unweighted(b)).value == pytest.approx(gap)
    wins = np.mean(np.sign(b[:, None] - a) + 1) / 2
    assert statistics.auc(unweighted(a), unweighted(b)) == pytest.approx(wins)


def test_distance_of_long_samples_is_scipys():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=300_000), rng.normal(0.01, size=200_000)
    found = statistics.ks_distance(unweighted(a), unweighted(b))
    assert found.value == pytest.approx(stats.ks_2samp(a, b).statistic)
    assert found.noise() == pytest.approx(1.358 * np.sqrt(1 / len(a) + 1 / len(b)), rel=1e-3)


def test_negative_weight_removes_an_event():
    signed = Weighted(np.array([1.0, 2, 3, 4, 9, 9]), np.array([1.0, 1, 1, 1, 1, -1]))
    assert statistics.ks_distance(signed, unweighted([1, 2, 3, 4])).value == 0
    assert statistics.auc(signed, unweighted([5])) == 1
    assert weighted_quantiles(*signed, [0.2, 0.6]).tolist() == [1, 3]


@pytest.mark.parametrize("kind", ["equal", "signed", "heavy tail"])
def test_noise_is_exceeded_about_one_time_in_twenty(kind):
    rng = np.random.default_rng(0)

    def sample():
        values = rng.random(2000)
        if kind == "heavy tail":  # the top tenth is sampled twenty times too rarely
            values = np.where(rng.random(2000) < 0.9 / 0.905, 0.9 * values, 0.9 + 0.1 * values)
            return Weighted(values, np.where(values > 0.9, 20.0, 1))
        return Weighted(values, np.where(rng.random(2000) < 0.3 * (kind == "signed"), -1.0, 1))

    found = [statistics.ks_distance(sample(), sample()) for _ in range(400)]
    assert 0 < np.mean([d.value > d.noise() for d in found]) < 0.08


def test_rank_correlations_are_spearmans():
    rng = np.random.default_rng(0)
    a = rng.normal(size=500)
    columns = [a, np.rint(a + rng.normal(size=500)), np.exp(9 * rng.normal(size=500) - a)]
    found = statistics.rank_correlations([*columns, np.ones(500)], np.ones(500))[0]
    np.testing.assert_allclose(found[:3, :3], stats.spearmanr(np.transpose(columns)).statistic)
    assert not found[3].any()
