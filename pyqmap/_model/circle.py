"""The values of a periodic variable."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyqmap._model.limits import MAX_MAGNITUDE


@dataclass(frozen=True)
class Circle:
    """The interval from `seam` up to `seam + period`, whose two ends are the same point."""

    seam: float
    period: float

    def __post_init__(self) -> None:
        if not -MAX_MAGNITUDE <= self.seam < self.end <= MAX_MAGNITUDE:
            raise ValueError(
                f"a period of {self.period:g} from {self.seam:g} is not positive, or too large"
            )

    @property
    def end(self) -> float:
        return self.seam + self.period

    @property
    def around_zero(self) -> "Circle":
        return Circle(-self.period / 2, self.period)

    def wrap(self, values: ArrayLike) -> NDArray[np.float64]:
        """The same points within the interval. A value inside it, or not finite, is unchanged."""
        given = np.asarray(values, np.float64)
        is_inside = (given >= self.seam) & (given < self.end)
        if is_inside.all():
            return given.copy()
        with np.errstate(invalid="ignore"):
            moved = self.seam + np.mod(given - self.seam, self.period)
        moved = np.where(moved < self.end, moved, self.seam)  # rounding can reach the end
        return np.where(is_inside | ~np.isfinite(given), given, moved)
