"""One sample's conditional distribution of a target, in terms of its stage's parts."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

from pyqmap._model.limits import (
    MAX_KNOTS,
    MAX_MAGNITUDE,
    MAX_QUANTILE,
    MAX_WARP_TABLES,
    MAX_WARP_VALUES,
)

Link = Literal["identity", "exp", "logistic"]

_MAX_EXPONENT = 300  # the links clip their argument to this size


class Term(NamedTuple):
    part: int  # an index into the stage's parts
    coefficient: float = 1.0


@dataclass(frozen=True)
class Sum:
    """`link(bias + Σ coefficient * part)`: a number for each event."""

    bias: float = 0.0
    terms: tuple[Term, ...] = ()
    link: Link = "identity"

    def __post_init__(self) -> None:
        _check_link(self.link, self.bias, *(term.coefficient for term in self.terms))

    def reach(self, of_parts: Sequence[float]) -> float:
        """A bound on the sum's size, given each part's `reach`. Infinite if it could overflow."""
        inner = abs(self.bias)
        for term in self.terms:
            inner += abs(term.coefficient) * of_parts[term.part]
        return _reach_through(self.link, inner)


def _check_link(link: Link, *numbers: float) -> None:
    if link not in get_args(Link):
        raise ValueError(f"the link {link!r} is unknown")
    if not all(abs(number) <= MAX_MAGNITUDE for number in numbers):
        raise ValueError(f"a bias or coefficient is not finite, or exceeds {MAX_MAGNITUDE}")


def _reach_through(link: Link, inner: float) -> float:
    """A bound on the size of `link(t)`, where the size of `t` is at most `inner`."""
    if not inner <= MAX_QUANTILE:
        return math.inf
    if link == "exp":
        return math.exp(min(inner, _MAX_EXPONENT))
    return 1.0 if link == "logistic" else inner


@dataclass(frozen=True)
class Tail:
    """Quantiles beyond an outermost level: its *knots*. Beyond 0.99 they are at 0.995, 0.9975, ...

    Knot `k` lies `width * stretch * knots[k]` beyond that level's quantile, where `width` is the
    quantile's distance from the middle level's. docs/file-format.md has the rule near a bound.
    """

    knots: tuple[float, ...]
    least_width: float = 0.0
    stretch: Sum = Sum(1.0)

    def __post_init__(self) -> None:
        if not 1 <= len(self.knots) <= MAX_KNOTS:
            raise ValueError(f"a tail needs 1 to {MAX_KNOTS} knots")
        if not all(a < b for a, b in pairwise((0, *self.knots, math.inf))):
            raise ValueError("the knots of a tail are not positive and increasing")
        if not 0 <= self.least_width <= MAX_MAGNITUDE:
            raise ValueError(f"the least width of a tail is negative, or exceeds {MAX_MAGNITUDE}")


@dataclass(frozen=True)
class Warp:
    """A broken line from a target's values to the *places* among which its quantiles lie.

    Each table gives a place for each of `values`. An event's own line is the mean of the tables
    under its `weights`. So a narrow peak or a gap stays at its values, whatever share it holds.
    """

    values: tuple[float, ...]
    tables: tuple[tuple[float, ...], ...]
    weights: tuple[Sum, ...] = (Sum(1.0),)

    def __post_init__(self) -> None:
        if not 2 <= len(self.values) <= MAX_WARP_VALUES:
            raise ValueError(f"a warp needs 2 to {MAX_WARP_VALUES} values")
        if not 1 <= len(self.tables) == len(self.weights) <= MAX_WARP_TABLES:
            raise ValueError(f"a warp needs 1 to {MAX_WARP_TABLES} tables, and a weight for each")
        for numbers in self.values, *self.tables:
            if len(numbers) != len(self.values):
                raise ValueError("a table of a warp does not match its values")
            if not all(a < b for a, b in pairwise((-MAX_MAGNITUDE, *numbers, MAX_MAGNITUDE))):
                raise ValueError(f"a warp is not increasing, or reaches {MAX_MAGNITUDE}")


@dataclass(frozen=True)
class Side:
    """One sample's distribution of a target::

        q[j] = offset + factor * link(location + scale * levels[j])

    With atoms, the quantiles describe the continuum alone. `shares[k]`, clipped to [0, 1], is the
    chance of atom `k` for an event that is on none before it. At an end that has atoms, the
    continuum stops at that entry of `edges`. With a `warp`, the quantiles and the tails are places.
    A value that is moved to this side is kept within its `limits`.
    """

    levels: tuple[Sum, ...]
    location: Sum = Sum(0.0)
    scale: Sum = Sum(1.0)
    shares: tuple[Sum, ...] = ()
    edges: tuple[float | None, float | None] = (None, None)
    link: Link = "identity"
    offset: float = 0.0
    factor: float = 1.0
    tails: tuple[Tail | None, Tail | None] = (None, None)
    bends: tuple[float, float] = (1.0, 1.0)  # between the outermost two levels at each end
    warp: Warp | None = None
    limits: tuple[float | None, float | None] = (None, None)
    scales_from: float | None = None  # a greater value moves by the same factor as this one
    far_factor: float = 1.0  # and far beyond it, by this many times that factor

    def __post_init__(self) -> None:
        _check_link(self.link, self.offset, self.factor)
        if self.link == "identity" and (self.offset, self.factor) != (0, 1):
            raise ValueError("a side has an offset or a factor, but no link")
        if self.scales_from is not None and not 0 < self.scales_from < math.inf:
            raise ValueError("a side scales from a value that is not positive")
        if not 0.8 <= self.far_factor <= 1.25:  # or a result could fall as its target rises
            raise ValueError("the far factor of a side is not from 0.8 to 1.25")

    @property
    def n_knots(self) -> tuple[int, ...]:
        return tuple(len(tail.knots) if tail else 0 for tail in self.tails)

    @property
    def within(self) -> tuple[float, float]:
        """The `limits`, infinite where it has none."""
        low, high = self.limits
        return -math.inf if low is None else low, math.inf if high is None else high

    def sums(self) -> Iterator[Sum]:
        """The location, the scale, the levels, the tails' stretches, the shares and the weights."""
        stretches = (tail.stretch if tail else Sum(1.0) for tail in self.tails)
        yield from (self.location, self.scale, *self.levels, *stretches, *self.shares)
        if self.warp:
            yield from self.warp.weights

    def with_sums(self, change: Callable[[Sum], Sum]) -> "Side":
        """This side with `change` applied to each of its `sums`."""
        low, high = (tail and replace(tail, stretch=change(tail.stretch)) for tail in self.tails)
        return replace(
            self,
            location=change(self.location),
            scale=change(self.scale),
            levels=tuple(map(change, self.levels)),
            shares=tuple(map(change, self.shares)),
            tails=(low, high),
            warp=self.warp and replace(self.warp, weights=tuple(map(change, self.warp.weights))),
        )

    def reach(self, of_parts: Sequence[float]) -> float:
        """A bound on the size of any quantile, plus one on any stretch, share or warp's weight."""
        location, scale, *rest = (total.reach(of_parts) for total in self.sums())
        levels, others = rest[: len(self.levels)], rest[len(self.levels) :]
        linked = _reach_through(self.link, location + scale * max(levels, default=0))
        return abs(self.offset) + abs(self.factor) * linked + max(others)
