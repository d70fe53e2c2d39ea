"""Read the columns that a call needs, with its keys or weights."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._extras import naming_old_versions
from pyqmap._model import Column
from pyqmap._notices import warn
from pyqmap._tables.indexes import check_indexes
from pyqmap._tables.keys import keys_repeat, words_on_repeats
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.lists import has_structure
from pyqmap._tables.lookup import Table, column_of
from pyqmap._tables.numbers import Labelled, check_lengths, flat_column
from pyqmap._tables.pairing import computed, in_fixed_order
from pyqmap._tables.text import Text, holds_text, split_text


class FlatEvents(NamedTuple):
    """One row for each event, or for each object if some column is jagged.

    `restore(results, first)` gives results the structure of columns `first`, `first + 1`, and so
    on. Rows that it will turn into `None` hold stand-in values.
    """

    columns: list[Column]
    keys: list[Column]
    restore: Callable[[Iterable[NDArray[Any]], int], list[Any]]
    missing_keys: Sequence[Column] = ()  # masks of the rows where a part of the key is `None`
    missing: Sequence[Column] = ()  # and of those where an input is

    def is_missing(self, rows: slice = slice(None)) -> NDArray[np.bool_] | None:
        """Which of these rows hold stand-in values; `None` if none can."""
        return np.any([own[:][rows] for own in self.missing], axis=0) if self.missing else None


class Events(NamedTuple):
    """Columns as the user gave them.

    With `formulas`, `inputs` are the columns from which those compute the map's inputs.
    `texts` are the places of the inputs that may hold text. Flattened, such a column is a `Text`.
    """

    inputs: list[Labelled]
    key: list[Labelled]
    formulas: Callable[[Sequence[Labelled]], list[Labelled]] | None = None
    texts: Collection[int] = ()

    @property
    def is_lazy(self) -> bool:
        return not LAZY.isdisjoint([library_of(values) for _, values in self.inputs + self.key])

    @property
    def are_tracers(self) -> bool:
        """Whether some are awkward's arrays without data, by which Dask learns a result's type."""
        arrays = (v for _, v in self.inputs + self.key if library_of(v) == "awkward")
        return any(sys.modules["awkward"].backend(array) == "typetracer" for array in arrays)

    def traced(self, apply: "Callable[[Events], dict[str, Any]]") -> dict[str, Any]:
        """The types of what `apply` gives. The columns are marked as read."""
        import awkward as ak

        def empty(given: list[Labelled]) -> list[Labelled]:
            return [(label, ak.typetracer.length_zero_if_typetracer(v)[:0]) for label, v in given]

        results = apply(self._replace(inputs=empty(self.inputs), key=empty(self.key)))
        layouts = {name: ak.Array(result).layout for name, result in results.items()}
        return {n: ak.Array(own.to_typetracer(forget_length=True)) for n, own in layouts.items()}

    def whole(self, names: Sequence[str]) -> "WholeTable":
        """In memory. The inputs are the columns of these names, and then perhaps the weights."""
        events = _in_memory(self)
        flat = events.flattened(nan_for_none=True)
        arrays = [column[:] for column in flat.columns]
        weights = arrays.pop().astype(np.float64) if len(arrays) > len(names) else None
        columns = dict(zip(names, map(_native, arrays), strict=True))
        return WholeTable(columns, weights, [key[:] for key in flat.keys], len(events.inputs[0][1]))

    def flattened(self, *, nan_for_none: bool = False) -> FlatEvents:
        check_indexes(self.inputs + self.key)
        if self.formulas:
            events = self._replace(inputs=self.formulas(self.inputs), formulas=None)
            return events.flattened(nan_for_none=nan_for_none)
        if self.texts:
            return self._flattened_with_text(nan_for_none)
        given, n_inputs = self.inputs + self.key, len(self.inputs)
        if any(has_structure(values) for _, values in given):
            flat = _flattened_objects(self, nan_for_none)
        else:
            columns = [flat_column(values, label) for label, values in given]
            check_lengths([label for label, _ in given], columns)
            flat = FlatEvents(columns[:n_inputs], columns[n_inputs:], _unchanged)
        for (label, _), column in zip(self.key, flat.keys, strict=False):
            if column.dtype.kind not in "iub" and len(column):
                raise _bad_key(label, f"floats or nulls ({column.dtype})")
        return flat

    def _flattened_with_text(self, nan_for_none: bool) -> FlatEvents:
        inputs, labels = list(self.inputs), {}
        for place in self.texts:
            label, values = inputs[place]
            if holds_text(values):
                indices, labels[place] = split_text(values, label)
                inputs[place] = label, indices
        flat = Events(inputs, self.key).flattened(nan_for_none=nan_for_none)
        for place, own in labels.items():
            flat.columns[place] = Text.of(flat.columns[place], own)
        return flat

    def warn_of_repeated_keys(self, flat: FlatEvents) -> None:
        if keys_repeat(flat.keys, flat.missing_keys):
            warn(words_on_repeats([label for label, _ in self.key]))


class WholeTable(NamedTuple):
    """Whole arrays in native byte order, with a row for each event or object and NaN for nulls."""

    columns: dict[str, NDArray[Any]]
    weights: NDArray[np.float64] | None
    keys: list[NDArray[Any]]  # as `key=`, they give each row the draw that it has in the table
    n_events: int


def find_events(table: Table, names: Sequence[str], key: Any = None) -> Events:
    """`key` is a column name, an integer array, or a list of either."""
    columns = [_named(table, name, "events") for name in names]
    return Events(columns, key_parts(table, key, "events"))


def key_columns(table: dict[str, Any], key: Any) -> list[Any]:
    """What a key names, unchecked. If these are all NumPy's vectors, they are its parts."""
    parts = key if has_parts(key) else [key]
    return [table.get(part) if type(part) is str else part for part in parts]


