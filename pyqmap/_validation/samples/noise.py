"""The statistical noise of weighted events. Every error in a report comes from this one formula.

The mean of a quantity `f` over events with weights `w` has the variance

    Σ w² (f - mean)² / (Σ w)²

Each event adds its squared weight at the place where it lies, whatever its sign. So where sideband
weights cancel a background, the noise is that of all the events there, and not that of the few that
remain. One effective size for a whole sample cannot say this.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._weighted import Numbers


def mean_variance(deviations: NDArray[Any], weights: Numbers) -> float:
    """The variance of a weighted mean, from each event's `f - mean`."""
    return float(np.square(weights * deviations).sum() / weights.sum() ** 2)


def share_variance(share: Any, inside: Any, outside: Any) -> Any:
    """The same where `f` is 1 in a region and 0 elsewhere, so that its mean is the region's share.

    `inside` and `outside` are the sums of `w² / (Σ w)²` over the region and over the rest. For `n`
    equal weights this gives `share * (1 - share) / n`. The arguments are numbers or arrays.
    """
    return (1 - share) ** 2 * inside + share**2 * outside
