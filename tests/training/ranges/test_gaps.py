"""Wide gaps among sorted values."""

import numpy as np
import pytest

from pyqmap._training.ranges.gaps import wide_gaps


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", [3000, 100_000])
@pytest.mark.parametrize("digits", [2, 15])
def test_cracks_a_sentinel_and_a_wild_value_are_set_apart(seed, size, digits):
    eta = np.random.default_rng(seed).uniform(-2.5, 2.5, 10 * size if digits == 2 else size)
    eta = eta[(abs(eta) < 1.44) | (abs(eta) > 1.57)].round(digits)
    found = wide_gaps(np.sort(np.r_[eta, np.full(size // 10, -999), 1e9]))
    expected = [[-999, -2.5], [-1.57, -1.44], [1.44, 1.57], [2.5, 1e9]]
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", [1, 2, 10, 300, 30_000])
def test_chance_and_rounding_make_none(seed, size):
    even = np.sort(np.random.default_rng(seed).uniform(20, 80, size))
    for values in even, even.round(), even.astype(np.float16).astype(float), np.repeat(even, 5):
        assert wide_gaps(values).shape == (0, 2)
