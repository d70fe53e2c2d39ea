"""Tables of values between thresholds, and the balanced trees that look them up."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Forest
from pyqmap._training.additive.effects import Effect
from pyqmap._training.rows.sample import Floats

_MAX_LEAVES = 2048  # of a tree on the kernels' fast layout
_ZERO_LEAVES = 32  # room for the leaves that say "zero elsewhere": two for each level of a tree


class Lookup(NamedTuple):
    """`table[i, j, ...]` holds where the first input is above `i` of its thresholds, and so on."""

    features: list[int]
    thresholds: list[Floats]
    table: Floats

    @classmethod
    def of(cls, effect: Effect, table: Floats) -> Self:
        """From an effect's values on its cells, with just the thresholds at which they change."""
        kept = []
        for axis, factor in enumerate(effect.factors):
            thresholds, cells = factor.intervals()
            table = table.take(cells, axis)
            steps = np.moveaxis(np.diff(table, axis=axis), axis, 0)
            changes = steps.reshape(len(thresholds), -1).any(axis=1)
            table = table.compress(np.append(True, changes), axis)
            kept.append(thresholds[changes])
        return cls([factor.feature for factor in effect.factors], kept, table)

    def trees(self) -> Iterator[Forest]:
        """Trees that add up to the table. Each holds some of its rows, and is zero elsewhere."""
        rows = self.table.reshape(-1, self.table.shape[-1])
        costs = np.cumsum(np.where(np.ptp(rows, axis=1) > 0, rows.shape[1], 1))
        tree_of_row = (costs - 1) // max(_MAX_LEAVES - rows.shape[1] - _ZERO_LEAVES, 1)
        for tree in np.unique(tree_of_row):
            own = np.where((tree_of_row == tree)[:, None], rows, 0).reshape(self.table.shape)
            splits, leaves = _subtree(own, self.features, self.thresholds)
            feature, threshold, left, right = splits.T.copy()
            counts = left.astype(np.int32), right.astype(np.int32)
            size, missing = np.array([len(leaves)], np.int32), np.zeros(len(left), np.uint8)
            yield Forest(size, feature.astype(np.uint8), threshold, missing, *counts, leaves)


def one_for_each_input(lookups: Sequence[Lookup]) -> list[Lookup]:
    """The same sum, with the lookups in a single input (a curve and its jumps) joined."""
    joined = [lookup for lookup in lookups if len(lookup.features) > 1]
    for feature in sorted({lookup.features[0] for lookup in lookups}):
        if own := [lookup for lookup in lookups if lookup.features == [feature]]:
            thresholds = np.unique(np.concatenate([lookup.thresholds[0] for lookup in own]))
            tops = np.append(thresholds, np.inf)
            tables = [table[np.searchsorted(cuts, tops)] for _, [cuts], table in own]
            joined.append(Lookup([feature], [thresholds], np.sum(tables, axis=0)))
    return joined


def long_lookup(feature: int, thresholds: Floats, table: Floats) -> Iterator[Forest]:
    """Trees that add up to a table of any length in one input. Each is 0 beyond its own stretch."""
    length = _MAX_LEAVES - 2
    for first in range(0, len(table), length):
        before, after = int(first > 0), int(first + length < len(table))
        own = np.pad(table[first : first + length], (before, after))
        cuts = thresholds[first - before :][: len(own) - 1]
        yield from Lookup([feature], [cuts], own).trees()


def _subtree(table: Floats, features: list[int], cuts: list[Floats]) -> tuple[Floats, Floats]:
    """`[split, (feature, threshold, left leaves, right leaves)]` in preorder, and the leaves."""
    if not np.ptp(table):
        return np.empty((0, 4)), table.ravel()[:1]
    if table.ndim == 1:
        cut, left, right = _balanced_tree(len(table)).T
        return np.column_stack([np.full(len(cut), features[0]), cuts[0][cut], left, right]), table
    if len(table) == 1:
        return _subtree(table[0], features[1:], cuts[1:])
    half = len(table) // 2
    low = _subtree(table[:half], features, [cuts[0][: half - 1], *cuts[1:]])
    high = _subtree(table[half:], features, [cuts[0][half:], *cuts[1:]])
    root = features[0], cuts[0][half - 1], len(low[1]), len(high[1])
    return np.vstack([root, low[0], high[0]]), np.append(low[1], high[1])


@cache
def _balanced_tree(leaves: int) -> NDArray[np.int64]:
    """`[split, (index of its threshold, left leaves, right leaves)]` in preorder."""
    if leaves == 1:
        return np.empty((0, 3), np.int64)
    half = leaves // 2
    right = _balanced_tree(leaves - half) + np.array([half, 0, 0])
    return np.vstack([(half - 1, half, leaves - half), _balanced_tree(half), right])
