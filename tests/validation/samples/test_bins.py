"""Bins of equal weight."""

import numpy as np
from closure_cases import (
    unweighted,
)

from pyqmap._validation.samples.bins import bins_of, equal_weight_ends


def test_common_value_gets_a_slice_of_its_own():
    values = np.r_[np.full(300, -999.0), np.linspace(0, 1, 700)]
    bins = bins_of(values, equal_weight_ends(unweighted(values), 5))
    assert (bins == 0).tolist() == (values == -999).tolist()
