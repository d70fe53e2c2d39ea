"""A user's table, with the inputs that a map's remembered definitions give."""

from collections.abc import Sequence
from typing import Any

from pyqmap._map import QuantileMap
from pyqmap._notices import warn
from pyqmap._tables import Table
from pyqmap._tables.formulas import Formulas
from pyqmap._tables.lookup import column_of, names_in
from pyqmap._tables.numbers import Labelled


class DefinedTable:
    """The table's own columns, and all of the map's inputs in memory."""

    def __init__(
        self,
        qmap: QuantileMap,
        table: Table,
        sources: Sequence[Labelled],
        formulas: Formulas,
        name: str,
    ) -> None:
        """`sources` are the columns that `formulas` take, in memory."""
        self._table, self._name = table, name
        computed = formulas(sources)
        self._inputs = {own: values for own, (_, values) in zip(qmap.inputs, computed, strict=True)}
        self._expressions = dict(zip(qmap.inputs, formulas.inputs, strict=True))
        self._controls = qmap._model.control_names
        # The columns that targets would be read from, if the table did not have those too.
        targets = [target.name for target in qmap.targets if target.name in formulas.columns]
        self._passed_over = {qmap._definitions.get(target): target for target in targets}

    def __getitem__(self, name: str) -> Any:
        if name in self._inputs:
            return self._inputs[name]
        return column_of(self._table, name, self._name)

    def keys(self) -> list[str]:
        return list(dict.fromkeys([*self._inputs, *(names_in(self._table) or [])]))

    def meant_by(self, column: str) -> str:
        """What a cut means by a column: the target that is read from it, if there is one.

        A column that only feeds a target cannot be corrected, and so gives a warning.
        """
        if column in self._inputs:
            return column
        users = [self._passed_over[column]] if column in self._passed_over else []
        for name, expression in self._expressions.items():
            if expression.column == column:
                return name
            if any(own == column or own.startswith(f"{column}.") for own in expression.names):
                users.append(name)
        is_a_controls = any(column in self._expressions[own].names for own in self._controls)
        targets = [name for name in users if name not in self._controls]
        if targets and not is_a_controls:
            warn(
                f"a cut or a derived quantity reads {column!r} as it is in the table; "
                f"only {targets[0]!r}, which is computed from it, is corrected"
            )
        return column
