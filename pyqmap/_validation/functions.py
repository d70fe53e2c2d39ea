"""The findings of the user's functions: derived quantities and cuts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._validation.derived import ColumnsByName, Derived, Deriver
from pyqmap._validation.efficiencies import Efficiency, passing
from pyqmap._validation.findings import Quantity
from pyqmap._validation.quantities import quantity
from pyqmap._validation.rounding import Rounding
from pyqmap._validation.samples import Reading, Samples
from pyqmap._validation.statistics import Sums, Three
from pyqmap._validation.verdicts import RATIO_FALSE_ALARMS
from pyqmap._weighted import Weighted


class Functions:
    """They see the values that `map_events` gives, rounded as the data is."""

    def __init__(
        self,
        qmap: QuantileMap,
        reading: Reading,
        rounding: Rounding,
        samples: Samples,
        derived: Derived,
        cuts: Derived,
        n_judged: int,
    ) -> None:
        self.quantities: list[Quantity] = []
        self.by_event: list[str] = []  # those that needed the weights of whole events
        self.efficiencies: dict[str, Efficiency] = {}
        self._reading, self._rounding, self._derived, self._cuts = reading, rounding, derived, cuts
        if not (derived or cuts):
            return
        sources = reading.sim, reading.data
        self._deriver = deriver = Deriver(qmap, sources, samples, rounding.rounders)
        after = self._table(reading.corrected)
        for name, function in derived.items():
            columns = deriver.compared(f"derived[{name!r}]", function, after)
            self.quantities.append(quantity(name, columns, n_judged))
        for name, function in cuts.items():
            columns = deriver.compared(f"cuts[{name!r}]", function, after)
            sums = Three(*(_passing(name, column) for column in columns))
            self.efficiencies[name] = Efficiency(sums, RATIO_FALSE_ALARMS / len(cuts))

        labels = {f"derived[{n!r}]": n for n in derived} | {f"cuts[{n!r}]": n for n in cuts}
        self.by_event = [name for label, name in labels.items() if not deriver.is_per_row(label)]

    def add_replica(self, replica: QuantileMap) -> None:
        if not (self._derived or self._cuts):
            return
        table = self._table(self._reading.mapped(replica, {}))
        for found, (name, function) in zip(self.quantities, self._derived.items(), strict=True):
            found.add_replica(self._deriver.varied(f"derived[{name!r}]", function, table))
        for name, function in self._cuts.items():
            column = self._deriver.varied(f"cuts[{name!r}]", function, table)
            self.efficiencies[name].add_replica(_passing(name, column))

    def _table(self, corrected: Mapping[str, Any]) -> ColumnsByName:
        return self._deriver.corrected(self._rounding.columns(corrected))


def _passing(name: str, column: Weighted) -> Sums:
    if len(others := column.values[~np.isin(column.values, (0, 1))]):
        raise TypeError(
            f"cuts[{name!r}] gave {others[0]:g}, but a cut gives booleans; "
            "compare it with a threshold, or pass it in derived"
        )
    return passing(column.values == 1, column.weights)
