"""The values that a target with a step can take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_BITS = 52  # of a mantissa


class Grid(NamedTuple):
    """The values `origin + k * step`.

    A grid with a `mantissa` has only those of them that a float of so many bits can hold. Its
    spacing then doubles at each power of two.
    """

    step: float
    origin: float = 0.0
    mantissa: int | None = None

    def steps_at(self, values: Any) -> NDArray[np.float64]:
        """The spacing of the points around each value."""
        if self.mantissa is None:
            return np.full(np.shape(values), self.step)
        sizes = np.nan_to_num(np.abs(values, dtype=np.float64)).clip(min=self.step)
        return np.asarray(np.ldexp(0.5, np.frexp(sizes)[1] - self.mantissa).clip(min=self.step))

    def spread(self, values: Any, draws: Any) -> NDArray[np.float64]:
        """Points of the grid, each moved within its own cell by a draw from 0 to 1."""
        offsets = draws - 0.5
        # The cell of a power of two is narrower on the side towards zero. So a first move finds
        # the side, and the spacing there sets the real move.
        first_move = values + offsets * self.steps_at(values)
        return np.asarray(values + offsets * self.steps_at(first_move))
