"""The distribution of some number over a sample's rows: exact, or a fine histogram of many rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._training.learner import Floats, Marks, Quantiles, Sample, over_all_rows
from pyqmap._weighted import Weighted

Measure = Callable[
    [int, Sample, Marks], Weighted
]  # takes the sample's number, and some of its rows

# Cells are even in `asinh(value / _LINEAR)`: 0.2% wide, up to a size of 3e9.
_CELLS, _LINEAR, _CELLS_PER_UNIT = 2**15, 0.01, 600.0


class Counts(NamedTuple):
    values: Floats
    weights: Floats
    squares: Floats  # of the weights
    rows: Floats

    def select(self, which: NDArray[np.bool_]) -> "Counts":
        return Counts(*(column[which] for column in self))

    @property
    def effective_rows(self) -> float:
        total = float(self.weights.sum())
        return total**2 / float(self.squares.sum()) if total > 0 else 0.0


def counted(
    measures: Sequence[Measure], samples: Sequence[Sample], quantiles: Quantiles
) -> list[list[Counts]]:
    """`[measure][sample]`."""
    if (marker := quantiles.marker) is None:
        rows = list(enumerate(zip(samples, quantiles.marks, strict=True)))
        found = [[measure(index, *own) for index, own in rows] for measure in measures]
        return [list(map(_exact, own)) for own in found]

    def histograms(index: int, sample: Sample) -> list[Floats]:
        marks = marker(index, sample)
        return [_histogram(measure(index, sample, marks)) for measure in measures]

    by_sample = over_all_rows(samples, histograms)
    return [list(map(_counts, own)) for own in zip(*by_sample, strict=True)]


def _exact(sample: Weighted) -> Counts:
    values, weights = (own.astype(np.float64, copy=False) for own in sample)
    return Counts(values, weights, np.square(weights), np.ones(len(weights)))


def _histogram(sample: Weighted) -> Floats:
    with np.errstate(over="ignore"):
        places = np.arcsinh(sample.values / _LINEAR) * _CELLS_PER_UNIT + _CELLS // 2
    cells = places.clip(0, _CELLS - 1).astype(np.intp)
    summed = sample.weights, np.square(sample.weights), None
    return np.array([np.bincount(cells, own, _CELLS) for own in summed], np.float64)


def _counts(histogram: Floats) -> Counts:
    values = _LINEAR * np.sinh((np.arange(_CELLS) + 0.5 - _CELLS // 2) / _CELLS_PER_UNIT)
    values[-1] = np.inf
    return Counts(values, *histogram).select(histogram[2] > 0)
