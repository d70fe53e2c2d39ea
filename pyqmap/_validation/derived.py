"""Evaluate the user's derived quantities and cuts, and find the weight of each value."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._tables import Events, Table, numbers, read_events, read_sample
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.lists import has_structure, to_awkward
from pyqmap._tables.lookup import column_of, names_in
from pyqmap._validation.reweight import balance
from pyqmap._validation.samples import GivenTable, Sample, Samples, in_one_type
from pyqmap._validation.statistics import Floats, Indices, Three
from pyqmap._weighted import Weighted

Derived = Mapping[str, Callable[[Table], Any]]

Rounders = Mapping[str, Callable[[Floats], Floats]]

_LEADING = 2  # objects whose controls an event is reweighted in


class ColumnsByName:
    """What a derived function gets: NumPy arrays, or awkward ones for jagged columns.

    A column is also an attribute, as it is in pandas and awkward.
    """

    def __init__(self, source: GivenTable, replaced: Mapping[str, Any], rounders: Rounders) -> None:
        self._source, self._replaced, self._rounders = source, replaced, rounders

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"the table was indexed with {name!r:.40}; read one column at a time")
        table = self._replaced if name in self._replaced else self._source.table
        values = _in_memory(column_of(table, name, self._source.name))
        label = f"column {name!r} of {self._source.name}"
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
        return names_in(self._source.table) or []


class Deriver:
    """Turns a function of a table into three weighted columns."""

    def __init__(
        self, qmap: QuantileMap, sources: Sequence[GivenTable], samples: Samples, rounders: Rounders
    ) -> None:
        self._rounders = rounders
        self._sources = {source.name: source for source in sources}
        self._samples = {"sim": samples.before, "data": samples.data}
        self._controls = qmap._model.controls
        self._per_row: dict[str, bool] = {}  # whether a function gives a value for each flat row
        self._restore = read_events(self._sources["sim"].table, qmap.inputs).restore
        self._events = {  # for each row of a sample, before any was dropped
            s.name: _flattened(s.table, qmap.inputs, s.n_events)[1] for s in sources
        }

    def corrected(self, targets: Mapping[str, Any]) -> ColumnsByName:
        """The simulation with other targets, which are given as flat columns."""
        restored = zip(targets, self._restore(targets.values(), len(self._controls)), strict=True)
        return ColumnsByName(self._sources["sim"], dict(restored), self._rounders)

    def is_per_row(self, label: str) -> bool:
        return self._per_row[label]

    def compared(
        self, label: str, function: Callable[[Table], Any], after: Table
    ) -> Three[Weighted]:
        before, data = (ColumnsByName(own, {}, self._rounders) for own in self._sources.values())
        tables = before, after, data
        sources = [self._sources[side] for side in ("sim", "sim", "data")]
        results = list(map(partial(self._evaluate, label, function), tables, sources))
        pairs = list(zip(results, sources, strict=True))
        per_row = all(np.array_equal(events, self._events[s.name]) for (_, events), s in pairs)
        self._per_row[label] = per_row
        finite = [self._weighted(label, *result, source) for result, source in pairs]
        for name, column in zip(("sim", "the corrected sim", "data"), finite, strict=True):
            if not column.weights.sum() > 0:
                raise ValueError(
                    f"{label} has {len(column.values)} finite values in {name}, without "
                    "a positive total weight; check the function"
                )
        return Three(
            *map(Weighted, in_one_type([c.values for c in finite]), (c.weights for c in finite))
        )

    def varied(self, label: str, function: Callable[[Table], Any], after: Table) -> Weighted:
        """A function that was `compared`, on the simulation as a replica corrects it."""
        sim = self._sources["sim"]
        return self._weighted(label, *self._evaluate(label, function, after, sim), sim)

    def _weighted(
        self, label: str, values: Floats, events: Indices, source: GivenTable
    ) -> Weighted:
        """Only finite values count, so NaN or `None` makes a selection."""
        if self._per_row[label] and len(values) == len(source.kept):
            column = Weighted(values[source.kept], self._samples[source.name].weights)
        else:
            column = Weighted(values, self._event_weights[source.name][events])
        return column.select(np.isfinite(column.values))

    def _evaluate(
        self, label: str, function: Callable[[Table], Any], table: Table, source: GivenTable
    ) -> tuple[Floats, Indices]:
        n_events = source.n_events
        try:
            result = function(table)
        except Exception as error:
            error.add_note(f"in {label} on {source.name}, whose columns are read as table[name]")
            raise
        is_column = np.iterable(result) and not isinstance(result, Mapping | ColumnsByName)
        if not is_column or len(result) != n_events:
            found = f"{len(result)} rows" if is_column else f"{result!r:.40}"
            raise ValueError(
                f"{label} gave {found} for the {n_events} events of {source.name}; "
                "return a row for each event, with NaN for those to leave out"
            )
        columns, events = _flattened({label: result}, [label], n_events)
        return columns[label], events

    @cached_property
    def _event_weights(self) -> dict[str, Floats]:
        """For quantities of whole events or of pairs, where the map's inputs are per object.

        The objects' own factors do not serve, so events are reweighted afresh: in their number of
        objects, in the controls of their first few, and in the controls' means and extremes.
        """
        sides = [(source, self._samples[name]) for name, source in self._sources.items()]
        fillers = {c: min(sample.columns[c].min() for _, sample in sides) for c in self._controls}
        sim, data = (self._whole_events(source, sample, fillers) for source, sample in sides)
        factors = balance(sim, data, list(sim.columns))
        return {"sim": sim.weights * factors[0], "data": data.weights * factors[1]}

    def _whole_events(
        self, source: GivenTable, sample: Sample, fillers: Mapping[str, Any]
    ) -> Sample:
        events, n_events = self._events[source.name][source.kept], source.n_events
        counts = np.bincount(events, minlength=n_events)
        firsts = np.cumsum(counts) - counts
        columns = {"the number of objects": counts.astype(np.float64)}
        for name, filler in fillers.items():
            for place in range(_LEADING):
                values = sample.columns[name].take(firsts + place, mode="clip")
                columns[f"{name}[{place}]"] = np.where(counts > place, values, filler)
            values = sample.columns[name].astype(np.float64)
            for join in np.add, np.minimum, np.maximum:
                columns[f"{join.__name__} of {name}"] = joint = np.full(n_events, filler, float)
                joint[counts > 0] = join.reduceat(values, firsts[counts > 0])
            columns[f"add of {name}"] /= np.maximum(counts, 1)
        if source.weight is None:
            return Sample(columns, np.ones(n_events))
        argument = f"{source.name}_weight"
        given = source.table[source.weight] if isinstance(source.weight, str) else source.weight
        weights, rows = _flattened({argument: given}, [argument], n_events)
        if not np.array_equal(rows, np.arange(n_events)):
            raise ValueError(
                f"{argument} is per object, but a derived quantity or a cut is not; "
                "give a weight for each event, or derive a value for each object"
            )
        finite = np.where(np.isfinite(weights[argument]), weights[argument], 0).astype(np.float64)
        return Sample(columns, finite / np.abs(finite).max())


def _in_memory(column: Any) -> Any:
    return column.compute() if library_of(column) in LAZY else column


def _flattened(table: Table, names: Sequence[str], n_events: int) -> tuple[dict[str, Any], Indices]:
    """Flat columns, and the event of each row."""
    sample = read_sample(
        table, names, None, np.arange(n_events), table_name="closure", weight_name="weight"
    )
    return sample.columns, sample.keys[0]
