"""Controls whose values may each need a correction of their own: categories and integers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants

Floats = NDArray[np.float64]

_LARGEST = 2.0**51  # beyond this, float64 has no room for a threshold between two integers


@dataclass(frozen=True, eq=False)
class ManyValues:
    """The values that a control takes in any row of any sample."""

    feature: int
    values: Floats  # increasing whole numbers
    is_category: bool  # so that the order of the values means nothing
    is_constant_in_sim: bool = False

    @classmethod
    def of(
        cls, feature: int, seen: Sequence[Floats], rows: int, is_category: bool
    ) -> "ManyValues | None":
        """From the values that each sample has, if the control is of this kind."""
        values = np.unique(np.concatenate(seen))
        is_whole = (values == np.rint(values)).all() and np.abs(values).max() < _LARGEST
        if not is_whole or len(values) <= constants.FEW_VALUES:
            return None
        if not is_category and rows < constants.ROWS_PER_VALUE * len(values):
            return None
        return cls(feature, values, is_category, len(seen) == 2 and len(seen[0]) == 1)

    @property
    def n_slots(self) -> int:
        """One for each value, and a last one for all values that no sample has."""
        return len(self.values) + 1

    def slots(self, column: Floats) -> NDArray[np.uint16]:
        found = np.searchsorted(self.values, column)
        found[self.values.take(found, mode="clip") != column] = len(self.values)
        return found.astype(np.uint16)

    def intervals(self) -> tuple[Floats, NDArray[np.uint16]]:
        """Thresholds on both sides of each value, and the slot of each interval that they make."""
        thresholds = np.union1d(self.values - 0.5, self.values + 0.5)
        return thresholds, self.slots(np.append(thresholds[0] - 0.5, thresholds + 0.5))
