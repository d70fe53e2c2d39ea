"""Turn a category's labels into its codes, so that training and the kernels see only numbers.

A label's code is its index among the category's labels, which are sorted.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Control
from pyqmap._tables.lists import is_null
from pyqmap._tables.lookup import suggestion
from pyqmap._tables.text import Text

Codes = NDArray[np.float32]  # with NaN for a missing label

_LACKING = -1.0
_MOST_LISTED = 8


class Codebook:
    """The codes of one category."""

    def __init__(self, name: str, labels: Sequence[str]) -> None:
        self.name, self.labels = name, labels
        self._codes: dict[str | None, float] = {own: float(i) for i, own in enumerate(labels)}
        self._codes[None] = np.nan

    def code(self, value: Any) -> float:
        """The code of one event's label."""
        if isinstance(value, bytes):
            value = value.decode(errors="surrogateescape")
        if not isinstance(value, str):
            if is_null(value):
                return np.nan
            raise self._not_text(f"is {value!r:.40}")
        if value not in self._codes:
            raise self._lacking([str(value)])
        return self._codes[value]

    def codes(self, column: Any, needed: NDArray[np.bool_] | None = None) -> Codes:
        """The codes of a flat column.

        A label that it lacks raises, unless its rows are not `needed`. They then get the code 0.
        """
        if not isinstance(column, Text):
            return self._of_numbers(column[:])
        table = self._table(column)
        codes = column.looked_up(table)
        if (table == _LACKING).any() and (lacks := codes == _LACKING).any():
            if counts := column[lacks if needed is None else lacks & needed].counts():
                raise self._lacking(sorted(counts))
            codes[lacks] = 0
        return codes

    def known_codes(self, column: Any) -> Codes:
        """The codes of a flat column, with NaN for a label that it lacks."""
        if not isinstance(column, Text):
            return self._of_numbers(column[:])
        table = self._table(column)
        return column.looked_up(np.where(table == _LACKING, np.float32(np.nan), table))

    def has(self, column: Text) -> NDArray[np.bool_]:
        """Which rows have one of its labels, or none."""
        return column.looked_up(self._table(column) != _LACKING)

    def _table(self, column: Text) -> Codes:
        return np.array([self._codes.get(own, _LACKING) for own in column.labels], np.float32)

    def _of_numbers(self, values: NDArray[Any]) -> Codes:
        """A column without rows, or with nulls alone, often has no type of text."""
        if values.dtype.kind == "f" and np.isnan(values).all():
            return np.full(len(values), np.nan, np.float32)
        example = f", such as {values[values == values][0]}" if len(values) else ""
        raise self._not_text(f"holds numbers{example}")

    def _not_text(self, found: str) -> TypeError:
        return TypeError(
            f"{self.name!r} {found}, but it is a category with the labels {listed(self.labels)}; "
            "give it as text, which in an expression needs quotes"
        )

    def _lacking(self, labels: Sequence[str]) -> ValueError:
        question = suggestion(labels[0][:200], self.labels) if self._is_long else ""
        return ValueError(
            f"the map has no correction where {self.name!r} is {listed(labels)}, since its labels "
            f"are {listed(self.labels)}; leave those events out, or fit a map that has them"
            + (f" ({question})" if question else "")
        )

    @property
    def _is_long(self) -> bool:
        return len(self.labels) > _MOST_LISTED


Codebooks = Mapping[str, Codebook]  # by the names of the controls


def codebooks_of(controls: Iterable[Control]) -> dict[str, Codebook]:
    return {own.name: Codebook(own.name, own.labels) for own in controls if own.labels is not None}


def coded(columns: Mapping[str, Any], weights: Any, codebooks: Codebooks) -> dict[str, Any]:
    """A sample's flat columns with codes in place of labels. Only usable rows need known labels."""
    if not codebooks:
        return dict(columns)
    needed = usable_rows(columns, weights)
    return {**columns, **{n: own.codes(columns[n], needed) for n, own in codebooks.items()}}


def usable_rows(columns: Mapping[str, Any], weights: Any) -> NDArray[np.bool_]:
    """Which rows have a label or a finite number in every column, and a weight other than 0."""
    tests = [] if weights is None else [np.isfinite(weights), weights != 0]
    for column in columns.values():
        if isinstance(column, Text):
            tests.append(column.looked_up(np.array([own is not None for own in column.labels])))
        else:
            tests.append(np.isfinite(column))
    return np.asarray(np.logical_and.reduce(tests))


def listed(labels: Sequence[str]) -> str:
    """The first few, for a message."""
    shown = ", ".join(f"{label!r:.60}" for label in labels[:_MOST_LISTED])
    if len(labels) > _MOST_LISTED:
        return f"{shown} and {len(labels) - _MOST_LISTED:,} more"
    return shown
