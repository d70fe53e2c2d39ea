"""Find columns by name, in anything that gives one for `table[name]`."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from pyqmap._tables.libraries import library_of

Table = Any


def column_names(value: str | Iterable[str], argument: str) -> tuple[str, ...]:
    """An argument that is a name or names."""
    ordered = isinstance(value, Iterable) and not isinstance(value, str | set | frozenset)
    names = tuple(value) if ordered else (value,)
    found = tuple(str(name) for name in names if isinstance(name, str))
    if len(found) != len(names):
        raise TypeError(f"{argument} is {value!r:.80}; use a column name or a list of them")
    return found


def column_of(table: Table, name: str, table_name: str) -> Any:
    if (column := column_if_any(table, name, table_name)) is None:
        raise no_column(table, name, table_name)
    return column


def no_column(table: Table, name: str, table_name: str) -> ValueError:
    return ValueError(f"{table_name} has no column {name!r}; {_hint(name, names_in(table))}")


def column_if_any(table: Table, name: str, table_name: str) -> Any:
    """`None` if the table has no column of this name."""
    if isinstance(table, np.ndarray) and table.dtype.names is None:
        raise TypeError(
            f"{table_name} is a plain array of shape {table.shape}, but columns are found by "
            "name; pass dict(zip(names, X.T), y=y)"
        )
    try:
        column = table[name]
    except Exception as error:  # each library has its own class for a missing column
        names = None if isinstance(error, TypeError) else names_in(table)
        if names is None and not isinstance(error, KeyError):
            raise TypeError(
                f"{table_name} is a {type(table).__name__}, which gives no column for "
                f"{table_name}[{name!r}]; use a dict of arrays or a data frame"
            ) from error
        if names is not None and (count := names.count(name)) > 1:
            raise ValueError(
                f"{table_name} has {count} columns named {name!r}; rename or drop all but one"
            ) from None
        if names is not None and name in names:
            raise
        return None
    if column is None:
        raise TypeError(f"column {name!r} of {table_name} is None; use an array of numbers")
    # A branch of a ROOT file, for one, shows its type only when it is read.
    unread = not (library_of(column) or hasattr(column, "dtype")) and hasattr(column, "__array__")
    return np.asanyarray(column) if unread else column


def names_in(table: Table) -> list[str] | None:
    """The names of the columns, if the table can list them."""
    if isinstance(table, np.ndarray):
        return list(table.dtype.names or ())
    if library_of(table) == "dask_awkward":  # whose keys are those of its tasks
        return list(table.fields)
    for attribute in ("column_names", "keys", "fields", "columns"):
        if hasattr(type(table), attribute):
            names = getattr(table, attribute)
            return [str(name) for name in (names() if callable(names) else names)]
    return None


def suggestion(name: str, names: Collection[str]) -> str:
    """A question that offers the nearest of `names`, or nothing if none is near."""
    from difflib import get_close_matches

    by_case = {other.casefold(): other for other in names}
    nearest = [by_case[close] for close in get_close_matches(name.casefold(), by_case)]
    nearest += [other for other in names if other.casefold().endswith(f"_{name.casefold()}")]
    offered = list(dict.fromkeys(nearest))[:5]
    return f"did you mean {' or '.join(map(repr, offered))}?" if offered else ""


def _hint(name: str, names: list[str] | None) -> str:
    remedy = "add it, or rename columns with a dict"
    if not names:
        return remedy
    if question := suggestion(name, names):
        return f"{question} Otherwise {remedy}"
    return f"it has {names[:20]}{' and more' if len(names) > 20 else ''}; {remedy}"
