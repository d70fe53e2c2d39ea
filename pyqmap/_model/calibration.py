"""A whole map: a chain of stages, each with the quantiles of its target on two sides."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyqmap._model.border import Border, check_borders
from pyqmap._model.circle import Circle
from pyqmap._model.control import Control
from pyqmap._model.coverage import Intervals
from pyqmap._model.forest import Forest
from pyqmap._model.frame import Frame
from pyqmap._model.grid import MAX_BITS, Grid
from pyqmap._model.levels import checked_alphas
from pyqmap._model.limits import MAX_INPUTS, MAX_PARTS, MAX_QUANTILE, MAX_TRUNKS
from pyqmap._model.network import Network, Trunk
from pyqmap._model.side import Side, Sum, Term
from pyqmap._model.target import Target

Part = Forest | Network

# The least share of events beyond a tail's last knot. With less, the knot's level would round to 1.
LEAST_SHARE = 2.0**-52
_GREATEST_BEND = 1000  # and its inverse is the least


@dataclass(frozen=True)
class Stage:
    """One target of the chain. Its inputs are the controls, then the earlier targets.

    Both sides may name the same part. `margins` says how far below the lowest quantile or knot
    level 0 lies, and level 1 above the highest, where there is no bound.

    With a `frame`, all else here describes the variable in that frame, and `own` the target.
    """

    target: Target
    parts: tuple[Part, ...]
    sim: Side
    data: Side
    margins: tuple[float, float] = (0.0, 0.0)
    end_atoms: tuple[int, int] = (0, 0)  # how many lie below the continuum, and how many above
    origin: float = 0.0  # a target with a step takes the values `origin + k * step`
    routes_missing: bool = False  # the parts take non-finite inputs; else those give NaN
    atoms_were_named: bool = False  # by the user, and not found by "auto"
    mantissa: int | None = None  # see `Grid`
    atoms_between_cells: bool = False  # an inner atom lies halfway between two points of the grid
    chief_atom: float | None = None  # of those at an end, the one with the data's largest share
    frame: Frame | None = None

    def __post_init__(self) -> None:
        target = self.target
        if "auto" in (target.bounds, target.atoms, target.step):
            raise ValueError(f"the settings of {target.name!r} are not resolved")
        if len(self.parts) > MAX_PARTS:
            raise ValueError(f"{target.name!r} has more than {MAX_PARTS} parts")
        if len(self.trunks) > MAX_TRUNKS:
            raise ValueError(f"{target.name!r} has more than {MAX_TRUNKS} trunks")
        if self.trunks and self.routes_missing:
            raise ValueError(f"the networks of {target.name!r} cannot route missing values")
        if len(self.margins) != 2 or not all(0 <= size < math.inf for size in self.margins):
            raise ValueError(f"the margins of {target.name!r} are not two distances")
        if not math.isfinite(self.origin):
            raise ValueError(f"the origin of {target.name!r} is not finite")
        if self.sim.n_knots != self.data.n_knots:
            raise ValueError(f"the sides of {target.name!r} differ in their numbers of knots")
        self._check_mantissa()
        self._check_warps()
        self._check_atoms()
        for side in self.sim, self.data:
            if not all(0 <= t.part < len(self.parts) for s in side.sums() for t in s.terms):
                raise ValueError(f"a term of {target.name!r} names no part")
            self._check_edges(side)
            self._check_limits(side)
            most = _GREATEST_BEND if self.may_bend and len(side.levels) > 2 else 1  # 1 is no bend
            if not all(1 / most <= bend <= most for bend in side.bends):
                raise ValueError(f"a bend of {target.name!r} is out of range")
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
    def atoms(self) -> tuple[float, ...]:
        """The target's atoms, in increasing order."""
        return tuple(self.target.atoms) if isinstance(self.target.atoms, tuple) else ()

    @property
    def inner_atoms(self) -> tuple[float, ...]:
        return self.atoms[self.end_atoms[0] : len(self.atoms) - self.end_atoms[1]]

    @property
    def step(self) -> float | None:
        return self.target.step if isinstance(self.target.step, float) else None

    @property
    def grid(self) -> Grid | None:
        return None if self.step is None else Grid(self.step, self.origin, self.mantissa)

    @property
    def draws(self) -> bool:
        """Whether mapping needs a random number."""
        return self.may_bend or self.own.grid is not None

    @property
    def own(self) -> "Stage | Frame":
        """What has the `bounds`, `atoms`, `chief_atom` and `grid` of the target's column."""
        return self.frame or self

    @property
    def result_bounds(self) -> tuple[float, float]:
        """The least and greatest result: the target's own bounds, or the data's interval."""
        if self.frame is None or self.frame.circle is None:
            return self.own.bounds
        interval = self.frame.intervals[1]
        return interval.seam, math.nextafter(interval.end, -math.inf)

    @property
    def may_bend(self) -> bool:
        return bool(self.atoms) or self.step is not None

    @property
    def must_jump(self) -> bool:
        """Whether it has a step, an atom at an end or a named atom, which no call may leave out."""
        has_step = self.step is not None or self.own.grid is not None
        return has_step or any(self.end_atoms) or self.atoms_were_named

    def support(self, side: Side) -> tuple[float, float]:
        """The least and greatest value of a side's continuum: the bounds, or else its edges."""
        (low, high), (least, greatest) = self.bounds, side.edges
        return low if least is None else least, high if greatest is None else greatest

    def spread_support(self, side: Side) -> tuple[float, float]:
        """The `support` after dithering: with a step of 1, (0, 5) becomes (-0.5, 5.5)."""
        low, high = self.support(side)
        if self.grid is None:
            return low, high
        return float(self.grid.spread(low, 0.0)), float(self.grid.spread(high, 1.0))

    @property
    def has_forests(self) -> bool:
        return any(isinstance(part, Forest) for part in self.parts)

    def inverse(self) -> Self:
        frame = self.frame.inverse() if self.frame else None
        return replace(self, sim=self.data, data=self.sim, frame=frame)

    def of_one_sum(self, total: Sum) -> "Stage":
        """A stage with one level, whose quantile is `total`. An engine then evaluates that sum."""
        used = sorted({term.part for term in total.terms})
        terms = tuple(Term(used.index(term.part), term.coefficient) for term in total.terms)
        side = Side((replace(total, terms=terms),))
        target = Target(self.target.name, bounds=None, atom=None, step=None)
        parts = tuple(self.parts[part] for part in used)
        return Stage(target, parts, side, side, routes_missing=self.routes_missing)

    def in_places(self) -> "Stage":
        """This stage without its warp and anything special in its range. Its quantiles are places.

        A stage that has no warp is returned as it is.
        """
        if self.sim.warp is None:
            return self
        target = Target(self.target.name, bounds=None, atom=None, step=None)
        ends = None, None
        sim, data = (
            replace(
                side,
                warp=None,
                shares=(),
                edges=ends,
                limits=ends,
                bends=(1.0, 1.0),
                scales_from=None,
            )
            for side in (self.sim, self.data)
        )
        return Stage(target, self.parts, sim, data, routes_missing=self.routes_missing)

    def _check_mantissa(self) -> None:
        if self.mantissa is None:
            return
        if not (self.step and self.origin == 0 and 1 <= self.mantissa <= MAX_BITS):
            raise ValueError(
                f"the mantissa of {self.target.name!r} needs a step, an origin of 0, "
                f"and 1 to {MAX_BITS} bits"
            )

    def _check_warps(self) -> None:
        sim, data = (len(side.warp.tables) if side.warp else 0 for side in (self.sim, self.data))
        if sim != data:
            raise ValueError(f"the sides of {self.target.name!r} differ in their warps' tables")

    def _check_reach(self) -> None:
        of_parts = [part.reach for part in self.parts]
        for side in self.sim, self.data:
            if not side.reach(of_parts) <= MAX_QUANTILE:
                raise ValueError(f"a quantile of {self.target.name!r} could exceed {MAX_QUANTILE}")

    def _check_atoms(self) -> None:
        name, (low, high) = self.target.name, self.bounds
        if min(self.end_atoms) < 0 or sum(self.end_atoms) > len(self.atoms):
            raise ValueError(f"{name!r} has more atoms at its ends than in all")
        if not all(low <= atom <= high for atom in self.inner_atoms):
            raise ValueError(f"an inner atom of {name!r} is outside its bounds")
        at_ends = [atom for atom in self.atoms if atom not in self.inner_atoms]
        has_no_chief = not at_ends and self.chief_atom is None
        if not (has_no_chief or self.chief_atom in at_ends):
            raise ValueError(f"the chief atom of {name!r} is not one of those at an end")
        if not len(self.sim.shares) == len(self.data.shares) == len(self.atoms):
            raise ValueError(f"the shares of {name!r} do not match its atoms")

    def _check_edges(self, side: Side) -> None:
        name, (n_low, n_high), (low, high) = self.target.name, self.end_atoms, self.bounds
        if [edge is not None for edge in side.edges] != [n_low > 0, n_high > 0]:
            raise ValueError(f"{name!r} needs an edge at just those ends that have an atom")
        if n_low:
            low = max(low, self.atoms[n_low - 1])
        if n_high:
            high = min(high, self.atoms[-n_high])
        edges = [edge for edge in side.edges if edge is not None]
        if edges != sorted(edges) or not all(low <= e <= high and math.isfinite(e) for e in edges):
            raise ValueError(f"an edge of {name!r} is beyond its atom or outside its bounds")

    def _check_limits(self, side: Side) -> None:
        (low, high), limits = self.bounds, [limit for limit in side.limits if limit is not None]
        are_inside = all(low <= limit <= high and math.isfinite(limit) for limit in limits)
        if limits != sorted(limits) or not are_inside:
            raise ValueError(
                f"the limits of {self.target.name!r} are out of order or outside its bounds"
            )


