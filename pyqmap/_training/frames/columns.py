"""The inputs of a chain as the search for frames reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Circle, on_atoms
from pyqmap._training.ranges.sentinels import find_sentinels
from pyqmap._training.rows.sample import Floats
from pyqmap._training.rows.tables import TrainingTable, constant_in_sim


@dataclass(frozen=True)
class InputColumn:
    """A control or a target, in the pilots of both samples."""

    name: str
    tables: Sequence[TrainingTable]
    circle: Circle | None = None
    is_label: bool = False
    known_sentinels: tuple[float, ...] = ()  # beside those that its values show
    is_control: bool = False

    @property
    def samples(self) -> list[Floats]:
        return [np.asarray(own.source.pilot.columns[self.name], np.float64) for own in self.tables]

    @property
    def values(self) -> Floats:
        """Those of the simulation, and then those of the data."""
        return np.concatenate(self.samples)

    @property
    def sim_constant(self) -> float | None:
        """The value of a control for which the simulation has only one, and the data others."""
        return constant_in_sim(self.tables, [self.name]).get(self.name) if self.is_control else None

    @cached_property
    def sentinels(self) -> tuple[float, ...]:
        return tuple(sorted({*self.known_sentinels, *find_sentinels(self.values)}))

    def is_measured(self, values: Floats) -> NDArray[np.bool_]:
        return ~on_atoms(values, self.sentinels)
