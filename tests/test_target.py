"""The forms that a target's bounds may take."""

import numpy as np
import pytest

from pyqmap import Target


@pytest.mark.parametrize("bounds", [(0, None), [0, np.inf], np.array([0, np.inf])])
def test_bounds_become_a_pair_of_floats(bounds):
    assert Target("y", bounds=bounds).bounds == (0.0, None)


@pytest.mark.parametrize("bounds", [0, (0,), np.array(0), np.arange(3), "01"])
def test_anything_but_a_pair_is_refused(bounds):
    with pytest.raises(TypeError, match=r"bounds of 'y' is .*use \(low, high\)"):
        Target("y", bounds=bounds)
