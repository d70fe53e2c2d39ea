"""The loops of a pass give NumPy's bits, with the extension and without it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pyqmap._training.rows import cells


@pytest.fixture(autouse=True, params=["as installed", "NumPy"])
def loops(request, monkeypatch):
    if request.param == "NumPy":
        monkeypatch.setattr(cells, "has_extension", lambda: False)


@pytest.mark.parametrize("rows", [0, 5000])
@pytest.mark.parametrize("lengths", [[1], [1000], [2, 256], [256, 256], [2, 300, 300]])
def test_sums_and_lookups(lengths, rows):
    rng = np.random.default_rng(0)
    axes = [rng.integers(n, size=rows).astype(np.min_scalar_type(n - 1)) for n in lengths]
    by_row, expected = rng.normal(size=rows), np.zeros(lengths)
    np.add.at(expected, tuple(axes), by_row)
    assert_array_equal(cells.histogram(axes, lengths, by_row), expected.ravel())
    total = by_row.copy()
    cells.add_from_table(axes, lengths, expected.ravel(), total)
    assert_array_equal(total, by_row + expected[tuple(axes)])


@pytest.mark.parametrize("count", [0, 1, 2, 7, 8, 999])
def test_bins(count):
    thresholds = np.arange(count, dtype=float)
    values = np.r_[np.nan, np.inf, -np.inf, np.arange(-1, count + 1, 0.5)][::-1]
    assert_array_equal(cells.bins_of(thresholds, values), np.searchsorted(thresholds, values))
