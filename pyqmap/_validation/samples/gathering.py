"""Read a sample, with all of Dask's columns that its checks need in memory."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pyqmap._map import QuantileMap
from pyqmap._tables import Table
from pyqmap._tables.definitions import find_inputs
from pyqmap._tables.indexes import check_indexes
from pyqmap._validation.samples.defined import DefinedTable
from pyqmap._validation.samples.reading import GivenSample, read_given, weight_argument
from pyqmap._validation.samples.thinning import ComputedTable, LazySample
from pyqmap._validation.samples.user_tables import ColumnsByName, TableFunction


def gather(
    qmap: QuantileMap,
    table: Table,
    weight: Any,
    key: Any,
    functions: Sequence[TableFunction],
    name: str,
) -> GivenSample:
    """The sample that a report was given as its argument `name`.

    Only a call shows which further columns one of the user's `functions` reads. So on Dask they
    are tried, and the sample is computed again with the columns that they missed, until none does.
    """
    sources, formulas = find_inputs(table, qmap.inputs, qmap._definitions, name)

    def read(table: Table, columns: Any, weight: Any, key: Any) -> GivenSample:
        if qmap._definitions:
            given = [columns[own] for own in sources]
            # The inputs that are computed from them no longer have their indexes.
            check_indexes([*given, (weight_argument(name), weight), ("key", key)])
            table = DefinedTable(qmap, table, given, formulas, name)
        return read_given(qmap, table, weight, key, name)

    sample = LazySample(table, sources, weight, key, name)
    if not sample.is_lazy:
        return read(table, sources, weight, key)
    further: list[str] = []
    while True:
        found = ComputedTable(sample, further)
        given = read(found, found.columns, found.weight, found.key)
        for function in functions:
            # Its errors and warnings come again when it is called for its result.
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                function(ColumnsByName(given, {}, {}))
        if not found.missed:
            return replace(
                given,
                checked_share=found.share,
                on_partitions=found.on_partitions if found.share < 1 else None,
                has_fixed_order=found.has_fixed_order,
            )
        further += found.missed
