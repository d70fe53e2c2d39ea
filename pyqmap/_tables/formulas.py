"""Evaluate expressions on columns of any library, with their lists and their nulls."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyqmap._expressions import Expression, is_text
from pyqmap._extras import require_extra
from pyqmap._notices import warn
from pyqmap._tables.events import Events, places_of
from pyqmap._tables.libraries import library_of
from pyqmap._tables.lists import has_structure, like, null_types, to_awkward
from pyqmap._tables.numbers import Labelled
from pyqmap._tables.text import Text, constant_column, split_text, with_labels


@dataclass(frozen=True)
class Formulas:
    """Gives a map's inputs from a table's columns. It pickles, for Dask's workers."""

    columns: tuple[str, ...]
    inputs: tuple[Expression, ...]
    # Definitions such as ``eta = abs(eta)``, which are not used because the table has an ``eta``.
    passed_over: Mapping[str, Expression]

    def __call__(self, given: Sequence[Labelled]) -> list[Labelled]:
        by_name, found = dict(zip(self.columns, given, strict=True)), []
        for name, expression in self.passed_over.items():
            if _changes(expression, by_name, name):
                warn(
                    f"{by_name[name][0]} is used as it is, though {expression.label} would change "
                    "it; unless you have computed the input already, put it in that column"
                )
        for expression in self.inputs:
            if expression.column:
                found.append(by_name[expression.column])
            elif expression.names:
                named = [by_name[name] for name in expression.names]
                found.append((expression.label, evaluated(expression, named)))
            else:
                found.append((expression.label, constant_column(expression({}), len(given[0][1]))))
        return found

    def texts_behind(self, categories: Collection[int]) -> list[int]:
        """The places of the columns that may hold text, from those of the inputs that may."""
        names = set[str]()
        for place, expression in enumerate(self.inputs):
            names.update(expression.compared, expression.outcomes if place in categories else ())
        for expression in self.passed_over.values():
            names.update(expression.compared, expression.outcomes)
        return places_of(names, self.columns)


def evaluated(expression: Expression, given: Sequence[Labelled]) -> Any:
    """An expression's value, where `given` has a column for each of its names.

    The result has their lists, and is missing where one of them is. It is a NumPy array, or a
    `Text`, if it needs neither lists nor nulls.
    """
    if expression.column:
        return given[0][1]
    # As an awkward array, a flat column keeps its type beside its nulls, as lists do.
    arrays, as_arrow = [], None
    for label, values in given:
        if _is_flat_with_nulls(values):
            as_arrow = _in_arrow(values, label)
            values = to_awkward(as_arrow, label)
        arrays.append((label, values))
    texts = places_of([*expression.compared, *expression.outcomes], expression.names)
    try:
        flat = Events(arrays, [], texts=texts).flattened()
    except ValueError as error:
        raise ValueError(f"{expression.label}: {error}") from None
    vectors = (np.asarray(column[:]) for column in flat.columns)
    native = (own.astype(own.dtype.newbyteorder("="), copy=False) for own in vectors)
    result = expression(dict(zip(expression.names, native, strict=True)))
    if is_text(result):
        indices, labels = split_text(result, expression.label)
        column = with_labels(flat.restore([indices], len(given) - 1)[0], labels)
    else:
        [column] = flat.restore([result], len(given) - 1)
    if library_of(column) == "awkward" and all(library_of(own) != "awkward" for _, own in given):
        return like(as_arrow, column)
    return column


def _changes(expression: Expression, columns: Mapping[str, Labelled], name: str) -> bool:
    try:
        result = evaluated(expression, [columns[own] for own in expression.names])
        before, after = Events([columns[name], ("", result)], [], texts=(0, 1)).flattened().columns
    except (TypeError, ValueError):  # The definition does not even apply to these values.
        return False
    if isinstance(before, Text) or isinstance(after, Text):
        return not np.array_equal(np.asarray(before[:]), np.asarray(after[:]))
    return not np.array_equal(before[:], after[:], equal_nan=True)


def _is_flat_with_nulls(values: Any) -> bool:
    """In pandas, NaN is a null too."""
    library = library_of(values)
    if library == "awkward" or isinstance(values, Text) or has_structure(values):
        return False
    if library == "pyarrow":
        return bool(values.null_count)
    if library == "polars":
        return bool(values.null_count())
    if hasattr(values, "isna"):
        return bool(values.isna().any())
    if isinstance(values, np.ndarray) and not values.dtype.hasobject:
        return bool(np.ma.is_masked(values))
    is_sequence = isinstance(values, list | tuple | np.ndarray)
    return is_sequence and not null_types().isdisjoint(map(type, values))


def _in_arrow(values: Any, label: str) -> Any:
    require_extra("files", f"a definition on the nulls of {label}")
    import pyarrow as pa

    if library_of(values) == "pyarrow":
        return values
    if library_of(values) == "polars":
        return values.to_arrow()
    if isinstance(values, np.ma.MaskedArray):
        return pa.array(values.astype(values.dtype.newbyteorder("=")))
    return pa.array(values, from_pandas=True)
