"""Find the inputs that bound a target in every row."""

from collections.abc import Sequence
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pyqmap._model import Frame, Order, Sentinel
from pyqmap._shards import Sums
from pyqmap._training import constants
from pyqmap._training.frames.columns import InputColumn
from pyqmap._training.ranges.resolve import Resolved
from pyqmap._training.rows.sample import Floats, Table
from pyqmap._training.rows.source import over_all_rows
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import side_by_side

_NORMAL = NormalDist()


class Pair(NamedTuple):
    """The target and one input, in the rows where both are measured."""

    y: Floats
    other: Floats

    @property
    def tolerance(self) -> float:
        """Values are equal if they differ by rounding, unless real differences are that small."""
        sizes, differ = np.abs(self.other), self.y != self.other
        is_small = np.abs(self.y - self.other) < constants.CLEAR_DIFFERENCE * sizes
        is_rounding = np.abs(self.y - self.other) <= constants.EQUAL_VALUES * sizes
        if np.sum(is_small & ~is_rounding) > np.sum(differ & ~is_small):
            return 0.0
        return constants.EQUAL_VALUES if (differ & ~is_rounding).any() else 0.0

    @property
    def differences(self) -> Floats:
        differences = self.y - self.other
        differences[np.abs(differences) <= self.tolerance * np.abs(self.other)] = 0
        return differences


class Ordering(NamedTuple):
    order: Order
    pair: Pair
    is_close: bool


def pair_of(target: InputColumn, resolved: Resolved, other: InputColumn) -> Pair:
    y, values, (low, high) = target.values, other.values, resolved.bounds
    rows = target.is_measured(y) & other.is_measured(values) & (y >= low) & (y <= high)
    return Pair(y[rows], values[rows])


def find_orderings(
    columns: Sequence[InputColumn], resolved: Resolved, named: int | None, run: Run
) -> list[Ordering]:
    """The inputs that bound the last of `columns` closely, from the closest to the furthest.

    The input that the user `named` need not be close.
    """
    *inputs, target = columns

    def ordering(index: int, column: InputColumn) -> Ordering | None:
        if column.circle or column.is_label or column.sim_constant is not None:
            return None
        pair = pair_of(target, resolved, column)
        differences = pair.differences
        signs = [sign for sign in (1.0, -1.0) if (sign * differences >= 0).all()]
        if len(signs) != 1:  # both hold for a copy of the target
            return None
        is_close = _come_close(pair, signs[0])
        if is_close or index == named:
            return Ordering(Order(index, signs[0]), pair, is_close)
        return None

    found = [own for own in side_by_side(ordering, range(len(inputs)), inputs) if own]
    if found and any(table.source.shards for table in target.tables):
        found = _kept_by_all_rows(found, columns, resolved, run)
    return sorted(found, key=lambda own: float(np.mean(np.abs(own.pair.differences))))


def sentinels_of(columns: Sequence[InputColumn], indexes: Sequence[int]) -> tuple[Sentinel, ...]:
    """Those of these inputs, and of the target."""
    own = sorted({*indexes, len(columns) - 1})
    return tuple(Sentinel(index, value) for index in own for value in columns[index].sentinels)


def _come_close(pair: Pair, sign: float) -> bool:
    """Whether the input holds the target back, so that their order is no accident.

    Many rows must break the order once they are paired at random. And the two must be equal in
    some rows, or else a normal distribution of their distance would reach past zero. For positive
    variables that must hold for the logarithm of their ratio too, since the difference of any two
    is small where both are.
    """
    y, other = sign * pair.y, sign * pair.other
    broken_at_random = np.searchsorted(np.sort(y), other).mean()
    if broken_at_random < max(constants.ORDER_ROWS, constants.ORDER_SHARE * len(y)):
        return False
    is_binding = other > y.min()  # in other rows the target's own range keeps the order
    if sign < 0 and (pair.y > 0).any():  # and a part that is zero says nothing of its total
        is_binding &= pair.y != 0
    distances = sign * pair.differences[is_binding]
    is_equal = (distances == 0) & (y[is_binding] != 0)
    if is_equal.sum() >= max(constants.ORDER_ROWS, constants.ORDER_SHARE * len(distances)):
        return True
    y, other = y[is_binding], other[is_binding]
    if not _reaches_zero(distances[distances > 0]):
        return False
    have_one_sign = y * other > 0
    if have_one_sign.mean() < 0.9:
        return True
    return _reaches_zero(np.abs(np.log(y[have_one_sign] / other[have_one_sign])))


def _reaches_zero(distances: Floats) -> bool:
    """Whether a normal distribution that fits their lower half would have many negative values."""
    if len(distances) < constants.ORDER_ROWS:
        return False
    low, middle = np.quantile(distances, [0.1, 0.5])
    if low == middle:
        return False
    score = _NORMAL.inv_cdf(0.1) * middle / (middle - low)
    return _NORMAL.cdf(score) * len(distances) >= constants.ORDER_ROWS


def _kept_by_all_rows(
    found: Sequence[Ordering], columns: Sequence[InputColumn], resolved: Resolved, run: Run
) -> list[Ordering]:
    """Those of the pilots' orderings that the rest of the samples keep too."""
    frames = [
        Frame(
            orders=(own.order,),
            sentinels=sentinels_of(columns, [own.order.input]),
            tolerance=own.pair.tolerance,
        )
        for own in found
    ]
    own_range = Frame(resolved.bounds, sentinels=sentinels_of(columns, []))
    count = partial(_count_breaks, [column.name for column in columns], own_range, frames)
    sim, data = over_all_rows([table.source for table in columns[0].tables], count, run)
    return [own for own, *breaks in zip(found, sim, data, strict=True) if not any(breaks)]


def _count_breaks(
    names: Sequence[str], own_range: Frame, frames: Sequence[Frame], _: int, rows: Table
) -> Sums:
    columns = [np.asarray(rows.columns[name], np.float64) for name in names]
    is_measured = own_range.is_moved(columns)
    return [np.sum(is_measured & ~frame.is_moved(columns)) for frame in frames]
