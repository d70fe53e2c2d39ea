"""A selection that is applied to the data and to the corrected simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._map import QuantileMap
from pyqmap._usable import MIN_ROWS
from pyqmap._validation.samples.reading import GivenSample
from pyqmap._validation.samples.table import WeightedTable
from pyqmap._validation.samples.user_tables import ColumnsByName, TableFunction

Flags = NDArray[np.bool_]

SELECTION = "select-after"  # its name among a report's cuts


def passing(
    selection: TableFunction | None, qmap: QuantileMap, given: GivenSample, sample: WeightedTable
) -> Flags:
    """Which rows of a sample pass. It has the usable rows of `given`, whose table must be flat."""
    if selection is None:
        return np.ones(len(sample), bool)
    targets = {target.name: sample.columns[target.name] for target in qmap.targets}
    return np.asarray(selection(_UsableRows(given, targets)), bool)


def selected(sample: WeightedTable, passes: Flags) -> WeightedTable:
    return sample if passes.all() else sample.select(passes)


def check_enough(sample: WeightedTable, name: str) -> None:
    if len(sample) < MIN_ROWS or not sample.weights.sum() > 0:
        raise ValueError(
            f"`select_after` keeps {len(sample)} of the rows of {name} that the report has; it "
            f"needs {MIN_ROWS} with a positive total weight, so loosen it or use more events"
        )


class _UsableRows:
    """The targets as a sample has them, and any other column from the table that was given."""

    def __init__(self, given: GivenSample, targets: Mapping[str, Any]) -> None:
        self._table, self._kept, self._targets = ColumnsByName(given, {}, {}), given.kept, targets

    def __getitem__(self, name: str) -> Any:
        if name in self._targets:
            return self._targets[name]
        return self._table[name][self._kept]
