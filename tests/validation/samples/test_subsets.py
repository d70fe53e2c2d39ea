"""Choices of rows."""

import numpy as np
import pytest

from pyqmap._validation.samples.subsets import spaced_rows


def test_thinning_takes_distinct_rows_from_everywhere():
    rows = spaced_rows(1000, 700)
    assert len(set(rows)) == 700
    assert rows.mean() == pytest.approx(500, abs=2)
    assert np.mean(spaced_rows(2000, 1000) % 2) == pytest.approx(0.5, abs=0.05)
