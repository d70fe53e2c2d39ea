"""The rows of a table or of a sampler, as a fit wants them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyqmap._model import Target
from pyqmap._shards import Shards
from pyqmap._tables import shards_of, training_columns
from pyqmap._training import constants
from pyqmap._training.rows.sample import Table
from pyqmap._training.rows.tables import TrainingTable, training_tables
from pyqmap._training.running.run import Run
from pyqmap._usable import RowFilter


class Simulator:
    """Calls the user's sampler, and drops the rows that are not finite or have no weight."""

    def __init__(
        self, sampler: Callable[[int, np.random.Generator], Any], names: Sequence[str], weight: Any
    ) -> None:
        if not isinstance(weight, str | None):
            raise TypeError(
                "weight is an array, but table is a sampler; name a column that it gives"
            )
        self._sampler, self._names, self._weight = sampler, names, weight
        self.row_filter = RowFilter("the sampler's table")

    def __call__(self, unit_weight: float, size: int, rng: np.random.Generator) -> Table:
        table, name = self._sampler(size, rng), self.row_filter.table_name
        columns, weights = training_columns(
            table, self._names, self._weight, table_name=name, weight_name="weight"
        )
        if weights is None:
            weights = np.ones(len(columns[self._names[0]]))
        good = self.row_filter.usable(columns, weights)
        if not good.any():
            raise ValueError(f"the sampler gave no finite row when asked for {size}; check it")
        ids = rng.integers(2**64, size=len(weights), dtype=np.uint64)
        return Table(columns, weights / unit_weight, ids).select(good)


def training_table(
    table: Any, names: Sequence[str], weight: Any, can_stream: bool, run: Run
) -> TrainingTable:
    """The rows to fit. The target is the last of `names`. A sampler's pilot is its first draw."""
    if not isinstance(table, Simulator):
        shards = shards_of(table, names, weight, table_name="table", weight_name="weight")
        return training_tables({"table": shards}, names[:-1], can_stream, run, stacklevel=4)[0]
    first = table(1.0, constants.JUDGED_ROWS, np.random.default_rng([run.seed, 1]))
    given = {table.row_filter.table_name: Shards([[(first.columns, first.weights)]], iter)}
    [found] = training_tables(given, names[:-1], can_stream, run, stacklevel=4)
    source = replace(found.source, simulator=partial(table, found.survey.mean_weight))
    return replace(found, source=source)


def clipped(table: TrainingTable, target: Target) -> TrainingTable:
    """The table with its target clipped to the bounds, which clips its quantiles and no more."""
    if target.bounds is None:
        return table
    return replace(table, source=table.source.then(partial(_clipped, target)))


def _clipped(target: Target, rows: Table) -> Table:
    values = np.clip(rows.columns[target.name].astype(np.float64), *target.bounds or ())
    return replace(rows, columns={**rows.columns, target.name: values})
