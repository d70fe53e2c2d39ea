"""Where the training rows end, and how the targets go on beyond there.

An event beyond a border is carried to it along each target's trend, mapped there, and carried
back. docs/file-format.md states the steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from pyqmap._model.limits import MAX_BORDER_POINTS, MAX_BORDERS, MAX_MAGNITUDE

Table = tuple[float, ...]  # a number for each of a border's distances


@dataclass(frozen=True)
class Trend:
    """On either side, a value `v` at the border becomes `shift + scale * v` at some distance."""

    stage: int
    shifts: tuple[Table, Table]  # of the simulation and of the data
    scales: tuple[Table, Table]
    doubts: Table  # the variance of that continuation, in squared widths of the target
    is_passed_on: bool  # whether later stages read the target at the border too, and not as it is
    odds: tuple[Table, ...] = ()  # if any, for each side: a factor in favour of higher values

    def __post_init__(self) -> None:
        if len(self.odds) not in (0, 2):
            raise ValueError("the odds of a trend are not a pair")
        leasts = *[-MAX_MAGNITUDE] * 2, *[1 / MAX_MAGNITUDE] * 2, 0, *[1 / MAX_MAGNITUDE] * 2
        for least, table in zip(leasts, self.tables, strict=True):
            if not all(least <= number <= MAX_MAGNITUDE for number in table):
                raise ValueError("a number of a trend is out of range")

    @property
    def tables(self) -> tuple[Table, ...]:
        return (
            *self.shifts,
            *self.scales,
            self.doubts,
            *(self.odds or [(1.0,) * len(self.doubts)] * 2),
        )


@dataclass(frozen=True)
class Border:
    """The stages read any value of an input from `low` to `high` as `at`, which is not between.

    The trends are broken lines over `distances` from there, and constant beyond the last.
    """

    input: int
    low: float
    high: float
    at: float
    distances: Table = ()
    trends: tuple[Trend, ...] = ()

    def __post_init__(self) -> None:
        is_outside = not self.low < self.at < self.high and abs(self.at) <= MAX_MAGNITUDE
        if not (self.low < self.high and is_outside):
            raise ValueError("a border is not at an end of its interval, or outside it")
        if len(self.distances) > MAX_BORDER_POINTS:
            raise ValueError(f"a border has more than {MAX_BORDER_POINTS} distances")
        if not all(0 <= distance <= MAX_MAGNITUDE for distance in self.distances):
            raise ValueError("a number of a trend is out of range")
        if not all(a < b for a, b in pairwise(self.distances)):
            raise ValueError("the distances of a border are not increasing")
        if self.trends and (len(self.distances) < 2 or self.distances[0] != 0):
            raise ValueError("a trend needs two distances, from 0")
        if any(len(table) != len(self.distances) for own in self.trends for table in own.tables):
            raise ValueError("a trend does not match the distances of its border")

    def inverse(self) -> Self:
        trends = (
            replace(t, shifts=t.shifts[::-1], scales=t.scales[::-1], odds=t.odds[::-1])
            for t in self.trends
        )
        return replace(self, trends=tuple(trends))


def check_borders(borders: Sequence[Border], n_controls: int, n_stages: int) -> None:
    if len(borders) > MAX_BORDERS:
        raise ValueError(f"the map has more than {MAX_BORDERS} borders")
    for border in borders:
        if not 0 <= border.input < n_controls + n_stages:
            raise ValueError("a border names no input")
        own = border.input - n_controls  # the stage whose target it is
        stages = max(own, 0) - 1, *(t.stage for t in border.trends), n_stages
        if not all(a < b for a, b in pairwise(stages)):
            raise ValueError("the trends of a border are for earlier stages, or not in their order")
        if any(trend.stage == own and trend.is_passed_on for trend in border.trends):
            raise ValueError("the trend of a target along itself is passed on")
    if not all((a.input, a.high) <= (b.input, b.low) for a, b in pairwise(borders)):
        raise ValueError("the borders overlap, or are not in order")
