"""Quantiles and shares of the events in each bin, for profiles."""

import math

import numpy as np
from numpy.typing import NDArray

from pyqmap._validation.samples.noise import mean_variance
from pyqmap._validation.samples.table import Integers
from pyqmap._weighted import Numbers, Weighted, weighted_quantiles

BAND = (0.16, 0.5, 0.84)  # the levels of the quantiles that profiles follow


def split_by_bin(column: Weighted, bins: Integers, n_bins: int) -> list[Weighted]:
    """The rows of each of the first `n_bins` bins."""
    order = np.argsort(bins, kind="stable")
    ends = np.cumsum(np.bincount(bins, minlength=n_bins))
    return [column.select(rows) for rows in np.split(order, ends)[:n_bins]]


def median(column: Weighted) -> float:
    return float(weighted_quantiles(*column, 0.5))


def band_and_error(column: Weighted) -> Numbers:
    """`(2, 3)`: the quantiles at BAND, and how far one standard error in the level moves them."""
    if not column.weights.sum() > 0:
        return np.full((2, len(BAND)), np.nan)
    middle = weighted_quantiles(*column, BAND)
    deviations = (column.values <= middle[:, None]) - np.array(BAND)[:, None]
    spread = np.sqrt([mean_variance(own, column.weights) for own in deviations])
    low, high = weighted_quantiles(*column, np.clip([BAND - spread, BAND + spread], 0, 1))
    return np.array([middle, (high - low) / 2])


def share_and_error(flags: NDArray[np.bool_], weights: Numbers) -> tuple[float, float]:
    """The share of the weight that is flagged, and its error. NaN unless the total is positive."""
    total = weights.sum()
    if not total > 0:
        return math.nan, math.nan
    share = weights[flags].sum() / total
    return float(share), math.sqrt(mean_variance(flags - share, weights))
