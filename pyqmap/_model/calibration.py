"""A whole map: a chain of stages, each with the quantiles of its target on two sides."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, get_args

from pyqmap._model.forest import Forest
from pyqmap._model.levels import checked_alphas
from pyqmap._model.limits import MAX_INPUTS, MAX_MAGNITUDE, MAX_PARTS, MAX_QUANTILE, MAX_TRUNKS
from pyqmap._model.network import Network, Trunk
from pyqmap._model.target import Target

Part = Forest | Network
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
        """A bound on the size of the sum, from one on each part. Infinite if it could overflow."""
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
    if not inner <= MAX_QUANTILE:
        return math.inf
    return {"identity": inner, "exp": math.exp(min(inner, _MAX_EXPONENT)), "logistic": 1}[link]


@dataclass(frozen=True)
class Side:
    """One sample's distribution of a target::

        q[j] = offset + factor * link(location + scale * levels[j])

    With an atom, `share` (clipped to [0, 1]) is its probability, the quantiles describe the
    continuum alone, and `edge` is the continuum's value nearest to the atom.
    """

    levels: tuple[Sum, ...]
    location: Sum = Sum(0.0)
    scale: Sum = Sum(1.0)
    share: Sum = Sum(0.0)
    edge: float | None = None
    link: Link = "identity"
    offset: float = 0.0
    factor: float = 1.0

    def __post_init__(self) -> None:
        _check_link(self.link, self.offset, self.factor)
        if self.link == "identity" and (self.offset, self.factor) != (0, 1):
            raise ValueError("a side has an offset or a factor, but no link")

    def sums(self) -> Iterator[Sum]:
        yield from (self.location, self.scale, self.share, *self.levels)

    def reach(self, of_parts: Sequence[float]) -> float:
        """A bound on the size of a quantile plus that of the share."""
        location, scale, share, *levels = (total.reach(of_parts) for total in self.sums())
        linked = _reach_through(self.link, location + scale * max(levels, default=0))
        return abs(self.offset) + abs(self.factor) * linked + share


@dataclass(frozen=True)
class Stage:
    """One target of the chain. Its inputs are the controls, then the earlier targets.

    Both sides may name the same part. `tails` says how far below the first quantile level 0 lies,
    and level 1 above the last, where there is no bound.
    """

    target: Target
    parts: tuple[Part, ...]
    sim: Side
    data: Side
    tails: tuple[float, float]
    atom_is_high: bool = False
    origin: float = 0.0  # a target with a step takes the values `origin + k * step`
    routes_missing: bool = False  # the parts take non-finite inputs; else those give NaN

    def __post_init__(self) -> None:
        target = self.target
        if "auto" in (target.bounds, target.atom, target.step):
            raise ValueError(f"the settings of {target.name!r} are not resolved")
        if len(self.parts) > MAX_PARTS:
            raise ValueError(f"{target.name!r} has more than {MAX_PARTS} parts")
        if len(self.trunks) > MAX_TRUNKS:
            raise ValueError(f"{target.name!r} has more than {MAX_TRUNKS} trunks")
        if self.trunks and self.routes_missing:
            raise ValueError(f"the networks of {target.name!r} cannot route missing values")
        if len(self.tails) != 2 or not all(0 <= tail < math.inf for tail in self.tails):
            raise ValueError(f"the tails of {target.name!r} are not two distances")
        if not math.isfinite(self.origin):
            raise ValueError(f"the origin of {target.name!r} is not finite")
        for side in self.sim, self.data:
            if not all(0 <= t.part < len(self.parts) for s in side.sums() for t in s.terms):
                raise ValueError(f"a term of {target.name!r} names no part")
            self._check_edge(side)
        self._check_reach()

    @property
    def trunks(self) -> tuple[Trunk, ...]:
        """The distinct trunks of the networks, in the order of their first use."""
        return tuple(dict.fromkeys(p.trunk for p in self.parts if isinstance(p, Network)))

    @property
    def bounds(self) -> tuple[float, float]:
        """The target's bounds, infinite where it has none."""
        low, high = self.target.bounds if isinstance(self.target.bounds, tuple) else (None, None)
        return -math.inf if low is None else low, math.inf if high is None else high

    @property
    def atom(self) -> float | None:
        return self.target.atom if isinstance(self.target.atom, float) else None

    @property
    def step(self) -> float | None:
        return self.target.step if isinstance(self.target.step, float) else None

    @property
    def draws(self) -> bool:
        """Whether mapping needs a random number."""
        return self.atom is not None or self.step is not None

    def support(self, side: Side) -> tuple[float, float]:
        """The least and greatest value of a side's continuum: the bounds, or else its edge."""
        low, high = self.bounds
        if side.edge is None:
            return low, high
        return (low, side.edge) if self.atom_is_high else (side.edge, high)

    def _check_reach(self) -> None:
        of_parts = [part.reach for part in self.parts]
        for side in self.sim, self.data:
            if not side.reach(of_parts) <= MAX_QUANTILE:
                raise ValueError(f"a quantile of {self.target.name!r} could exceed {MAX_QUANTILE}")

    def _check_edge(self, side: Side) -> None:
        name, (low, high) = self.target.name, self.bounds
        if (self.atom is None) != (side.edge is None):
            raise ValueError(f"{name!r} needs an edge on each side if and only if it has an atom")
        if self.atom is None or side.edge is None:
            return
        beside = side.edge <= self.atom if self.atom_is_high else side.edge >= self.atom
        if not (beside and low <= side.edge <= high and math.isfinite(side.edge)):
            raise ValueError(f"an edge of {name!r} is beyond its atom or outside its bounds")


