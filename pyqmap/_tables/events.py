"""Read the columns that a call needs, with its keys or weights."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Column
from pyqmap._tables.lookup import Table, column_of
from pyqmap._tables.numbers import flat_column

Labelled = tuple[str, Any]  # what errors call a column, and the column


class FlatEvents(NamedTuple):
    columns: list[Column]
    keys: list[Column]


def read_events(table: Table, names: Sequence[str], key: Any = None) -> FlatEvents:
    """`key` is a column name, an integer array, or a list of either."""
    parts = [_given(table, part, "events", "key") for part in _key_parts(key)]
    flat = _flattened([_named(table, name, "events") for name in names] + parts)
    keys = flat[len(names) :]
    for (label, _), column in zip(parts, keys, strict=True):
        if column.dtype.kind not in "iub" and len(column):
            raise TypeError(
                f"key needs integers without nulls, but {label} holds {column.dtype}; use columns "
                "such as the run and event numbers, and never pass them through floats"
            )
    return FlatEvents(flat[: len(names)], keys)


def training_columns(
    table: Table, names: Sequence[str], weight: Any, *, table_name: str, weight_name: str
) -> tuple[dict[str, NDArray[Any]], NDArray[np.float64] | None]:
    """Whole columns in native byte order, and weights from a column name or an array."""
    given = [_named(table, name, table_name) for name in names]
    if weight is not None:
        given.append(_given(table, weight, table_name, weight_name))
    arrays = [column[:] for column in _flattened(given)]
    weights = None if weight is None else arrays.pop().astype(np.float64)
    return dict(zip(names, map(_native, arrays), strict=True)), weights


def _native(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    keeps_type = array.dtype.kind != "f" or array.dtype.type is np.float32
    return array.astype(array.dtype.type if keeps_type else np.float64, copy=False)


def _named(table: Table, name: str, table_name: str) -> Labelled:
    return f"column {name!r} of {table_name}", column_of(table, name, table_name)


def _given(table: Table, value: Any, table_name: str, argument: str) -> Labelled:
    return _named(table, value, table_name) if isinstance(value, str) else (argument, value)


def _key_parts(key: Any) -> list[Any]:
    if key is None:
        return []
    several = isinstance(key, list | tuple) and len(key) and not isinstance(key[0], Integral)
    return list(key) if several else [key]


def _flattened(given: Sequence[Labelled]) -> list[Column]:
    columns = [flat_column(values, label) for label, values in given]
    for (label, _), column in zip(given, columns, strict=True):
        if len(column) != len(columns[0]):
            raise ValueError(
                f"{label} has {len(column)} rows, but {given[0][0]} has {len(columns[0])}; "
                "they must have the same length"
            )
    return columns