@dataclass(frozen=True)
class Model:
    """One map, without its replicas and variations."""

    controls: tuple[Control, ...]
    alphas: tuple[float, ...]
    stages: tuple[Stage, ...]
    ranges: tuple[tuple[float, float], ...] | None = None  # for each control, if known
    seed: int = 0
    inverted: bool = False  # the sides are swapped already; this only changes the draws
    has_continuous_control: bool = True  # without one, keyless draws repeat between events
    provenance: Mapping[str, Any] = field(default_factory=dict)  # JSON: what made the map
    coverage: tuple[Intervals, ...] | None = None  # for each input; older formats have none
    borders: tuple[Border, ...] = ()  # in the order of their inputs, and of their values
    is_identity: bool = False  # each result that is not NaN is the target as it was given

    def __post_init__(self) -> None:
        checked_alphas(self.alphas)
        if not self.stages:
            raise ValueError("a map needs a target")
        if any(control.period == "auto" for control in self.controls):
            raise ValueError("the period of a control is not resolved")
        _ = self.circles  # which check themselves
        if len(self.inputs) > MAX_INPUTS:
            raise ValueError(f"the map has {len(self.inputs)} inputs; the limit is {MAX_INPUTS}")
        if len(set(self.inputs)) != len(self.inputs):
            raise ValueError(f"the inputs {list(self.inputs)} repeat a name; use each column once")
        if self.ranges is not None and len(self.ranges) != len(self.controls):
            raise ValueError("the ranges do not match the controls")
        if any(low > high for low, high in self.ranges or ()):
            raise ValueError("a range ends before it starts")
        if self.coverage is not None and len(self.coverage) != len(self.inputs):
            raise ValueError("the coverage does not match the inputs")
        if not 0 <= self.seed < 2**63:
            raise ValueError("the seed is not from 0 to 2**63 - 1")
        check_borders(self.borders, len(self.controls), len(self.stages))
        scaling = [own for own in self.stages if own.sim.scales_from or own.data.scales_from]
        if any(stage.frame and stage.frame.transforms for stage in scaling):
            raise ValueError("a periodic or relative target has scales_from")
        if (self.borders or scaling) and any(stage.routes_missing for stage in self.stages):
            raise ValueError("a map that routes missing values has borders or scales_from")
        for n_inputs, stage in enumerate(self.stages, start=len(self.controls)):
            if not len(stage.sim.levels) == len(stage.data.levels) == len(self.alphas):
                raise ValueError(f"the levels of {stage.target.name!r} do not match the alphas")
            shares = zip((self.alphas[0], 1 - self.alphas[-1]), stage.sim.n_knots, strict=True)
            if any(count and share * 0.5**count < LEAST_SHARE for share, count in shares):
                raise ValueError(f"a tail of {stage.target.name!r} goes beyond the last level")
            if any(part.n_inputs > n_inputs for part in stage.parts):
                raise ValueError(f"a part of {stage.target.name!r} reads an input that it lacks")
            if stage.frame:
                stage.frame.check_inputs(n_inputs)

    @property
    def control_names(self) -> tuple[str, ...]:
        return tuple(control.name for control in self.controls)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.control_names + tuple(stage.target.name for stage in self.stages)

    @property
    def circles(self) -> tuple[Circle | None, ...]:
        """For each input that is periodic, the interval in which the stages read it."""
        of_targets = (stage.frame.circle if stage.frame else None for stage in self.stages)
        return (*(control._circle for control in self.controls), *of_targets)

    @property
    def frames(self) -> tuple[Frame | None, ...]:
        """For each input: that of a target that has one."""
        return (*(None for _ in self.controls), *(stage.frame for stage in self.stages))

    @property
    def targets(self) -> tuple[Target, ...]:
        """Each with the settings of its own column, as a user would give them."""
        targets = []
        for stage, circle in zip(self.stages, self.circles[len(self.controls) :], strict=True):
            own, index = stage.own, stage.frame.relative_to if stage.frame else None
            target = Target(
                stage.target.name,
                bounds=own.bounds,
                atoms=own.atoms,
                step=own.grid.step if own.grid else None,
                period=circle.period if circle else None,
                relative_to=None if index is None else self.inputs[index],
            )
            targets.append(target)
        return tuple(targets)

    @property
    def covered(self) -> tuple[Intervals, ...]:
        """The `coverage`. Without one: each control's range if it is known, and else any value."""
        if self.coverage is not None:
            return self.coverage
        known = tuple(Intervals.of(own) for own in self.ranges or ())
        return known + (Intervals(),) * (len(self.inputs) - len(known))

    @property
    def wants_key(self) -> bool:
        """Whether it draws but has no continuous control, so that equal events would draw alike."""
        return not self.has_continuous_control and any(stage.draws for stage in self.stages)

    def wrapped(self, columns: Sequence[ArrayLike]) -> list[NDArray[np.float64]]:
        """The first so many inputs as the stages read them: each periodic one in its interval."""
        found = [np.asarray(column, np.float64) for column in columns]
        for index, values in enumerate(found):
            if circle := self.circles[index]:
                frame = self.frames[index]
                stays = frame.is_sentinel(index, values) if frame else False
                found[index] = np.where(stays, values, circle.wrap(values))
        return found

    def all_alphas(self, stage: Stage) -> list[float]:
        """0, the levels of the low tail, the alphas, the levels of the high tail, and 1."""
        n_low, n_high = stage.sim.n_knots
        low = (self.alphas[0] * 0.5**k for k in range(n_low, 0, -1))
        high = (1 - (1 - self.alphas[-1]) * 0.5**k for k in range(1, n_high + 1))
        return [0.0, *low, *self.alphas, *high, 1.0]

    def inverse(self) -> Self:
        stages = tuple(stage.inverse() for stage in self.stages)
        borders = tuple(border.inverse() for border in self.borders)
        return replace(self, stages=stages, borders=borders, inverted=not self.inverted)
