"""The choice of a histogram's bins."""

import numpy as np
import pytest

from pyqmap._validation.checks.measures.axis import axis_for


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
