"""Call one of the user's functions on one sample, and flatten what it returns."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pyqmap._tables import Events, Table, numbers, read_sample
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.lists import has_structure, to_awkward
from pyqmap._tables.lookup import column_of, names_in
from pyqmap._validation.samples.defined import DefinedTable
from pyqmap._validation.samples.reading import GivenSample
from pyqmap._validation.samples.rounding import Rounders
from pyqmap._validation.samples.table import Integers
from pyqmap._weighted import Numbers

TableFunction = Callable[[Table], Any]


class ColumnsByName:
    """The table that a user's function gets: NumPy arrays, or awkward ones for jagged columns.

    A column of `replaced` is given as it is. Any other comes from the user's table, and is rounded
    if `rounders` names it. A column is also an attribute, as it is in pandas and awkward.
    """

    def __init__(self, given: GivenSample, replaced: Mapping[str, Any], rounders: Rounders) -> None:
        self._given, self._replaced, self._rounders = given, replaced, rounders

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"the table was indexed with {name!r:.40}; read one column at a time")
        if isinstance(self._given.table, DefinedTable):
            name = self._given.table.meant_by(name)
        table = self._replaced if name in self._replaced else self._given.table
        values = column_of(table, name, self._given.name)
        label = f"column {name!r} of {self._given.name}"
        if library_of(values) in LAZY:
            raise TypeError(f"{label} is Dask's, but the map's inputs are not; compute it first")
        if name in self._rounders and name not in self._replaced:
            flat = Events([(label, values)], []).flattened()
            [values] = flat.restore([self._rounders[name](flat.columns[0][:])], 0)
        if has_structure(values):
            return to_awkward(values, label)
        try:
            return numbers(values, label).copy()  # the function may work in place
        except TypeError:  # labels or dates, which can make a selection
            return values if library_of(values) == "awkward" else np.array(values)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self.keys():
            raise AttributeError(f"the table has no column {name!r}")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> list[str]:
        return names_in(self._given.table) or []


def evaluate(
    label: str, function: TableFunction, table: ColumnsByName, given: GivenSample
) -> tuple[Numbers, Integers]:
    """The function's flat values on a table of `given`, and the event that each belongs to."""
    try:
        result = function(table)
    except Exception as error:
        error.add_note(f"in {label} on {given.name}, whose columns are read as table[name]")
        raise
    is_column = np.iterable(result) and not isinstance(result, Mapping | ColumnsByName)
    if not is_column or len(result) != given.n_events:
        found = f"{len(result)} rows" if is_column else f"{result!r:.40}"
        raise ValueError(
            f"{label} gave {found} for the {given.n_events} events of {given.name}; "
            "return a row for each event, with NaN for those to leave out"
        )
    columns, events = flattened({label: result}, [label], given.n_events)
    return columns[label], events


def check_booleans(label: str, values: Numbers) -> None:
    """Refuse a cut whose finite values are not all 0 or 1."""
    others = values[~np.isin(values, (0, 1))]
    if len(others):
        raise TypeError(
            f"{label} gave {others[0]:g}, but a cut gives booleans; "
            "compare it with a threshold, or pass it in derived"
        )


def flattened(
    table: Table, names: Sequence[str], n_events: int, texts: Collection[str] = ()
) -> tuple[dict[str, Any], Integers]:
    """The named columns as flat arrays, and the event that each flat row belongs to."""
    sample = read_sample(
        table,
        names,
        None,
        np.arange(n_events),
        table_name="closure",
        weight_name="weight",
        texts=texts,
    )
    return sample.columns, sample.keys[0]
