"""Compute a Dask table's columns together: all rows, or a random part if they are too many."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pyqmap._tables import Table
from pyqmap._tables.events import has_parts
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.lookup import column_if_any, column_of, names_in
from pyqmap._tables.numbers import Labelled
from pyqmap._tables.pairing import computed, has_fixed_order
from pyqmap._tables.partitions import count_rows, random_part

CHECKED_ROWS = 1_000_000  # of each sample. More would hardly tighten the checks' limits.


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

        arguments = list(sample.arguments)
        for place, (_, values) in zip(sample.unnamed, found[len(named) :], strict=True):
            arguments[place] = values
        self.weight, *parts = arguments
        self.key = parts if has_parts(sample.key) else parts[0]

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
    """What `closure` was given for one sample, before anything is computed.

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
        for place, label in enumerate([f"{name}_weight", *labels]):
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
