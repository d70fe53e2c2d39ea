"""Evaluate the user's derived quantities and cuts on all samples, and weight their values."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._tables import read_events
from pyqmap._validation.samples.equal_bits import in_one_type
from pyqmap._validation.samples.event_weights import event_weights
from pyqmap._validation.samples.reading import GivenSample
from pyqmap._validation.samples.rounding import Rounding
from pyqmap._validation.samples.selection import Flags
from pyqmap._validation.samples.standing_in import drawn_columns
from pyqmap._validation.samples.table import BeforeAfterData, Integers, WeightedTable
from pyqmap._validation.samples.user_tables import ColumnsByName, TableFunction, evaluate, flattened
from pyqmap._weighted import Numbers, Weighted


class LabelledFunction(NamedTuple):
    label: str  # for messages, such as "cuts['tight']"
    function: TableFunction


def labelled(argument: str, functions: Mapping[str, TableFunction]) -> dict[str, LabelledFunction]:
    return {
        name: LabelledFunction(f"{argument}[{name!r}]", function)
        for name, function in functions.items()
    }


class FunctionEvaluator:
    """Turns a function of a table into weighted columns.

    The function sees the values that `map_events` gives, rounded as the data is, and not spread.
    """

    def __init__(
        self,
        qmap: QuantileMap,
        sim: GivenSample,
        data: GivenSample,
        corrected: Mapping[str, Any],
        samples: BeforeAfterData[WeightedTable],
        passes: BeforeAfterData[Flags],
        rounding: Rounding,
    ) -> None:
        """`corrected` has every flat row of the targets, and `samples` has the final weights.

        Only those of their rows count that `passes` marks.
        """
        self._passes = passes
        self._controls, self._rounding = qmap._model.control_names, rounding
        self._given = {"sim": sim, "data": data}
        self._objects = {"sim": samples.before, "data": samples.data}
        self._restore = read_events(sim.table, qmap.inputs, qmap._codebooks).restore
        self._events = {  # the event of every flat row
            side: flattened(given.table, qmap.inputs, given.n_events, qmap._codebooks)[1]
            for side, given in self._given.items()
        }
        self._drawn = {side: drawn_columns(qmap, given) for side, given in self._given.items()}
        self._tables = BeforeAfterData(
            ColumnsByName(sim, self._drawn["sim"], rounding.rounders),
            self.sim_with(corrected),
            ColumnsByName(data, self._drawn["data"], rounding.rounders),
        )
        self._by_event: set[str] = set()  # labels

    def sim_with(self, targets: Mapping[str, Any]) -> ColumnsByName:
        """The simulation with these flat columns for its targets, rounded and in its own shape."""
        rounded = self._rounding.rounded(targets)
        restored = self._restore(rounded.values(), len(self._controls))
        replaced = self._drawn["sim"] | dict(zip(rounded, restored, strict=True))
        return ColumnsByName(self._given["sim"], replaced, self._rounding.rounders)

    def on_all(self, function: LabelledFunction) -> BeforeAfterData[Weighted]:
        """The function's finite values in each sample, with their weights."""
        sides = "sim", "sim", "data"
        results = []
        for side, table, passes in zip(sides, self._tables, self._passes, strict=True):
            values, events = evaluate(*function, table, self._given[side])
            if not np.array_equal(events, self._events[side]):
                self._by_event.add(function.label)
            results.append((side, passes, values, events))
        columns = [self._weighted(function, *result) for result in results]
        for name, column in zip(("sim", "the corrected sim", "data"), columns, strict=True):
            if not column.weights.sum() > 0:
                raise ValueError(
                    f"{function.label} has {len(column.values)} finite values in {name}, without "
                    "a positive total weight; check the function"
                )
        converted = in_one_type([column.values for column in columns])
        return BeforeAfterData(*map(Weighted, converted, (column.weights for column in columns)))

    def on_sim(self, function: LabelledFunction, table: ColumnsByName, passes: Flags) -> Weighted:
        """The same on a table from `sim_with`. The function must have been through `on_all`."""
        values, events = evaluate(*function, table, self._given["sim"])
        return self._weighted(function, "sim", passes, values, events)

    def is_by_event(self, function: LabelledFunction) -> bool:
        """Whether `on_all` got other than one value for each object, and used events' weights."""
        return function.label in self._by_event

    def _weighted(
        self,
        function: LabelledFunction,
        side: str,
        passes: Flags,
        values: Numbers,
        events: Integers,
    ) -> Weighted:
        """Only finite values are kept, so a function selects by giving NaN or None."""
        kept = self._given[side].kept
        if self.is_by_event(function) or len(values) != len(kept):
            column = Weighted(values, self._event_weights[side][events])
        else:
            column = Weighted(values[kept], self._objects[side].weights).select(passes)
        return column.select(np.isfinite(column.values))

    @cached_property
    def _event_weights(self) -> dict[str, Numbers]:
        return event_weights(self._given, self._objects, self._events, self._controls)
