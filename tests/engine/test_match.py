import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pyqmap


@given(seed=st.integers(0, 999), n_levels=st.integers(1, 40), size=st.integers(0, 40))
@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
def test_it_follows_the_rule_through_ties_and_crossings(interpolation, seed, n_levels, size):
    rng = np.random.default_rng(seed)
    y = rng.normal(0, 2, size).round(1)
    s, d = (np.linspace(-2, 2, n_levels) + rng.normal(0, 0.3, (2, size, n_levels))).round(1)
    rule = getattr(reference, interpolation)
    expected = list(map(rule, y, reference.uncrossed(s), reference.uncrossed(d)))
    for backend in pyqmap.backends():
        found = pyqmap.match(y, s, d, interpolation=interpolation, backend=backend)
        assert_array_equal(found, expected)


def test_values_worked_by_hand(backend):
    y, s, d = [0, 1, 1.5, 2, 3, 4, 6], [[1, 2, 4]] * 7, [[10, 20, 21]] * 7
    assert_array_equal(pyqmap.match(y, s, d, backend=backend), [9, 10, 15, 20, 20.5, 21, 23])
    nearest = pyqmap.match(y, s, d, interpolation="nearest", backend=backend)
    assert_array_equal(nearest, [10, 10, 10, 20, 20, 21, 21])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_non_finite_entry_spoils_its_own_row(bad, backend):
    y, (s, d) = np.full(20, 0.5, np.float32), np.tile(np.arange(9.0), (2, 20, 1))
    y[1], s[9, 8], d[19, 8] = bad, bad, bad
    found = pyqmap.match(y, np.asfortranarray(s), d.astype(">f4"), backend=backend)
    expected = np.where(np.isin(range(20), [1, 9, 19]), np.nan, 0.5).astype(np.float32)
    assert_array_equal(found, expected, strict=True)


def test_shapes_are_checked():
    with pytest.raises(ValueError, match=r"q_sim has shape \(3,\); use \(1, N\)"):
        pyqmap.match([1], [1, 2, 3], [1, 2, 3])
    with pytest.raises(ValueError, match=r"q_data has shape \(1, 2\)"):
        pyqmap.match([1], [[1, 2, 3]], [[1, 2]])
