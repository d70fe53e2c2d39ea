"""The rows of a table or of a sampler, as a fit wants them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyqmap._model import Control, Target
from pyqmap._notices import warn
from pyqmap._shards import Shards
from pyqmap._tables import shards_of, training_columns
from pyqmap._tables.categories import Codebooks, codebooks_of, coded, listed, usable_rows
from pyqmap._tables.labelling import with_categories
from pyqmap._tables.text import Text
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats, Table
from pyqmap._training.rows.tables import TrainingTable, training_tables
from pyqmap._training.running.run import Run
from pyqmap._usable import Columns, RowFilter


class Simulator:
    """Calls the user's sampler, and drops the rows that are not finite or have no weight.

    The first draw settles the labels of any category. Later rows with other labels are dropped,
    and `warn_of_late_labels` names them.
    """

    def __init__(
        self, sampler: Callable[[int, np.random.Generator], Any], names: Sequence[str], weight: Any
    ) -> None:
        if not isinstance(weight, str | None):
            raise TypeError(
                "weight is an array, but table is a sampler; name a column that it gives"
            )
        self._sampler, self._names, self._weight = sampler, names, weight
        self.row_filter = RowFilter("the sampler's table")
        self._codebooks: Codebooks = {}
        self._late_labels: dict[str, set[str]] = {}

    def first_draw(
        self, controls: Sequence[Control], rng: np.random.Generator
    ) -> tuple[tuple[Control, ...], Table]:
        """The controls with their labels, and the rows."""
        piece = self._drawn(constants.JUDGED_ROWS, rng)
        controls, _ = with_categories(controls, {"table": Shards([[piece]], iter, None, iter)})
        self._codebooks = codebooks_of(controls)
        return controls, self._usable(*piece, constants.JUDGED_ROWS, rng)

    def __call__(self, unit_weight: float, size: int, rng: np.random.Generator) -> Table:
        columns, weights = self._drawn(size, rng)
        return self._usable(columns, weights / unit_weight, size, rng)

    def warn_of_late_labels(self) -> None:
        for name, labels in self._late_labels.items():
            warn(
                f"the sampler gave {name!r} the labels {listed(sorted(labels))}, which were not in "
                f"its first {constants.JUDGED_ROWS:,} rows, so the model has not learnt them and "
                "refuses them; draw them more often, or merge them with others"
            )

    def _drawn(self, size: int, rng: np.random.Generator) -> tuple[Columns, Floats]:
        table, name = self._sampler(size, rng), self.row_filter.table_name
        columns, weights = training_columns(
            table,
            self._names,
            self._weight,
            table_name=name,
            weight_name="weight",
            texts=self._names[:-1],
        )
        if weights is None:
            weights = np.ones(len(columns[self._names[0]]))
        return columns, weights

    def _usable(
        self, columns: Columns, weights: Floats, size: int, rng: np.random.Generator
    ) -> Table:
        for name, codebook in self._codebooks.items():
            column = columns[name]
            if isinstance(column, Text) and not (is_known := codebook.has(column)).all():
                if late := column[~is_known & usable_rows(columns, weights)].counts():
                    self._late_labels.setdefault(name, set()).update(late)
                weights = np.where(is_known, weights, 0)
        columns = coded(columns, weights, self._codebooks)
        good = self.row_filter.usable(columns, weights)
        if not good.any():
            raise ValueError(f"the sampler gave no finite row when asked for {size}; check it")
        ids = rng.integers(2**64, size=len(weights), dtype=np.uint64)
        return Table(columns, weights, ids).select(good)


def training_table(
    table: Any, controls: Sequence[Control], target: str, weight: Any, can_stream: bool, run: Run
) -> tuple[tuple[Control, ...], TrainingTable]:
    """The controls with their labels, and the rows to fit. A sampler's pilot is its first draw."""
    names = [control.name for control in controls]
    if not isinstance(table, Simulator):
        shards = shards_of(
            table,
            [*names, target],
            weight,
            table_name="table",
            weight_name="weight",
            controls=names,
        )
        controls, given = with_categories(controls, {"table": shards})
        return controls, training_tables(given, names, can_stream, run, stacklevel=4)[0]
    controls, first = table.first_draw(controls, np.random.default_rng([run.seed, 1]))
    given = {table.row_filter.table_name: Shards([[(first.columns, first.weights)]], iter)}
    [found] = training_tables(given, names, can_stream, run, stacklevel=4)
    source = replace(found.source, simulator=partial(table, found.survey.mean_weight))
    return controls, replace(found, source=source)


def clipped(table: TrainingTable, target: Target) -> TrainingTable:
    """The table with its target clipped to the bounds, which clips its quantiles and no more."""
    if target.bounds is None:
        return table
    return replace(table, source=table.source.then(partial(_clipped, target)))


def _clipped(target: Target, rows: Table) -> Table:
    values = np.clip(rows.columns[target.name].astype(np.float64), *target.bounds or ())
    return replace(rows, columns={**rows.columns, target.name: values})
