"""Cut each input into bins once, for every model of a stage.

Models are fitted to bin numbers, so they cannot depend on units, and all of a stage's thresholds
on an input come from one short list, which is what the fast kernel needs.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Forest, Missing
from pyqmap._training import constants
from pyqmap._training.rows.cells import bins_of
from pyqmap._training.rows.sample import Floats
from pyqmap._weighted import in_order

Codes = NDArray[np.uint16]


def bin_thresholds(values: Floats, weights: Floats, max_bins: int) -> Floats:
    """The thresholds of up to `max_bins` bins, each midway between two neighbouring values.

    They are evenly spaced in a mixture of rank and distance. So most bins hold about equal weights,
    and a sparse tail still gets several.
    """
    ordered, sizes = in_order(values, np.abs(weights))
    is_last = np.append(ordered[1:] != ordered[:-1], True)
    distinct: Floats = ordered[is_last]
    below = np.arange(len(distinct) - 1)
    if len(distinct) > max_bins:
        ranks = np.cumsum(sizes)[is_last]
        # The widest few gaps count as ordinary, so a sentinel or an outlier gets one threshold.
        gaps = np.diff(distinct)
        widest = min(constants.WIDE_GAPS, int(constants.WIDE_GAP_SHARE * len(gaps)) + 1)
        distances = np.cumsum(np.minimum(gaps, np.partition(gaps, -widest - 1)[-widest - 1]))
        even = constants.BIN_EVEN_SHARE
        marks = (1 - even) * ranks[:-1] / ranks[-1] + even * distances / distances[-1]
        places = np.searchsorted(marks, np.arange(1, max_bins) / max_bins)
        below = np.unique(np.minimum(places, below[-1]))
    return midpoints(distinct[below], distinct[below + 1])


def midpoints(low: Floats, high: Floats) -> Floats:
    """Thresholds that `low` does not exceed and `high` does."""
    middle = low + (high - low) / 2
    return np.where(middle < high, middle, low)


def bin_codes(features: Floats, thresholds: Sequence[Floats]) -> Codes:
    """`[input, row]`: a value is in bin `b` if it is above exactly `b` of its thresholds."""
    codes = np.empty(features.T.shape, np.uint16)
    for row, cuts, column in zip(codes, thresholds, features.T, strict=True):
        row[:] = bins_of(cuts, column)
    return codes


def in_raw_units(forest: Forest, thresholds: Sequence[Floats]) -> Forest:
    """Turn a forest that splits on bin numbers into one that splits on the inputs' values."""
    first = np.cumsum([0, *map(len, thresholds)])
    flat = np.concatenate([np.empty(0), *thresholds])
    threshold = flat[first[forest.feature] + forest.threshold.astype(np.int64)]
    missing = np.full_like(forest.missing, Missing.AS_ZERO)
    return replace(forest, threshold=threshold, missing=missing)


def is_continuous(values: NDArray[np.generic]) -> bool:
    """Whether a column takes so many values that rows rarely share one by chance."""
    enough = min(constants.CONTINUOUS_VALUES, constants.DISTINCT_SHARE * len(values))
    first = values[: 2 * constants.CONTINUOUS_VALUES]  # which mostly settle it
    return len(np.unique(first)) > enough or len(np.unique(values)) > enough


def without_twins(values: Floats) -> Floats:
    """The values, with one number for each point of a grid that came as float32 and as float64.

    Twins are equal as float32, and far closer to each other than to any other value. Two values
    of a continuous column can be so by chance, but then neither repeats or is a float32 number.
    """
    with np.errstate(over="ignore"):
        if (values.astype(np.float32) == values).all():
            return values
        distinct, rows = np.unique(values, return_counts=True)
        singles = distinct.astype(np.float32)
    first = np.flatnonzero(np.append(True, singles[1:] != singles[:-1]))
    sizes = np.diff(first, append=len(distinct))
    lows, highs = distinct[first], distinct[first + sizes - 1]
    gaps = lows[1:] - highs[:-1]
    nearest = np.minimum(np.append(np.inf, gaps), np.append(gaps, np.inf))
    are_twins = (constants.TWIN_GAP * (highs - lows) < nearest) & (len(gaps) > 0) & (sizes > 1)
    are_twins &= np.logical_or.reduceat((rows > 1) | (singles == distinct), first)
    if not are_twins.any():
        return values
    kept = np.where(np.repeat(are_twins, sizes), np.repeat(lows, sizes), distinct)
    return kept[np.searchsorted(distinct, values)]
