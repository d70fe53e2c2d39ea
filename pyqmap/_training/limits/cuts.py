"""Tell samples that were cut on a target from ones that end by themselves."""

import math
from collections.abc import Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.limits.ends import SampleEnd

# Where variables end by nature, for the low and for the high end: scores, percentages and angles.
_ANY_END = 0.0, 1.0, -1.0
_NATURAL_ENDS = (
    (*_ANY_END, -math.pi / 2, -math.pi, -90.0, -180.0),
    (*_ANY_END, math.pi / 2, math.pi, 2 * math.pi, 90.0, 100.0, 180.0, 360.0),
)


def cut_warning(name: str, ends: Sequence[SampleEnd], end: int) -> str:
    """A warning if both samples seem to have been cut at this `end`, where both stop; or ""."""
    sign, furthest = 2 * end - 1, max(own.extreme for own in ends)
    if not all(own.reaches(furthest) for own in ends) or not _are_level(ends):
        return ""
    natural = [sign * value for value in _NATURAL_ENDS[end]]
    if any(all(own.reaches(value) for own in ends) for value in natural):
        return ""
    if all(map(_is_flat, ends)):
        return ""
    value = f"{sign * _roundest(furthest - ends[0].step / 2, min(own.span for own in ends)):g}"
    return (
        f"both samples of {name!r} stop abruptly at {value}, so they seem to have been cut on it. "
        "No event can then cross that value, which biases the correction near it and hides any "
        "error in the cut's efficiency. Fit without the cut, and apply it to the corrected "
        f"values, as a job's `select_after` does. If {name!r} ends there by nature, give it that "
        "bound in `bounds`"
    )


def _are_level(ends: Sequence[SampleEnd]) -> bool:
    """Whether the density is about level up to the end, and neither fades nor piles up there.

    A target with few points on its grid always ends like that, and so shows nothing.
    """
    counts = []
    for own in ends:
        rows, depths = len(own.outwards), own.extreme - own.outwards
        count = int(np.clip(rows * constants.CUT_SHARE, *constants.CUT_ROWS))
        count = max(count, int(np.count_nonzero(depths < constants.POWER_CELLS * own.step)))
        if count >= rows // 2 or depths[-1] < constants.CUT_POINTS * own.step:
            return False
        counts.append(count)
    logs = [math.log(own.power(count)) for own, count in zip(ends, counts, strict=True)]
    noise = 1 / math.sqrt(sum(counts))
    return bool(abs(np.average(logs, weights=counts)) <= constants.CUT_POWER + 2.5 * noise)


def _is_flat(end: SampleEnd) -> bool:
    """Whether the sample is uniform over its whole range, as a toy or a phase is."""
    line = np.linspace(end.extreme, end.outwards[-1], len(end.outwards))
    distance = np.abs(end.outwards - line).max() / (line[0] - line[-1])
    return bool(distance <= constants.FLAT_DISTANCE + 2 / math.sqrt(len(line)))


def _roundest(value: float, tolerance: float) -> float:
    """The number with the fewest digits that is this close to a value."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(own for own in rounded if abs(own - value) <= tolerance)
