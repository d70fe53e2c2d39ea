"""Read one of the user's tables, and find its usable rows. This needs no second sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._map import QuantileMap
from pyqmap._notices import warn
from pyqmap._tables import Table, read_sample
from pyqmap._tables.categories import coded
from pyqmap._tables.keys import keys_repeat, words_on_repeats
from pyqmap._usable import RowFilter
from pyqmap._validation.samples.table import WeightedTable
from pyqmap._weighted import Numbers

# Takes one partition's table, weight and key.
OfPartition = Callable[[Table, Any, Any], Any]


@dataclass(frozen=True)
class GivenSample:
    """A table as the user gave it, and the map's inputs in it as flat columns."""

    name: str  # of the argument, for messages
    table: Table
    weight: Any  # a column name, an array or None
    n_events: int
    inputs: dict[str, Any]  # with every flat row, usable or not, and codes for labels
    keys: list[NDArray[Any]]  # of those rows
    kept: NDArray[np.bool_]  # whether each of them is finite, with a weight other than 0
    row_filter: RowFilter
    weights: Numbers  # of the kept rows, divided by `weight_scale`
    weight_scale: float  # the size of the largest weight
    checked_share: float = 1.0  # less than 1 if `table` is a random part of a Dask collection
    # In that case, it gives a function's result for each partition of the whole collection.
    on_partitions: Callable[[OfPartition], list[Any]] | None = None
    has_fixed_order: bool = True  # or else Dask gave the rows in an order of its own
    # The table's one value of each control for which `inputs` has values from the other sample.
    constants: Mapping[str, Any] = field(default_factory=dict)

    def check_weights(self, purpose: str) -> None:
        """Too few usable rows, or no positive total weight, raise."""
        self.row_filter.checked_weights(self.weights * self.weight_scale, purpose)

    def usable(self, columns: Mapping[str, Any]) -> WeightedTable:
        """The kept rows of columns that have every flat row, with their weights."""
        if self.kept.all():
            return WeightedTable(columns, self.weights)
        kept = {name: values[self.kept] for name, values in columns.items()}
        return WeightedTable(kept, self.weights)

    def inputs_to_map(self, qmap: QuantileMap) -> dict[str, Any]:
        """The inputs. Integer targets become floats if any row was dropped, as it maps to NaN."""
        if not self.row_filter.dropped:
            return self.inputs
        return self.inputs | {t.name: self.inputs[t.name] * 1.0 for t in qmap.targets}

    def mapped(self, qmap: QuantileMap, replaced: Mapping[str, Any]) -> dict[str, Any]:
        """The corrected targets of every flat row, with `replaced` in place of those inputs."""
        inputs = {**self.inputs_to_map(qmap), **replaced}
        return qmap._map_flat([inputs[name] for name in qmap.inputs], self.keys)

    def all_weights(self, weights: Numbers) -> Numbers:
        """From weights of the kept rows, one for every flat row, in the user's units."""
        for_all = np.zeros(len(self.kept))
        for_all[self.kept] = weights * self.weight_scale
        return for_all


def weight_argument(name: str) -> str:
    """The argument that has the weights of the table `name`, for messages."""
    return "weight" if name == "events" else f"{name}_weight"


def read_given(qmap: QuantileMap, table: Table, weight: Any, key: Any, name: str) -> GivenSample:
    """`name` is that of the user's argument, for messages."""
    inputs, weights, keys, n_events = read_sample(
        table,
        qmap.inputs,
        weight,
        key,
        table_name=name,
        weight_name=weight_argument(name),
        texts=qmap._codebooks,
    )
    inputs = coded(inputs, weights, qmap._codebooks)
    if weights is None:
        weights = np.ones(len(inputs[qmap.inputs[0]]))
    row_filter = RowFilter(name)
    kept = row_filter.usable(inputs, weights)
    if qmap._draws and keys_repeat([part[kept] for part in keys]):
        names = key if isinstance(key, list | tuple) else [key]
        warn(words_on_repeats(names if all(isinstance(own, str) for own in names) else []))
    weight_scale = float(np.abs(weights[kept]).max(initial=0))
    return GivenSample(
        name=name,
        table=table,
        weight=weight,
        n_events=n_events,
        inputs=inputs,
        keys=keys,
        kept=kept,
        row_filter=row_filter,
        weights=weights[kept] / weight_scale,
        weight_scale=weight_scale,
    )
