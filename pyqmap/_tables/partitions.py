"""A training table as parts, whose pieces are its flat columns and weights."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from pyqmap._parts import Parts, counted, default_client
from pyqmap._tables.events import Events, sample_columns
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.lookup import Table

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
    if (partitions := _partitions(columns)) is not None:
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


def count_rows(table: Table, names: Sequence[str], table_name: str) -> int:
    parts = parts_of(table, names, None, table_name=table_name, weight_name="")
    return sum(parts.total(counted, 1, lambda _: None))


def _flat(labels: Sequence[str], names: Sequence[str], partition: Any) -> Iterator[Any]:
    is_table = not isinstance(partition, list | tuple)
    columns = [partition[str(index)] for index in range(len(labels))] if is_table else partition
    whole = Events(list(zip(labels, columns, strict=True)), []).whole(names)
    yield whole.columns, whole.weights


def _partitions(columns: Sequence[Any]) -> list[Any] | None:
    library, *others = {library_of(column) for column in columns}
    if others or library not in LAZY or len({column.npartitions for column in columns}) > 1:
        return None
    import dask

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
    if len({str(column.chunks) for column in columns}) > 1 or columns[0].ndim != 1:
        return None
    blocks = (column.to_delayed() for column in columns)
    return [dask.delayed(list)(list(own)) for own in zip(*blocks, strict=True)]


def _frame(*columns: Any) -> Any:
    import pandas as pd

    arrays = {str(index): column.array for index, column in enumerate(columns)}
    return pd.DataFrame(arrays, index=columns[0].index, copy=False)
