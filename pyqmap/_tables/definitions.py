"""Find a map's inputs in a table, or else the columns that its remembered definitions name."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pyqmap._expressions import Expression, of_column, parse
from pyqmap._tables.events import Events, key_parts
from pyqmap._tables.formulas import Formulas
from pyqmap._tables.libraries import library_of
from pyqmap._tables.lookup import Table, column_if_any, column_of, names_in, no_column
from pyqmap._tables.numbers import Labelled

DIMENSIONS = re.compile(r"(\[\d+\])+$")  # which ROOT appends to the name of an array member


class InputColumns(dict[str, Any]):
    """A table whose columns are known to be a map's inputs, and not those behind them."""


def find_inputs(
    table: Table, names: Sequence[str], definitions: Mapping[str, str], table_name: str
) -> tuple[dict[str, Labelled], Formulas]:
    """The columns that these inputs come from, by their names, and how."""
    finder = _ColumnFinder(table, table_name)
    columns: dict[str, Any] = {}
    inputs, passed_over = [], {}
    for name in names:
        if name in definitions and not finder.lists(name):
            expression, named = finder.defined(name, definitions[name])
            for source in expression.names:
                if source not in named:
                    raise ValueError(
                        f"{table_name} has no column {name!r}, and {expression.label} cannot give "
                        f"it: {no_column(table, source, table_name)}"
                    )
            inputs.append(expression)
            columns |= named
            continue
        inputs.append(of_column(name, "column"))
        columns[name] = column_of(table, name, table_name)
        may_be_raw = name in definitions and not isinstance(table, InputColumns)
        if may_be_raw and (redefinition := finder.redefinition(name, definitions[name])):
            passed_over[name], named = redefinition
            columns |= named
    if not columns:  # Constants alone do not say how many events there are.
        raise no_column(table, names[0], table_name)
    labelled = {name: (f"column {name!r} of {table_name}", own) for name, own in columns.items()}
    return labelled, Formulas(tuple(columns), tuple(inputs), passed_over)


def find_defined_events(
    table: Table, names: Sequence[str], definitions: Mapping[str, str], key: Any = None
) -> Events:
    """As `find_events`. The inputs are computed only when the events are flattened."""
    columns, formulas = find_inputs(table, names, definitions, "events")
    return Events(list(columns.values()), key_parts(table, key, "events"), formulas)


def redefines(name: str, text: str) -> bool:
    """Whether a definition computes an input from a column of the same name: ``eta = abs(eta)``."""
    if name not in text:
        return False
    expression = _parsed(text, "")
    return name in expression.names and not expression.column


def _parsed(text: str, place: str) -> Expression:
    try:
        return parse(text, place)
    except ValueError:  # It was the name of a column, which need not be an expression.
        return of_column(text, place)


class _ColumnFinder:
    """Finds a table's columns by the names that they have in a file."""

    def __init__(self, table: Table, table_name: str) -> None:
        self._table, self._table_name = table, table_name
        self._names: Collection[str] | None = names_in(table)

    def lists(self, name: str) -> bool:
        """For ``tree["pt"]``, uproot gives a member of any record, which the tree does not list."""
        if self._names is None:
            return column_if_any(self._table, name, self._table_name) is not None
        return name in self._names

    def defined(self, name: str, text: str) -> tuple[Expression, dict[str, Any]]:
        """An input's expression, and those of its columns that the table has."""
        place = f"the map's {name} ="
        if (column := self._column(text)) is not None:
            return of_column(text, place), {text: column}
        expression = _parsed(text, place)
        found = {source: self._column(source) for source in expression.names}
        return expression, {source: own for source, own in found.items() if own is not None}

    def redefinition(self, name: str, text: str) -> tuple[Expression, dict[str, Any]] | None:
        """The same, if the input is computed from its namesake, and the table has all for that."""
        if not redefines(name, text):
            return None
        expression, named = self.defined(name, text)
        return (expression, named) if len(named) == len(expression.names) else None

    def _column(self, path: str) -> Any:
        """The column, the array ``path[10]``, or for ``Jet.PT`` the member of records ``Jet``."""
        if (column := column_if_any(self._table, path, self._table_name)) is not None:
            return column
        for name in self._names or ():
            if name.endswith("]") and DIMENSIONS.sub("", name) == path:
                return column_of(self._table, name, self._table_name)
        record, dot, rest = path.partition(".")
        records = column_if_any(self._table, record, self._table_name) if dot else None
        if _has_members(records):
            return _ColumnFinder(records, self._table_name)._column(rest)
        return None


def _has_members(column: Any) -> bool:
    if library_of(column) in ("awkward", "dask_awkward"):
        return bool(column.fields)
    return bool(getattr(getattr(column, "dtype", None), "names", None))
