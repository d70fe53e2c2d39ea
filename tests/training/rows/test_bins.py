"""The bins of an input, and its twins in float32 and float64."""

import numpy as np
import pytest
from fit_draws import SEEDS, SIDES, few
from fit_samples import rms
from hypothesis import given
from hypothesis import strategies as st

import pyqmap
from pyqmap._training.rows.bins import bin_codes, bin_thresholds, without_twins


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


@few
@given(SEEDS, SIDES, st.sampled_from([0.1, 0.003, 7.7]), st.sampled_from([-1.05, 45.05]))
def test_a_grid_is_the_same_in_float32_and_float64(seed, side, step, origin):
    rng, grid = np.random.default_rng(seed), origin + step * np.arange(30)
    shifts = rng.normal(0, 1, 30)
    tables = [
        {"a": grid[cells], "y": rng.normal(own * shifts[cells], 1)}
        for own, cells in enumerate(rng.integers(0, 30, (2, 4_000)))
    ]
    tables[side]["a"] = tables[side]["a"].astype(np.float32)
    qmap = pyqmap.fit(*tables, x="a", y="y", threads=1)
    for dtype in np.float32, np.float64:
        result = qmap.map_events({"a": grid.astype(dtype), "y": np.zeros(30)})["y"]
        assert rms(result - shifts) < 0.2  # 0.12 from the noise of 133 rows a point
