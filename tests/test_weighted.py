"""Weighted quantiles and effective rows, each against a known answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyqmap._weighted import centre_and_width, counting, effective_rows, weighted_quantiles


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


def test_weights_add_up_to_the_effective_rows():
    assert counting(np.array([10.0, 30.0])) == pytest.approx([0.4, 1.2])
