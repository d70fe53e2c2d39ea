"""Evaluate the user's derived quantities, and find the weight of each value."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._tables import Table, numbers, read_events, read_sample
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.lists import has_structure, to_awkward
from pyqmap._tables.lookup import column_of, names_in
from pyqmap._validation.findings import Three
from pyqmap._validation.reweight import balance
from pyqmap._validation.samples import GivenTable, Sample, Samples, in_one_type
from pyqmap._validation.statistics import Floats, Indices
from pyqmap._weighted import Weighted

Derived = Mapping[str, Callable[[Table], Any]]

_LEADING = 2  # objects whose controls an event is reweighted in


class ColumnsByName:
    """What a derived function gets: NumPy arrays, or awkward ones for jagged columns.

    A column is also an attribute, as it is in pandas and awkward.
    """

    def __init__(self, source: GivenTable, replaced: Mapping[str, Any]) -> None:
        self._source, self._replaced = source, replaced

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"the table was indexed with {name!r:.40}; read one column at a time")
        table = self._replaced if name in self._replaced else self._source.table
        values = _in_memory(column_of(table, name, self._source.name))
        label = f"column {name!r} of {self._source.name}"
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
        self,
        qmap: QuantileMap,
        sources: Sequence[GivenTable],
        corrected: Mapping[str, Any],
        samples: Samples,
    ) -> None:
        sim, data = sources
        self._controls, self._samples = qmap._model.controls, samples
        flat = read_events(sim.table, qmap.inputs)
        restored = flat.restore(corrected.values(), len(self._controls))
        self._sources = Three(sim, sim, data)
        self._tables = Three(
            ColumnsByName(sim, {}),
            ColumnsByName(sim, dict(zip(corrected, restored, strict=True))),
            ColumnsByName(data, {}),
        )
        self._lengths = {s.name: len(_in_memory(s.table[qmap.inputs[0]])) for s in sources}
        self._events = {  # for each row of a sample, before any was dropped
            s.name: _flattened(s.table, qmap.inputs, self._lengths[s.name])[1] for s in sources
        }

    def __call__(self, name: str, function: Callable[[Table], Any]) -> Three[Weighted]:
        """Only finite values count, so NaN or `None` makes a selection."""
        results = [
            self._evaluate(name, function, table, source)
            for table, source in zip(self._tables, self._sources, strict=True)
        ]
        pairs = list(zip(results, self._sources, strict=True))
        if all(np.array_equal(events, self._events[s.name]) for (_, events), s in pairs):
            values = [result[source.kept] for (result, _), source in pairs]
            weights = [sample.weights for sample in self._samples]
        else:
            values = [result for result, _ in results]
            weights = [self._event_weights[source.name][events] for (_, events), source in pairs]
        finite = [
            Weighted(v, w).select(np.isfinite(v)) for v, w in zip(values, weights, strict=True)
        ]
        for label, column in zip(("sim", "the corrected sim", "data"), finite, strict=True):
            if not column.weights.sum() > 0:
                raise ValueError(
                    f"derived[{name!r}] has {len(column.values)} finite values in {label}, without "
                    "a positive total weight; check the function"
                )
        return Three(
            *map(Weighted, in_one_type([c.values for c in finite]), (c.weights for c in finite))
        )

    def _evaluate(
        self, name: str, function: Callable[[Table], Any], table: Table, source: GivenTable
    ) -> tuple[Floats, Indices]:
        label, n_events = f"derived[{name!r}]", self._lengths[source.name]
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
        objects and in the controls of their first few.
        """
        sides = [
            (self._sources.before, self._samples.before),
            (self._sources.data, self._samples.data),
        ]
        fillers = {c: min(sample.columns[c].min() for _, sample in sides) for c in self._controls}
        sim, data = (self._whole_events(source, sample, fillers) for source, sample in sides)
        factors = balance(sim, data, list(sim.columns))
        return {"sim": sim.weights * factors[0], "data": data.weights * factors[1]}

    def _whole_events(
        self, source: GivenTable, sample: Sample, fillers: Mapping[str, Any]
    ) -> Sample:
        events, n_events = self._events[source.name][source.kept], self._lengths[source.name]
        counts = np.bincount(events, minlength=n_events)
        firsts = np.cumsum(counts) - counts
        columns = {"the number of objects": counts.astype(np.float64)}
        for name, filler in fillers.items():
            for place in range(_LEADING):
                values = sample.columns[name].take(firsts + place, mode="clip")
                columns[f"{name}[{place}]"] = np.where(counts > place, values, filler)
        if source.weight is None:
            return Sample(columns, np.ones(n_events))
        argument = f"{source.name}_weight"
        given = source.table[source.weight] if isinstance(source.weight, str) else source.weight
        weights, rows = _flattened({argument: given}, [argument], n_events)
        if not np.array_equal(rows, np.arange(n_events)):
            raise ValueError(
                f"{argument} is per object, but a derived quantity is not; "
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
