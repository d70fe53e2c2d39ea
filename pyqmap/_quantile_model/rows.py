"""Usable rows from tables that come one after another."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyqmap._tables import Table, training_columns
from pyqmap._training.learner import Floats, Sample
from pyqmap._training.rows import Columns, usable_rows


class Losses:
    """Drops rows with a non-finite value, and counts them for one warning."""

    def __init__(self, table_name: str) -> None:
        self._table_name = table_name
        self._seen = self._dropped = 0
        self._by_column = Counter[str]()

    def finite_rows(self, columns: Columns) -> Columns:
        finite = {name: np.isfinite(values) for name, values in columns.items()}
        good = np.logical_and.reduce(list(finite.values()))
        self._seen += len(good)
        if good.all():
            return columns
        self._dropped += int((~good).sum())
        self._by_column += Counter({name: int((~ok).sum()) for name, ok in finite.items()})
        return {name: values[good] for name, values in columns.items()}

    def warn(self) -> None:
        if self._dropped:
            counts = ", ".join(f"{count} in {name!r}" for name, count in self._by_column.items())
            warnings.warn(
                f"dropped for a non-finite value: {self._dropped} of {self._seen} rows of "
                f"{self._table_name} ({counts})",
                stacklevel=3,
            )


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
        self.losses = Losses(self._name)

    def __call__(self, size: int, rng: np.random.Generator) -> Sample:
        names = [*self._names, *([] if self._weight is None else [self._weight])]
        table = self._sampler(size, rng)
        given, _ = training_columns(table, names, None, table_name=self._name, weight_name="")
        columns = self.losses.finite_rows(given)
        kept = len(columns[names[0]])
        if not kept:
            raise ValueError(f"the sampler gave no finite row when asked for {size}; check it")
        weights = (
            np.ones(kept) if self._weight is None else columns[self._weight].astype(np.float64)
        )
        if self._typical_weight is None:  # the first draw is large, and is checked like a table
            usable_rows({self._name: (columns, weights)})
            self._typical_weight = float(np.abs(weights).mean())
        return sample_of(columns, self._names, weights / self._typical_weight)


def sample_of(columns: Columns, names: Sequence[str], weights: Floats) -> Sample:
    """The last of `names` is the target."""
    stacked = np.array([columns[name] for name in names], np.float64)
    return Sample(stacked[:-1].T, stacked[-1], weights)
