"""The variable in which a stage works, where that is not simply its target.

A stage may correct the target's difference from an input, its fraction of the way between two
ends, or its angle from a centre. docs/file-format.md states the steps into such a frame and back.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._model.circle import Circle
from pyqmap._model.grid import MAX_BITS, Grid
from pyqmap._model.limits import MAX_MAGNITUDE
from pyqmap._model.target import Target, on_atoms

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Limits = tuple[float | None, float | None]


class Order(NamedTuple):
    """The target is at least this input, for a sign of 1, or at most, for a sign of -1."""

    input: int
    sign: float


class Sentinel(NamedTuple):
    """A value such as -999, which is no measurement. The input may be the target itself."""

    input: int
    value: float


@dataclass(frozen=True)
class CentreLine:
    """A broken line in one input, which is constant beyond its ends."""

    input: int
    points: tuple[float, ...]
    values: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 2 <= len(self.points) == len(self.values):
            raise ValueError("a line needs two or more points, and a value for each")
        if any(low >= high for low, high in pairwise(self.points)):
            raise ValueError("the points of a line are not increasing")
        _check_sizes(self.points + self.values)


@dataclass(frozen=True)
class Centre:
    """Where one side's values of a periodic target gather, and the interval that it states them in.

    The direction is `offset` plus the sum of the lines.
    """

    start: float
    offset: float = 0.0
    lines: tuple[CentreLine, ...] = ()

    def __post_init__(self) -> None:
        _check_sizes([self.offset])

    def at(self, inputs: Sequence[Floats]) -> Floats:
        total = np.full(len(inputs[0]), self.offset)
        for line in self.lines:
            total += np.interp(inputs[line.input], line.points, line.values)
        return total


@dataclass(frozen=True)
class Frame:
    """What lies between a target's column and its stage.

    The `bounds`, the `atoms` and the `grid` are those of the column, and the stage has its own.
    Each atom that has a code is that value within the stage. Inputs are counted as the stage's.
    """

    bounds: tuple[float, float] = (-math.inf, math.inf)
    atoms: tuple[float, ...] = ()
    codes: tuple[float | None, ...] = ()
    chief_atom: float | None = None
    grid: Grid | None = None
    relative_to: int | None = None
    subtracts: bool = False  # whether the stage works on the difference from that input
    far: float | None = None  # The difference is divided by its greatest size, where the target
    far_input: int | None = None  # reaches this number or this input.
    orders: tuple[Order, ...] = ()
    sentinels: tuple[Sentinel, ...] = ()
    stand_in: float = 0.0  # is subtracted in place of a sentinel
    tolerance: float = 0.0  # two values are equal if they differ by this share
    circle: Circle | None = None  # in which a periodic target is read
    centres: tuple[Centre, ...] = ()  # of its two sides
    limits: tuple[Limits, Limits] = ((None, None), (None, None))  # of the column, on each side

    def __post_init__(self) -> None:
        if not self.bounds[0] < self.bounds[1]:
            raise ValueError("the bounds of a frame are out of order")
        Target("the frame", atoms=self.atoms)  # which checks their number
        if list(self.atoms) != sorted(self.atoms) or len(self.codes) != len(self.atoms):
            raise ValueError("the atoms of a frame are not increasing, or do not match its codes")
        if not 0 <= self.tolerance < 1:
            raise ValueError("the tolerance of a frame is not from 0 to 1")
        if any(order.sign not in (1, -1) for order in self.orders):
            raise ValueError("the sign of an order is not 1 or -1")
        if self.subtracts and self.relative_to is None:
            raise ValueError("a frame subtracts no input")
        if self.is_fraction and not self.sign:
            raise ValueError("a frame has a far end, but no order")
        if len(self.centres) != (2 if self.circle else 0) or (self.circle and self.orders):
            raise ValueError("a periodic frame needs two centres, and no order")
        self._check_grid()
        self._check_limits()
        _ = self.intervals  # which check themselves

    def check_inputs(self, n_inputs: int) -> None:
        read = [order.input for order in self.orders]
        read += [line.input for centre in self.centres for line in centre.lines]
        read += [index for index in (self.relative_to, self.far_input) if index is not None]
        read += [own.input for own in self.sentinels if own.input != n_inputs]
        if not all(0 <= index < n_inputs for index in read):
            raise ValueError("a frame reads an input that it lacks")

    @property
    def transforms(self) -> bool:
        """If not, the stage works on the target itself, and the frame only keeps its orders."""
        return self.subtracts or self.circle is not None

    @property
    def is_fraction(self) -> bool:
        return self.far is not None or self.far_input is not None

    @property
    def sign(self) -> float:
        """That of the order with the input that is subtracted, or 0."""
        signs = (order.sign for order in self.orders if order.input == self.relative_to)
        return next(signs, 0) if self.subtracts else 0

    @property
    def reach(self) -> tuple[float, float]:
        """The least and greatest value that a map corrects or gives: the bounds, or the far end."""
        low, high = self.bounds
        if self.far is None:
            return low, high
        return (low, min(high, self.far)) if self.sign > 0 else (max(low, self.far), high)

    @property
    def intervals(self) -> tuple[Circle, ...]:
        """For a periodic target, the one in which each side states it."""
        circle = self.circle
        return tuple(replace(circle, seam=own.start) for own in self.centres) if circle else ()

    @property
    def within(self) -> tuple[float, float]:
        """The data's limits, infinite where it has none."""
        low, high = self.limits[1]
        return -math.inf if low is None else low, math.inf if high is None else high

    def inverse(self) -> Self:
        return replace(self, centres=self.centres[::-1], limits=self.limits[::-1])

    def is_sentinel(self, index: int, values: Floats) -> Flags:
        return on_atoms(values, [own.value for own in self.sentinels if own.input == index])

    def are_equal(self, values: Floats, others: Floats | float) -> Flags:
        return np.abs(values - others) <= self.tolerance * np.abs(others)

    def is_moved(self, columns: Sequence[Floats]) -> Flags:
        """Which events a map corrects. `columns` are the stage's inputs, and then its target."""
        y, (low, high) = columns[-1], self.reach
        is_moved = (y >= low) & (y <= high) & ~self.is_sentinel(len(columns) - 1, y)
        for index, sign in self.orders:
            other = columns[index]
            is_kept = (sign * (y - other) >= 0) | self.are_equal(y, other)
            is_moved &= is_kept | self.is_sentinel(index, other)
        return is_moved | on_atoms(y, [atom for atom, _ in self.coded])

    @property
    def coded(self) -> list[tuple[float, float]]:
        """Each atom that has a code, with that code."""
        pairs = zip(self.atoms, self.codes, strict=True)
        return [(atom, code) for atom, code in pairs if code is not None]

    def into(
        self, columns: Sequence[Floats], side: int, draws: Floats, has_equality: bool
    ) -> Floats:
        """The target in this frame. `has_equality` says whether the stage has an atom at 0."""
        y = columns[-1]
        if not self.transforms:
            return y
        origin = np.zeros(len(y))
        if self.subtracts and self.relative_to is not None:
            origin = columns[self.relative_to]
            origin = np.where(self.is_sentinel(self.relative_to, origin), self.stand_in, origin)
        values = (self.grid.spread(y, draws) if self.grid else y) - origin
        if self.circle:
            values = self.circle.around_zero.wrap(values - self.centres[side].at(columns))
        if has_equality:
            values[self.are_equal(y, origin)] = 0
        if self.is_fraction:
            far = np.full(len(y), self.far) if self.far_input is None else columns[self.far_input]
            span = self.sign * (far - origin)
            values = np.divide(values, span, out=np.zeros(len(y)), where=span > 0)
            values[self.are_equal(y, far)] = self.sign
        for atom, code in self.coded:
            values[on_atoms(y, [atom])] = code
        return values

    def _check_limits(self) -> None:
        for of_side in self.limits:
            given = [limit for limit in of_side if limit is not None]
            values = [self.bounds[0], *given, self.bounds[1]]
            if not all(map(math.isfinite, given)) or values != sorted(values):
                raise ValueError("the limits of a frame are out of order or outside its bounds")

    def _check_grid(self) -> None:
        if self.grid is None:
            return
        step, origin, bits = self.grid
        if not (step > 0 and (bits is None or (origin == 0 and 1 <= bits <= MAX_BITS))):
            raise ValueError("the grid of a frame needs a positive step, and a sound mantissa")


def _check_sizes(numbers: Sequence[float]) -> None:
    if not all(abs(number) <= MAX_MAGNITUDE for number in numbers):
        raise ValueError(f"a number of a centre is not finite, or exceeds {MAX_MAGNITUDE}")
