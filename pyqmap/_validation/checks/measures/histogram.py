"""A column's histogram in each sample, on one axis."""

from collections.abc import Sequence

import numpy as np

from pyqmap._validation.checks.measures.axis import HistogramAxis, axis_for
from pyqmap._validation.checks.measures.labels import shortened
from pyqmap._validation.samples.bins import BinWeights, bin_weights, places_among
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Numbers, Weighted, effective_rows

_MOST_LABELS = 24  # on an axis


class Histogram:
    def __init__(
        self,
        columns: BeforeAfterData[Weighted],
        atoms: Sequence[float] = (),
        axis: HistogramAxis | None = None,
    ) -> None:
        events = min(effective_rows(column.weights) for column in columns)
        self.axis = axis or axis_for([column.values for column in columns], events, atoms)
        self.contents = columns.map(self._fill)
        self.replicas: list[Numbers] = []  # the bins' shares after each replica's correction

    def add_replica(self, column: Weighted) -> None:
        self.replicas.append(self._fill(column).shares()[0])

    def _fill(self, column: Weighted) -> BinWeights:
        return bin_weights(self.axis.bins(column.values), column.weights, self.axis.size)


def category_histogram(codes: BeforeAfterData[Weighted], labels: Sequence[str]) -> Histogram:
    """With a bin for each of the commonest labels. The others are in the overflow."""
    rows = np.bincount(np.concatenate([own.values for own in codes]).astype(np.intp))
    shown = np.sort(np.argsort(-rows, kind="stable")[: min(np.count_nonzero(rows), _MOST_LABELS)])
    places = codes.map(lambda own: own._replace(values=places_among(shown, own.values) + 0.5))
    ticks = tuple(shortened(labels[code]) for code in shown)
    return Histogram(places, axis=HistogramAxis(np.arange(len(shown) + 1.0), (), False, ticks))
