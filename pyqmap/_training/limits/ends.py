"""What the outermost rows of a sample say: whether it stops there, or has a tail.

If a sample stops at some value, the number of rows within a distance `d` of that value grows like
`d ** power`. A cut has the power 1, and a beta distribution has its second parameter. A tail can be
described in the same way from its furthest row, but its power is high, and rises with the number
of rows: a normal tail has about 4 in 5,000 rows, and 5.5 in 200,000.
"""

import math
from dataclasses import dataclass

import numpy as np

from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats


def outer_count(rows: int, copies: float) -> int:
    """How many of a sample's rows are its *outermost few*."""
    return round(max(constants.LIMIT_ROWS * copies, rows**0.5 / 2))


def is_step(outwards: Floats, span: float, width: float, step: float) -> bool:
    """Whether the density drops to nothing in a step at the greatest of these values.

    It does if the `span` of the outermost few rows is short beside their width, and the next such
    length holds few more rows. On a grid, the span is at least its `step`.
    """
    near, nearby = (np.count_nonzero(outwards >= outwards.max() - k * span) for k in (1, 2))
    is_short = span <= max(constants.LIMIT_SPAN * width, step)
    return bool(is_short and nearby <= constants.LIMIT_RISE * near)


@dataclass(frozen=True)
class SampleEnd:
    """One end of a sample. At the low end all signs are flipped, so that either runs upwards."""

    outwards: Floats  # the values, from the furthest inwards, with one of each event's near copies
    bound: float  # infinite if there is none
    step: float  # of the grid there, or 0
    width: float  # the typical conditional width of the outermost few rows
    shift: float  # how far their conditional medians lie beyond those of ordinary rows
    scatter: float  # how much those medians differ from one another

    @property
    def extreme(self) -> float:
        return float(self.outwards[0])

    @property
    def span(self) -> float:
        """The length that holds the outermost few rows."""
        last = outer_count(len(self.outwards), 1) - 1
        return max(self.extreme - float(self.outwards[last]), self.step)

    def reaches(self, value: float) -> bool:
        """Whether a value lies no further beyond the rows than the outermost few of them span."""
        return -self.step <= value - self.extreme <= self.span

    def stops(self, is_expected: bool = False) -> bool:
        """Whether the sample stops at a fixed value. It takes less to show an expected one."""
        if self._has_pile():
            return True
        longest = constants.STOP_SPAN * self.width
        if self.shift > self.width:
            # The furthest rows may just be those with the furthest inputs. At a fixed value, rows
            # with quite different medians end up together.
            longest = min(longest, max(constants.MOVING_SPAN * self.width, self.scatter))
        if self.span > max(longest, self.step):
            return False
        if is_step(self.outwards, self.span, self.width, self.step):
            return True
        return self._has_low_power(is_expected)

    def power(self, count: int) -> float:
        """The power that fits the outermost `count` rows best (Hill, 1975).

        Towards a bound, distances are those of the logarithm, in which a log-normal has a tail.
        """
        values = self.outwards[: count + 1]
        if math.isfinite(self.bound):
            values = -np.log(np.maximum(self.bound - values, np.finfo(float).tiny))
        depths = values[0] - values[1:]
        logs = np.log(depths[-1] / depths[depths > 0])
        return float(len(logs) / logs.sum()) if logs.sum() > 0 else math.inf

    def _has_low_power(self, is_expected: bool) -> bool:
        """Whether the outer quarter of the rows has a low power, or a quarter of those, and so on.

        That power must hold for each further quarter too. Otherwise it is low only because the
        rows include a narrow cluster, which has a tail of its own.
        """
        counts = len(self.outwards) // 4 ** np.arange(1, 16)
        counts = counts[counts >= constants.POWER_ROWS // 4]
        powers = np.array([self.power(count) for count in counts.tolist()])
        most = np.minimum(constants.POWER_GROWTH * np.log(counts), constants.MOST_POWER)
        if is_expected:
            most += constants.EXPECTED_POWER
        least_outer = powers / (1 + constants.POWER_DRIFT + constants.CLEAR_SIGMAS / counts**0.5)
        least_outer[self.extreme - self.outwards[counts] < constants.POWER_CELLS * self.step] = 0
        return any(
            least_outer[k + 1 :].max() <= powers[k] <= most[k] for k in range(len(counts) - 1)
        )

    def _has_pile(self) -> bool:
        """Whether the furthest value is a saturation that is no atom: far more rows share it."""
        _, counts = np.unique(self.outwards[: len(self.outwards) // 4], return_counts=True)
        usual = counts[:-1][-constants.LIMIT_ROWS :].max(initial=1)
        return bool(counts[-1] >= constants.MASS_ROWS * usual)
