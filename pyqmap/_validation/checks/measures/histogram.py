"""A column's histogram in each sample, on one axis."""

from collections.abc import Sequence

from pyqmap._validation.checks.measures.axis import axis_for
from pyqmap._validation.samples.bins import BinWeights, bin_weights
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Numbers, Weighted, effective_rows


class Histogram:
    def __init__(self, columns: BeforeAfterData[Weighted], atoms: Sequence[float] = ()) -> None:
        events = min(effective_rows(column.weights) for column in columns)
        self.axis = axis_for([column.values for column in columns], events, atoms)
        self.contents = columns.map(self._fill)
        self.replicas: list[Numbers] = []  # the bins' shares after each replica's correction

    def add_replica(self, column: Weighted) -> None:
        self.replicas.append(self._fill(column).shares()[0])

    def _fill(self, column: Weighted) -> BinWeights:
        return bin_weights(self.axis.bins(column.values), column.weights, self.axis.size)
