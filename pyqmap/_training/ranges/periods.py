"""Recognise an angle from its values."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Circle
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats

_ANGLES = [Circle(seam, period) for period in (math.tau, 360.0) for seam in (0.0, -period / 2)]
_COMPASS_POINTS = int(constants.SEAM_ROWS / constants.SEAM_REACH) + 1  # at most


def find_period(columns: Sequence[NDArray[Any]]) -> Circle | None:
    """The circle of 2π or 360 that one variable's values fill, given its column in each sample.

    If the samples count from different seams, it is the last sample's circle. One of them may then
    have no events near its own seam, as long as the other shows that the variable is an angle.
    """
    if together := _circle_of(np.concatenate(columns, dtype=float)):
        return together
    each = [_circle_of(column.astype(float)) for column in columns]
    if len({circle and circle.period for circle in each}) == 1:
        return each[-1]
    for shown in filter(None, each):
        turns = [own for own in _ANGLES if own.period == shown.period]
        holding = [[own for own in turns if is_within(own, column)] for column in columns]
        if all(holding) and not all(shown in own for own in holding):
            return holding[-1][0]
    return None


def seam_of(values: NDArray[Any], period: float) -> float:
    """Where values of a known period are counted from: 0, minus half a period, or their least."""
    for seam in 0.0, -period / 2:
        if is_within(Circle(seam, period), values):
            return seam
    return float(values.min())


def _circle_of(values: Floats) -> Circle | None:
    return next((own for own in _ANGLES if is_within(own, values) and _closes(own, values)), None)


def is_within(circle: Circle, values: NDArray[Any]) -> bool:
    """Whether no value lies beyond an end, other than by rounding."""
    slack = constants.SEAM_ROUNDING * circle.period
    low, high = circle.seam - slack, circle.end + slack
    return len(values) > 0 and bool(low <= values.min() and values.max() <= high)


def _closes(circle: Circle, values: Floats) -> bool:
    """Whether the values run on across the seam as they do on either side of it."""
    turns = (values - circle.seam) / circle.period  # from 0 to 1
    is_far = max(turns.min(), 1 - turns.max()) > constants.SEAM_GAP
    if is_far and len(np.unique(turns[: 10 * _COMPASS_POINTS])) > _COMPASS_POINTS:
        return False  # as for most columns, which are so spared a sort
    points = np.unique(turns)
    if _is_compass(points):  # whose points lie far apart, so that their shares may differ more
        return _imbalance(turns, 1.5 * (points[1] - points[0])) <= constants.SEAM_IMBALANCE**2
    if len(points) < 2 * constants.SEAM_ROWS:
        return False
    # Distinct values count here, so that an atom at 0, such as a calm wind, counts once.
    nearest, reaches = np.array([points, 1 - points[::-1]])[:, [0, constants.SEAM_ROWS - 1]].T
    widest_gaps = np.clip(reaches / 2, constants.SEAM_ROUNDING, constants.SEAM_GAP)
    if (nearest > widest_gaps).any() or reaches.max() > constants.SEAM_REACH:
        return False
    width = max(*reaches, constants.SEAM_GAP)
    return _imbalance(turns, width) <= constants.SEAM_IMBALANCE and not _has_kink(turns, width)


def _has_kink(turns: Floats, width: float) -> bool:
    """Whether the density is level on one side of the seam, and climbs steeply on the other.

    So it is for a spectrum that rises from zero, and whose tail was cut at about one period.
    """
    inside, rises = turns[(turns > 0) & (turns < 1)], []
    for distances in inside, 1 - inside:
        near, wide = (int(np.sum(distances <= k * width)) for k in (1, 4))
        rises.append(wide / max(4 * near, 1))
    level, steep = sorted(rises)
    return bool(
        1 / constants.SEAM_LEVEL < level < constants.SEAM_LEVEL and steep > constants.SEAM_RISE
    )


def _imbalance(turns: Floats, width: float) -> float:
    """The ratio of the rows on either side of the seam. It is large for a spectrum that was cut."""
    inside = turns[(turns > 0) & (turns < 1)]
    fewer, more = sorted([int(np.sum(inside <= width)), int(np.sum(inside >= 1 - width))])
    return more / max(fewer, 1)


def _is_compass(points: Floats) -> bool:
    """Whether they divide the circle evenly, and so coarsely that the seam has few neighbours."""
    if not 8 <= len(points) <= _COMPASS_POINTS:
        return False
    steps, across = np.diff(points), points[0] + 1 - points[-1]
    if abs(across) > constants.SEAM_ROUNDING:  # or else both ends are among the points
        steps = np.append(steps, across)
    return bool(np.ptp(steps) < constants.SEAM_ROUNDING)