@dataclass(frozen=True)
class Model:
    """Everything that a saved map holds."""

    controls: tuple[str, ...]
    alphas: tuple[float, ...]
    stages: tuple[Stage, ...]
    ranges: tuple[tuple[float, float], ...] | None = None  # for each control, if known
    seed: int = 0
    inverted: bool = False  # the sides are swapped already; this only changes the draws
    has_continuous_control: bool = True  # without one, keyless draws repeat between events
    provenance: Mapping[str, Any] = field(default_factory=dict)  # JSON: what made the map

    def __post_init__(self) -> None:
        checked_alphas(self.alphas)
        if not self.stages:
            raise ValueError("a map needs a target")
        if len(self.inputs) > MAX_INPUTS:
            raise ValueError(f"the map has {len(self.inputs)} inputs; the limit is {MAX_INPUTS}")
        if len(set(self.inputs)) != len(self.inputs):
            raise ValueError(f"the inputs {list(self.inputs)} repeat a name; use each column once")
        if self.ranges is not None and len(self.ranges) != len(self.controls):
            raise ValueError("the ranges do not match the controls")
        if any(low > high for low, high in self.ranges or ()):
            raise ValueError("a range ends before it starts")
        if not 0 <= self.seed < 2**63:
            raise ValueError("the seed is not from 0 to 2**63 - 1")
        for n_inputs, stage in enumerate(self.stages, start=len(self.controls)):
            if not len(stage.sim.levels) == len(stage.data.levels) == len(self.alphas):
                raise ValueError(f"the levels of {stage.target.name!r} do not match the alphas")
            if any(part.n_inputs > n_inputs for part in stage.parts):
                raise ValueError(f"a part of {stage.target.name!r} reads an input that it lacks")

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.controls + tuple(stage.target.name for stage in self.stages)

    @property
    def wants_key(self) -> bool:
        """Whether events with equal values, and so with equal keyless draws, are to be expected."""
        return not self.has_continuous_control and any(stage.draws for stage in self.stages)

    def inverse(self) -> Self:
        stages = tuple(replace(stage, sim=stage.data, data=stage.sim) for stage in self.stages)
        return replace(self, stages=stages, inverted=not self.inverted)
