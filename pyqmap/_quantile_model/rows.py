"""Usable rows from tables that come one after another."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyqmap._tables import Table, training_columns
from pyqmap._training.learner import Floats, Sample
from pyqmap._training.rows import usable_rows
from pyqmap._usable import Columns, RowFilter


class Simulator:
    """The user's sampler, as a learner wants it."""

    def __init__(
        self,
        sampler: Callable[[int, np.random.Generator], Table],
        names: Sequence[str],
        weight: Any,
    ) -> None:
        if not isinstance(weight, str | None):
            raise TypeError(
                "weight is an array, but table is a sampler; name a column that it gives"
            )
        self._sampler, self._names, self._weight = sampler, names, weight
        self._name = "the sampler's table"
        self._typical_weight: float | None = None
        self.row_filter = RowFilter(self._name)

    def __call__(self, size: int, rng: np.random.Generator) -> Sample:
        table = self._sampler(size, rng)
        columns, weights = training_columns(
            table, self._names, self._weight, table_name=self._name, weight_name="weight"
        )
        if weights is None:
            weights = np.ones(len(columns[self._names[0]]))
        good = self.row_filter.usable(columns, weights)
        if not good.any():
            raise ValueError(f"the sampler gave no finite row when asked for {size}; check it")
        columns, weights = {name: values[good] for name, values in columns.items()}, weights[good]
        if self._typical_weight is None:  # the first draw is large, and is checked like a table
            usable_rows({self._name: (columns, weights)}, (), stacklevel=1)
            self._typical_weight = float(np.abs(weights).mean())
        return sample_of(columns, self._names, weights / self._typical_weight)


def sample_of(columns: Columns, names: Sequence[str], weights: Floats) -> Sample:
    """The last of `names` is the target."""
    stacked = np.array([columns[name] for name in names], np.float64)
    return Sample(stacked[:-1].T, stacked[-1], weights)
