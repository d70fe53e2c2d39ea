"""Compute a Dask table's columns together: all rows, or a random part if they are too many."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from pyqmap._tables import Table
from pyqmap._tables.events import has_parts
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.lookup import column_if_any, column_of, names_in
from pyqmap._tables.numbers import Labelled
from pyqmap._tables.pairing import computed, has_fixed_order
from pyqmap._tables.partitions import count_rows, on_partitions, random_part
from pyqmap._validation.samples.reading import OfPartition, weight_argument

CHECKED_ROWS = 1_000_000  # of each sample. More would hardly tighten the checks' limits.


class _Places(NamedTuple):
    """Where a table's columns, its weight and its key are among the columns that Dask computes."""

    names: Sequence[str]  # of the first of those columns
    arguments: Sequence[Any]  # the weight, and then the parts of the key
    unnamed: Sequence[int]  # the places in `arguments` that the remaining columns fill
    key_has_parts: bool

    def weight_and_key(self, columns: Sequence[Any]) -> tuple[Any, Any]:
        arguments = list(self.arguments)
        for place, values in zip(self.unnamed, columns[len(self.names) :], strict=True):
            arguments[place] = values
        weight, *parts = arguments
        return weight, parts if self.key_has_parts else parts[0]

    def call(self, function: OfPartition, columns: Sequence[Any]) -> Any:
        return function(dict(zip(self.names, columns, strict=False)), *self.weight_and_key(columns))


class ComputedTable:
    """Some columns of a table, with its weight and key, all from one computation.

    A second computation may give the rows in another order, so no column can be added. One that is
    asked for in vain is noted in `missed`.
    """

    def __init__(self, sample: "LazySample", further: Sequence[str]) -> None:
        self._table, self._name = sample.table, sample.name
        named = sample.named | {name: sample.column(name) for name in further}
        given = [*named.values(), *sample.unnamed.values()]
        part = random_part(given, sample.share) if sample.share < 1 else None
        found = part or computed(given)
        self.share = sample.share if part else 1.0
        self.has_fixed_order = has_fixed_order(given[0][1], found[0][1])
        self.columns = dict(zip(named, found, strict=False))
        self.missed: list[str] = []

        names_only = [own if isinstance(own, str) else None for own in sample.arguments]
        self._given = given
        self._places = _Places(list(named), names_only, list(sample.unnamed), has_parts(sample.key))
        self.weight, self.key = self._places.weight_and_key([values for _, values in found])

    def on_partitions(self, function: OfPartition) -> list[Any]:
        """A function's result on these columns of each partition, with all its rows."""
        return on_partitions(self._given, partial(self._places.call, function))

    def __getitem__(self, name: str) -> Any:
        if name in self.columns:
            return self.columns[name][1]
        if column_if_any(self._table, name, self._name) is None:
            raise KeyError(name)
        self.missed.append(name)
        raise ValueError(
            f"column {name!r} of {self._name} is read only now, but Dask must compute all columns "
            "together to pair their rows; let the function read the same columns in every call"
        )

    def keys(self) -> list[str]:
        return names_in(self._table) or []


class LazySample:
    """What a report was given for one sample, before anything is computed.

    `sources` are the columns that the map's inputs come from, by their names.
    """

    def __init__(
        self, table: Table, sources: Mapping[str, Labelled], weight: Any, key: Any, name: str
    ) -> None:
        self.table, self.key, self.name, self._n_sources = table, key, name, len(sources)
        parts = list(key) if has_parts(key) else [key]
        self.arguments = [weight, *parts]
        labels = [f"key[{i}]" for i in range(len(parts))] if has_parts(key) else ["key"]
        self.named = dict(sources)
        self.unnamed: dict[int, Labelled] = {}  # by their places in `arguments`
        for place, label in enumerate([weight_argument(name), *labels]):
            argument = self.arguments[place]
            if isinstance(argument, str):
                self.named[argument] = self.column(argument)
            elif argument is not None:
                self.unnamed[place] = label, argument

    def column(self, name: str) -> Labelled:
        return f"column {name!r} of {self.name}", column_of(self.table, name, self.name)

    @property
    def is_lazy(self) -> bool:
        """Whether any of it is Dask's."""
        columns = [values for _, values in self._given]
        if isinstance(self.table, dict):
            columns += self.table.values()
        return not LAZY.isdisjoint(map(library_of, columns))

    @cached_property
    def share(self) -> float:
        """The share that gives about CHECKED_ROWS rows, if all columns are partitioned alike."""
        rows = count_rows(self._given, self._n_sources)
        return min(CHECKED_ROWS / rows, 1.0) if rows else 1.0

    @property
    def _given(self) -> list[Labelled]:
        return [*self.named.values(), *self.unnamed.values()]
