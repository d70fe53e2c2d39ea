"""Bins of equal weight, and the sums of weights in bins."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._model.limits import MAX_LABELS
from pyqmap._validation.samples.noise import share_variance
from pyqmap._validation.samples.subsets import spaced_rows
from pyqmap._validation.samples.table import Integers
from pyqmap._weighted import Numbers, Weighted

BINNING_ROWS = 200_000  # Bins are chosen from at most this many rows.


class BinWeights(NamedTuple):
    """For each bin, the sum of the weights and of their squares."""

    weights: Numbers
    squares: Numbers

    def shares(self) -> tuple[Numbers, Numbers]:
        """Each bin's share of the total weight, and the share's error."""
        total = self.weights.sum()
        shares, inside = self.weights / total, self.squares / total**2
        return shares, np.sqrt(share_variance(shares, inside, inside.sum() - inside))


def bin_weights(bins: Integers, weights: Numbers, n_bins: int) -> BinWeights:
    return BinWeights(
        np.bincount(bins, weights, n_bins).astype(float),
        np.bincount(bins, np.square(weights), n_bins).astype(float),
    )


def equal_weight_ends(column: Weighted, n_bins: int) -> Numbers:
    """The lower ends of about `n_bins` bins of equal weight, without the first bin's.

    A single value that holds more than half a bin's weight gets a bin of its own.
    """
    column = column.select(spaced_rows(len(column.values), BINNING_ROWS))
    column = Weighted(column.values, np.abs(column.weights)).select(column.weights != 0)
    distinct, place = np.unique(column.values, return_inverse=True)
    if len(distinct) <= n_bins:
        return distinct[1:]
    shares = np.bincount(place, column.weights) / column.weights.sum()
    below = np.concatenate([[0], np.cumsum(shares)])
    heavy = np.flatnonzero(shares > 0.5 / n_bins)
    starts, levels = np.union1d(heavy, heavy + 1), np.arange(1, n_bins) / n_bins
    # An end within half a bin of a heavy value's bin would leave a very thin bin between them.
    gaps = np.abs(levels[:, None] - below[starts]).min(axis=1, initial=1)
    levels = levels[gaps > 0.5 / n_bins]
    starts = np.union1d(starts, np.searchsorted(below[1:], levels))
    return distinct[starts[(starts > 0) & (starts < len(distinct))]]


def bins_of(values: Numbers, lower_ends: Numbers) -> NDArray[np.uint16]:
    """The bin of each value. Bin 0 is below the first of `lower_ends`."""
    return np.searchsorted(lower_ends, values, side="right").astype(np.uint16)


def discrete_values(column: Numbers) -> tuple[Numbers, Integers]:
    """The values of a column of integers or codes, and their rows. Any other column has none."""
    if _are_whole(column[:100]) and _are_whole(column):
        values, rows = np.unique(column, return_counts=True)
        if len(values) <= MAX_LABELS:
            return values, rows
    return column[:0], np.zeros(0, int)


def common_values(columns: Sequence[Numbers], fewest: int) -> Numbers:
    """Those of the `discrete_values` that have at least `fewest` rows in every column."""
    found = [values[rows >= fewest] for values, rows in map(discrete_values, columns)]
    return reduce(np.intersect1d, found)


def places_among(values: NDArray[Any], column: NDArray[Any]) -> Integers:
    """For each row, the index of its value among the sorted `values`, or else their number."""
    if not len(values):
        return np.zeros(len(column), np.intp)
    places = np.searchsorted(values, column)
    return np.where(values.take(places, mode="clip") == column, places, len(values))


def _are_whole(values: Numbers) -> bool:
    return bool((values == np.rint(values)).all())
