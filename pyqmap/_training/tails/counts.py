"""The distribution of some number over a sample's rows: a fine histogram."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._training.fitted import Fitted, Marks
from pyqmap._training.learner import Sources
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.rows.source import over_all_rows
from pyqmap._training.running.run import Run
from pyqmap._weighted import Weighted

Measure = Callable[[int, StageRows, Marks], Weighted]  # takes a side, and some of its rows

# Cells are even in `asinh(value / _LINEAR)`: 0.2% wide, up to a size of 3e9.
_CELLS, _LINEAR, _CELLS_PER_UNIT = 2**15, 0.01, 600.0


class ValueCounts(NamedTuple):
    """The cells of a fine histogram that hold any rows: their centres, and the sums in each."""

    values: Floats
    weights: Floats
    squares: Floats  # of the weights
    rows: Floats

    def select(self, which: NDArray[np.bool_]) -> "ValueCounts":
        return ValueCounts(*(column[which] for column in self))

    @property
    def effective_rows(self) -> float:
        total = float(self.weights.sum())
        return total**2 / float(self.squares.sum()) if total > 0 else 0.0


def counted(
    measures: Sequence[Measure], sources: Sources, copies: Sequence[float], fitted: Fitted, run: Run
) -> list[list[ValueCounts]]:
    """`[measure][sample]`: the histogram of each measure over all rows, from one pass.

    `copies` says how many rows of each sample count as one event.
    """

    def histograms(side: int, sample: StageRows) -> list[Floats]:
        marked = fitted(side, sample)
        return [_histogram(measure(side, *marked)) for measure in measures]

    by_sample = over_all_rows(sources, histograms, run)
    return [list(map(_counts, own, copies)) for own in zip(*by_sample, strict=True)]


def _histogram(sample: Weighted) -> Floats:
    with np.errstate(over="ignore"):
        places = np.arcsinh(sample.values / _LINEAR) * _CELLS_PER_UNIT + _CELLS // 2
    cells = places.clip(0, _CELLS - 1).astype(np.intp)
    summed = sample.weights, np.square(sample.weights), None
    return np.array([np.bincount(cells, own, _CELLS) for own in summed], np.float64)


def _counts(histogram: Floats, copies: float) -> ValueCounts:
    values = _LINEAR * np.sinh((np.arange(_CELLS) + 0.5 - _CELLS // 2) / _CELLS_PER_UNIT)
    values[-1] = np.inf
    weights, squares, rows = histogram
    return ValueCounts(values, weights, squares * copies, rows).select(rows > 0)
