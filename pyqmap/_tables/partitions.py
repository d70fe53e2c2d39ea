"""A training table as parts, whose pieces are its flat columns and weights."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyqmap._parts import Parts, default_client
from pyqmap._tables.events import Events, sample_columns
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.lookup import Table, column_of

_ROWS = 1 << 20  # in a part of a table that is in memory


def parts_of(
    table: Table, names: Sequence[str], weight: Any, *, table_name: str, weight_name: str
) -> Parts:
    """Dask's partitions stay where they are, unless its columns are partitioned differently."""
    if isinstance(table, Parts):
        return table
    given = sample_columns(table, names, weight, table_name, weight_name)
    labels, columns = zip(*given, strict=True)
    read = partial(_flat, labels, tuple(names))
    if (partitions := _partitions(table, columns, isinstance(weight, str | None))) is not None:
        return Parts(partitions, read, default_client())
    [(flat, weights)] = read(columns)
    slices = (slice(i, i + _ROWS) for i in range(0, len(flat[names[0]]) or 1, _ROWS))
    return Parts(
        [
            [
                (
                    {name: flat[name][rows] for name in names},
                    None if weights is None else weights[rows],
                )
            ]
            for rows in slices
        ],
        iter,
    )


def count_rows(table: Table, names: Sequence[str], others: Sequence[Any]) -> int | None:
    """Of a Dask table, if it and some further columns are partitioned alike."""
    further = [own for own in others if not isinstance(own, str | None)]
    columns = [column_of(table, name, "") for name in names]
    if _partitions(table, columns + further, not further) is None:
        return None
    parts = parts_of(table, names, None, table_name="the table", weight_name="")
    return sum(parts.total(_counted, 1, lambda _: None))


def _counted(number: int, pieces: Iterator[Any], threads: int) -> list[int]:
    return [sum(len(next(iter(columns.values()))) for columns, _ in pieces)]


def _flat(labels: Sequence[str], names: Sequence[str], partition: Any) -> Iterator[Any]:
    is_table = not isinstance(partition, list | tuple)
    columns = [partition[str(index)] for index in range(len(labels))] if is_table else partition
    whole = Events(list(zip(labels, columns, strict=True)), []).whole(names)
    yield whole.columns, whole.weights


def _partitions(table: Table, columns: Sequence[Any], are_its_own: bool) -> list[Any] | None:
    library, *others = {library_of(column) for column in columns}
    if others or library not in LAZY or len({column.npartitions for column in columns}) > 1:
        return None
    import dask

    if not (are_its_own and hasattr(table, "__dask_graph__")):
        blocks = [
            np.ravel(own.to_delayed()) if library == "dask.array" else own.to_delayed()
            for own in columns
        ]
        lengths = dask.compute(*(list(map(dask.delayed(len), own)) for own in blocks))
        if any(own != lengths[0] for own in lengths):
            return None
        return [dask.delayed(list)(list(own)) for own in zip(*blocks, strict=True)]
    # As one table, they are read or computed once for all columns.
    if library == "dask_awkward":
        import dask_awkward as dak

        named = {str(index): column for index, column in enumerate(columns)}
        return list(dak.zip(named, depth_limit=1).to_delayed())
    if library == "dask.dataframe":
        import dask.dataframe as dd

        meta = _frame(*(column._meta for column in columns))
        return list(
            dd.map_partitions(_frame, *columns, meta=meta, enforce_metadata=False).to_delayed()
        )
    return None


def _frame(*columns: Any) -> Any:
    import pandas as pd

    arrays = {str(index): column.array for index, column in enumerate(columns)}
    return pd.DataFrame(arrays, index=columns[0].index, copy=False)
