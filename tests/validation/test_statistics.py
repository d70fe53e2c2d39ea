import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pyqmap._training.rows.fingerprint import Fingerprint, share_seen
from pyqmap._validation import statistics
from pyqmap._validation.binning import axis_for, bins_of, cuts
from pyqmap._weighted import Weighted, weighted_quantiles


def plain(values):
    return Weighted(np.asarray(values, float), np.ones(len(values)))


@given(*[st.lists(st.integers(-5, 5), min_size=1, max_size=30)] * 2)
def test_distance_and_auc_are_the_textbook_ones_with_ties(first, second):
    a, b = np.array(first), np.array(second)
    gap = max(abs(np.mean(a <= t) - np.mean(b <= t)) for t in range(-5, 6))
    assert statistics.distance(plain(a), plain(b)).value == pytest.approx(gap)
    wins = np.mean(np.sign(b[:, None] - a) + 1) / 2
    assert statistics.auc(plain(a), plain(b)) == pytest.approx(wins)


def test_distance_of_long_samples_is_scipys():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=300_000), rng.normal(0.01, size=200_000)
    found = statistics.distance(plain(a), plain(b))
    assert found.value == pytest.approx(stats.ks_2samp(a, b).statistic)
    assert found.noise() == pytest.approx(1.358 * np.sqrt(1 / len(a) + 1 / len(b)), rel=1e-3)


def test_negative_weight_removes_an_event():
    signed = Weighted(np.array([1.0, 2, 3, 4, 9, 9]), np.array([1.0, 1, 1, 1, 1, -1]))
    assert statistics.distance(signed, plain([1, 2, 3, 4])).value == 0
    assert statistics.auc(signed, plain([5])) == 1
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

    found = [statistics.distance(sample(), sample()) for _ in range(400)]
    assert 0 < np.mean([d.value > d.noise() for d in found]) < 0.08


def test_rank_correlations_are_spearmans():
    rng = np.random.default_rng(0)
    a = rng.normal(size=500)
    columns = [a, np.rint(a + rng.normal(size=500)), np.exp(9 * rng.normal(size=500) - a)]
    found = statistics.rank_correlations([*columns, np.ones(500)], np.ones(500))
    np.testing.assert_allclose(found[:3, :3], stats.spearmanr(np.transpose(columns)).statistic)
    assert not found[3].any()


def test_thinning_takes_distinct_rows_from_everywhere():
    rows = statistics.thinned(1000, 700)
    assert len(set(rows)) == 700
    assert rows.mean() == pytest.approx(500, abs=2)
    assert np.mean(statistics.thinned(2000, 1000) % 2) == pytest.approx(0.5, abs=0.05)


def test_common_value_gets_a_slice_of_its_own():
    values = np.r_[np.full(300, -999.0), np.linspace(0, 1, 700)]
    bins = bins_of(values, cuts(plain(values), 5))
    assert (bins == 0).tolist() == (values == -999).tolist()


def test_axis_leaves_outliers_and_sentinels_aside():
    values = np.random.default_rng(0).normal(50, 5, 20_000)
    values[:400], values[400:500] = -999, np.geomspace(1e3, 6e5, 100)
    axis = axis_for([values], 20_000)
    assert axis.points == (-999,)
    assert 20 < axis.edges[0] < 38
    assert 62 < axis.edges[-1] < 100
    assert np.bincount(axis.bins(values))[-2:].tolist() == [100, 400]


@pytest.mark.parametrize(("count", "step"), [(3, 1), (28, 1), (365, 1), (400, 0.1)])
def test_bins_hold_equally_many_points_of_a_grid(count, step):
    grid = (np.arange(count) * step).astype(np.float32)
    axis = axis_for([np.tile(grid, 40)], 20_000)
    counts = np.bincount(axis.bins(grid), minlength=axis.size)
    assert counts[0] == counts[-1] == 0
    assert len(set(counts[1:-2])) == 1


def test_heavy_tail_gets_a_logarithmic_axis():
    rng = np.random.default_rng(0)
    assert axis_for([rng.lognormal(0, 2, 5000)], 5000).logarithmic
    assert not axis_for([rng.exponential(1, 5000)], 5000).logarithmic


def test_fingerprint_estimates_the_overlap():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3, 200_000))
    known = Fingerprint.of(list(rows[:, :100_000])).as_json()
    assert share_seen(list(rng.permutation(rows[:, :100_000], axis=1)), known) == 1
    assert share_seen(list(rows[:, :10_000].astype(np.float32)), known) == 1
    assert share_seen(list(rows), known) == pytest.approx(0.5, abs=0.08)
    assert share_seen(list(rows[:, 100_000:]), known) == 0


def test_fingerprint_takes_no_chance_match_for_training():
    first, second = np.random.default_rng(0).poisson(5, size=(2, 2, 5000))
    assert share_seen(list(second), Fingerprint.of(list(first)).as_json()) == 0
    assert share_seen(list(first), Fingerprint.of(list(first)).as_json()) == 1
