"""Weights, copies and bins, each against a known answer."""

import numpy as np
import pytest
from fit_steps import groups_of
from hypothesis import given
from hypothesis import strategies as st

from pyqmap._training.rows.bins import bin_codes, bin_thresholds, without_twins
from pyqmap._training.rows.copies import merged
from pyqmap._training.rows.sample import Table
from pyqmap._training.rows.weights import Balance
from pyqmap._weighted import centre_and_width, effective_rows, weighted_quantiles


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 5)), min_size=1), st.floats(0.01, 1))
def test_whole_weights_give_the_quantiles_of_repeated_values(pairs, alpha):
    values, counts = np.array(pairs).T
    expected = np.quantile(np.repeat(values, counts), alpha, method="inverted_cdf")
    assert weighted_quantiles(values * 1.0, counts * 1.0, alpha) == expected


def test_a_negative_weight_cancels_its_row():
    values, weights = np.array([1.0, 2, 3, 9, 9]), np.array([1.0, 1, 1, -1, 1])
    assert weighted_quantiles(values, weights, [0.2, 0.5]).tolist() == [1, 2]
    assert effective_rows(weights) == pytest.approx(9 / 5)


def test_a_normal_sample_has_its_mean_and_deviation_despite_outliers():
    values = np.r_[np.random.default_rng(0).normal(5, 2, 20_000), np.full(20, 1e30)]
    assert centre_and_width(values, np.ones(20_020)) == pytest.approx((5, 2), abs=0.05)


def table_of(weights, **columns):
    return Table(columns, weights, np.arange(len(weights), dtype=np.uint64))


def test_balancing_divides_out_a_control_and_keeps_the_rest():
    rng = np.random.default_rng(0)
    pt, own = 25 * 40 ** rng.random(50_000), rng.choice([1.0, 3.0], 50_000)
    table = table_of(pt**-4 * own, pt=pt)
    weights = Balance.of(table, ["pt"]).applied(table).weights
    assert effective_rows(weights) == pytest.approx(effective_rows(own), rel=0.02)
    assert weights[own == 3].mean() / weights[own == 1].mean() == pytest.approx(3, rel=0.01)


def test_copies_merge_and_rows_that_are_equal_by_chance_do_not():
    inputs = np.r_[0:12, 0, 0, 20, 20, 21.0]
    values = np.r_[np.arange(12) ** 2, 0, 0, 50, 50, 50.0]  # 50 is a point mass
    table = merged(table_of(np.ones(17), x=inputs, y=values), ["x"])
    assert table.columns["y"].tolist() == [*np.arange(12) ** 2, 50, 50, 50]
    assert table.weights.tolist() == [3] + [1] * 14


def test_near_copies_share_a_group_and_other_rows_rarely_do():
    rng = np.random.default_rng(0)
    features = rng.random((5_000, 3))
    near = features + rng.normal(0, 1e-5, features.shape)
    first, second = groups_of(np.vstack([features, near])).reshape(2, -1)
    assert np.mean(first == second) > 0.99
    assert np.mean(first == np.roll(second, 1)) < 0.01


def test_few_values_get_a_bin_each():
    values = np.array([3.0, 1, 1, -999, 3])
    thresholds = bin_thresholds(values, np.ones(5), 10)
    assert thresholds.tolist() == [-499, 2]
    assert bin_codes(values[:, None], [thresholds]).tolist() == [[2, 1, 1, 0, 2]]


def test_even_values_get_even_bins():
    thresholds = bin_thresholds(np.linspace(0, 1, 10_000), np.ones(10_000), 4)
    assert thresholds == pytest.approx([0.25, 0.5, 0.75], abs=1e-3)


def test_twins_become_one_and_a_fine_grid_is_left_alone():
    grid, times = 45.05 + 0.1 * np.arange(40), 1.7e9 + np.arange(1_000.0)
    first, second = without_twins(np.r_[grid, grid.astype(np.float32)]).reshape(2, -1)
    assert np.array_equal(first, second)
    assert first == pytest.approx(grid, rel=1e-7)
    assert np.array_equal(without_twins(times), times)


def test_a_continuous_column_has_no_twins():
    values = np.random.default_rng(0).uniform(1, 2, 100_000)
    assert len(np.unique(values.astype(np.float32))) < len(values)
    assert np.array_equal(without_twins(values), values)
