"""Which values of each input both training samples had."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyqmap._model.circle import Circle

_LARGEST = sys.float_info.max
_FEW = 16  # intervals, up to which comparing with each is faster than a search
_FLOAT32_STEP = 2.0**-23


@dataclass(frozen=True)
class Intervals:
    """Closed intervals in increasing order, as `low, high, low, high, …`. There may be none.

    By default they hold every finite value. `csrc/coverage.hpp` states the same rule.
    """

    ends: tuple[float, ...] = (-_LARGEST, _LARGEST)

    def __post_init__(self) -> None:
        is_ordered = all(a <= b for a, b in pairwise((-_LARGEST, *self.ends, _LARGEST)))
        if len(self.ends) % 2 or not is_ordered:
            raise ValueError("the covered intervals are not pairs of ends in increasing order")

    @classmethod
    def of(cls, pairs: ArrayLike) -> "Intervals":
        """The union of some `(low, high)`. One that ends before it starts is empty."""
        ends: list[float] = []
        for low, high in sorted(np.reshape(pairs, (-1, 2)).astype(float).tolist()):
            low, high = max(low, -_LARGEST), min(high, _LARGEST)
            if low > high:
                continue
            if ends and low <= ends[-1]:
                ends[-1] = max(ends[-1], high)
            else:
                ends += low, high
        return cls(tuple(ends))

    @classmethod
    def common(cls, several: Iterable["Intervals"]) -> "Intervals":
        """The values that all of them hold."""
        lows, highs = cls().pairs.T
        for other in several:
            # Each piece of the result starts where an interval of one of the two does.
            starts = np.union1d(lows, other.pairs[:, 0])
            mine, theirs = highs.searchsorted(starts), other.pairs[:, 1].searchsorted(starts)
            is_in_both = np.append(lows, np.inf)[mine] <= starts
            is_in_both &= np.append(other.pairs[:, 0], np.inf)[theirs] <= starts
            lows = starts[is_in_both]
            highs = np.minimum(highs[mine[is_in_both]], other.pairs[theirs[is_in_both], 1])
        return cls.of(np.column_stack([lows, highs]))

    @cached_property
    def pairs(self) -> NDArray[np.float64]:
        """`[interval, end]`"""
        return np.array(self.ends, np.float64).reshape(-1, 2)

    def hold(self, values: ArrayLike, circle: Circle | None = None) -> NDArray[np.bool_]:
        """Which values lie in an interval. Those of a periodic input are wrapped first."""
        points = circle.wrap(values) if circle else np.asarray(values, np.float64)
        lows, highs = self._padded
        if len(highs) > _FEW:
            return np.asarray(points >= np.append(lows, np.nan)[highs.searchsorted(points)])
        held = np.zeros(len(points), bool)
        for low, high in zip(lows, highs, strict=True):
            held |= (points >= low) & (points <= high)
        return held

    @property
    def gaps(self) -> list[tuple[float, float]]:
        """The values that `hold` refuses, as `(low, high)`: those above `low`, up to `high`."""
        lows, highs = self._padded
        starts, ends = np.append(-np.inf, highs), np.append(np.nextafter(lows, -_LARGEST), np.inf)
        is_gap = (starts < ends) & (starts < _LARGEST) & (ends > -_LARGEST)
        return list(zip(starts[is_gap].tolist(), ends[is_gap].tolist(), strict=True))

    @cached_property
    def _padded(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The ends, moved out by what a cast to float32 can change. Whole numbers stay."""
        slack = np.where(self.pairs == np.floor(self.pairs), 0, np.abs(self.pairs) * _FLOAT32_STEP)
        highs = np.maximum.accumulate(self.pairs[:, 1] + slack[:, 1])
        return np.minimum.accumulate((self.pairs[:, 0] - slack[:, 0])[::-1])[::-1], highs