def places_of(texts: Collection[str], names: Sequence[str]) -> list[int]:
    """Where `texts` are among `names`."""
    return [place for place, name in enumerate(names) if name in texts]


def read_events(table: Table, names: Sequence[str], texts: Collection[str] = ()) -> FlatEvents:
    """The columns in memory, even if they were Dask's, with the rows in the table's order.

    Those named in `texts` may hold text.
    """
    first, *others = find_events(table, names).inputs
    first = in_fixed_order(
        first, "results in memory cannot be paired with its rows", "pass the computed table"
    )
    return _in_memory(Events([first, *others], [], texts=places_of(texts, names))).flattened()


def read_sample(
    table: Table,
    names: Sequence[str],
    weight: Any,
    key: Any,
    *,
    table_name: str,
    weight_name: str,
    texts: Collection[str] = (),
) -> WholeTable:
    """`weight` is a column name, an array or `None`. The columns in `texts` may hold text."""
    given = sample_columns(table, names, weight, table_name, weight_name)
    parts = key_parts(table, key, table_name)
    return Events(given, parts, texts=places_of(texts, names)).whole(names)


def sample_columns(
    table: Table, names: Sequence[str], weight: Any, table_name: str, weight_name: str
) -> list[Labelled]:
    """The named columns, and then any weights."""
    given = [_named(table, name, table_name) for name in names]
    return given if weight is None else [*given, _given(table, weight, table_name, weight_name)]


def training_columns(
    table: Table,
    names: Sequence[str],
    weight: Any,
    *,
    table_name: str,
    weight_name: str,
    texts: Collection[str] = (),
) -> tuple[dict[str, NDArray[Any]], NDArray[np.float64] | None]:
    """The columns and weights of `read_sample`."""
    sample = read_sample(
        table, names, weight, None, table_name=table_name, weight_name=weight_name, texts=texts
    )
    return sample.columns, sample.weights


def _native(array: NDArray[Any] | Text) -> Any:
    if isinstance(array, Text):
        return array
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    keeps_type = array.dtype.kind != "f" or array.dtype.type is np.float32
    return array.astype(array.dtype.type if keeps_type else np.float64, copy=False)


def _named(table: Table, name: str, table_name: str) -> Labelled:
    return f"column {name!r} of {table_name}", column_of(table, name, table_name)


def _given(table: Table, value: Any, table_name: str, argument: str) -> Labelled:
    return _named(table, value, table_name) if isinstance(value, str) else (argument, value)


def key_parts(table: Table, key: Any, table_name: str) -> list[Labelled]:
    if key is None:
        return []
    if has_parts(key):
        parts = [_given(table, part, table_name, f"key[{i}]") for i, part in enumerate(key)]
    else:
        parts = [_given(table, key, table_name, "key")]
    return [(label, level) for label, part in parts for level in _levels(part)]


def has_parts(key: Any) -> bool:
    """A list of integers is one part."""
    return isinstance(key, (list, tuple)) and len(key) > 0 and not isinstance(key[0], Integral)


def _levels(part: Any) -> list[Any]:
    """Each level of pandas' MultiIndex is a part of the key."""
    is_index = isinstance(part, getattr(sys.modules.get("pandas"), "MultiIndex", ()))
    return list(map(part.get_level_values, range(part.nlevels))) if is_index else [part]


def _in_memory(events: Events) -> Events:
    if not events.is_lazy:
        return events
    given = computed(events.inputs + events.key)
    return events._replace(inputs=given[: len(events.inputs)], key=given[len(events.inputs) :])


@naming_old_versions("reading jagged columns", "awkward", "pyarrow")
def _flattened_objects(events: Events, nan_for_none: bool) -> FlatEvents:
    from pyqmap._tables.jagged import Objects, any_of

    inputs, key = events.inputs, events.key
    objects, n_inputs = Objects(inputs + key), len(inputs)
    columns, keys = objects.columns[:n_inputs], objects.columns[n_inputs:]
    if (deeper := objects.deeper_than(n_inputs)) is not None:
        raise TypeError(
            f"{key[deeper - n_inputs][0]} has several values where the inputs have one, but a key "
            "is one identity for each row; pass its parts as a list of columns"
        )
    for (label, _), mask in zip(key, objects.missing[n_inputs:], strict=True):
        if (missing := any_of([mask])) is not None:
            skipped = any_of(objects.missing[:n_inputs])
            if skipped is None or (missing & ~skipped).any():
                raise _bad_key(label, "None where the inputs have values")
    if key:
        keys += objects.indices_below(range(n_inputs, n_inputs + len(key)))
    if nan_for_none:
        columns = [
            column if (nulls := any_of([mask])) is None else np.where(nulls, np.nan, column[:])
            for column, mask in zip(columns, objects.missing, strict=False)
        ]
    masks = [mask for mask in objects.missing[n_inputs:] if mask is not None]
    of_inputs = [mask for mask in objects.missing[:n_inputs] if mask is not None]
    return FlatEvents(columns, keys, objects.restore, masks, of_inputs)


def _unchanged(results: Iterable[NDArray[Any]], first: int) -> list[Any]:
    return list(results)


def _bad_key(label: str, found: str) -> TypeError:
    return TypeError(
        f"key needs integers without nulls, but {label} holds {found}; use columns such as the run "
        "and event numbers, and never pass them through floats"
    )
