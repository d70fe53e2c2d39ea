"""The inputs of a chain as the search for frames reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Circle, as_float32, on_atoms
from pyqmap._model.limits import MAX_ATOMS
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats
from pyqmap._training.rows.tables import TrainingTable


@dataclass(frozen=True)
class InputColumn:
    """A control or a target, in the pilots of both samples."""

    name: str
    tables: Sequence[TrainingTable]
    circle: Circle | None = None
    is_label: bool = False
    known_sentinels: tuple[float, ...] = ()  # beside those that its values show

    @property
    def samples(self) -> list[Floats]:
        return [np.asarray(own.source.pilot.columns[self.name], np.float64) for own in self.tables]

    @property
    def values(self) -> Floats:
        """Those of the simulation, and then those of the data."""
        return np.concatenate(self.samples)

    @cached_property
    def sentinels(self) -> tuple[float, ...]:
        return tuple(sorted({*self.known_sentinels, *find_sentinels(self.values)}))

    def is_measured(self, values: Floats) -> NDArray[np.bool_]:
        return ~on_atoms(values, self.sentinels)


def find_sentinels(values: Floats) -> list[float]:
    """The values that stand for "not measured", such as -999, 9999, or -1 among positive values.

    They repeat, and are either further from the other values than those span, or the only negative
    ones. Zero is always a measurement.
    """
    distinct, counts = np.unique(values, return_counts=True)
    found: list[float] = []
    for order in slice(None), slice(None, None, -1):
        ordered, rows, most = distinct[order], counts[order], 0
        for count in range(1, min(MAX_ATOMS + 1, len(distinct) - 2)):
            rest, last = ordered[count:], ordered[count - 1]
            gap, span = abs(rest[0] - last), abs(rest[len(rest) * 9 // 10] - rest[0])
            is_far = gap > max(abs(rest[-1] - rest[0]), constants.FAR * span / len(rest))
            is_far |= gap > constants.FAR * span
            is_negative = last < 0 <= rest[0]
            if rows[count - 1] >= constants.MASS_ROWS:
                most = count if is_far or is_negative else most
            elif is_far and is_negative:
                most = count
        found += ordered[:most].tolist()
    twins = {as_float32(value) for value in found if as_float32(value) != value}
    return sorted(set(found) - twins - {0.0})
