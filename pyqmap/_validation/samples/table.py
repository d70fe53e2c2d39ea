"""The form in which samples are held."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyqmap._weighted import Numbers, Weighted

Integers = NDArray[np.integer[Any]]

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class WeightedTable:
    """Flat columns and a weight for each row. A row is an event, or an object of a jagged table."""

    columns: Mapping[str, Numbers]
    weights: Numbers

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, name: str) -> Weighted:
        return Weighted(self.columns[name], self.weights)

    def select(self, rows: NDArray[Any] | slice) -> Self:
        columns = {name: values[rows] for name, values in self.columns.items()}
        return type(self)(columns, self.weights[rows])

    def times(self, factors: Numbers) -> Self:
        """The same columns, with each weight multiplied by its factor."""
        return replace(self, weights=self.weights * factors)


class BeforeAfterData(NamedTuple, Generic[T]):
    """One thing for each of the simulation, the corrected simulation and the data."""

    before: T
    after: T
    data: T

    def map(self, function: Callable[[T], U]) -> "BeforeAfterData[U]":
        return BeforeAfterData(function(self.before), function(self.after), function(self.data))


def with_weights(
    samples: BeforeAfterData[WeightedTable], sim_weights: Numbers, data_weights: Numbers
) -> BeforeAfterData[WeightedTable]:
    """The same columns with other weights. The simulation's serve before and after alike."""
    return BeforeAfterData(
        WeightedTable(samples.before.columns, sim_weights),
        WeightedTable(samples.after.columns, sim_weights),
        WeightedTable(samples.data.columns, data_weights),
    )
