"""Cut a forest into groves: runs of trees whose leaves are 32-bit integers.

Integer sums do not depend on their order, so every kernel may add trees as suits it and still
give the same bits. A grove's unit is a power of two, as small as its largest sum allows. Where
that is too coarse, as beside a huge leaf, a further grove of the same trees holds the remainders.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Forest

MAX_TREES = 256  # kMaxGroveTrees
_MAX_SPLITS = 32_768  # before its last tree, so that a grove's rows can be counted in 16 bits
_TOLERANCE = 1e-7  # on a grove's RMS rounding error, relative to the size of the predictions

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Grove:
    """The arrays of a `Forest` for some of its trees, with leaves in multiples of `unit`."""

    tree_leaves: NDArray[np.int32]
    feature: NDArray[np.uint8]
    threshold: NDArray[np.float64]
    missing: NDArray[np.uint8]
    left_leaves: NDArray[np.int32]
    right_leaves: NDArray[np.int32]
    leaves: NDArray[np.uint32]  # two's complement
    unit: float
    remainder: int  # how many groves of the same trees come before this one

    @cached_property
    def tree_of_split(self) -> Indices:
        return np.repeat(np.arange(len(self.tree_leaves)), self.tree_leaves - 1)

    @cached_property
    def first_leaf_of_split(self) -> Indices:
        """The leftmost leaf below each split, counted within its tree."""
        # In preorder a left leaf follows its split, and a right leaf the split's left subtree.
        split = np.arange(len(self.left_leaves))
        ends_left = (split + self.left_leaves - 1)[self.right_leaves == 1]
        leaves_after = np.bincount(ends_left, minlength=len(split)) + (self.left_leaves == 1)
        before = starts(leaves_after)
        return before - before[starts(self.tree_leaves - 1)[self.tree_of_split]]


def starts(counts: NDArray[np.integer]) -> Indices:
    """Where each of consecutive runs of these lengths begins."""
    return np.cumsum(counts, dtype=np.int64) - counts


def groves_of(forest: Forest) -> tuple[float, list[Grove]]:
    """A bias and groves that add up to the forest."""
    first_leaf = starts(forest.tree_leaves)
    lowest = np.minimum.reduceat(forest.value, first_leaf)
    highest = np.maximum.reduceat(forest.value, first_leaf)
    offsets = np.clip(0.0, lowest, highest)
    values = forest.value - np.repeat(offsets, forest.tree_leaves)
    bias = math.fsum(offsets)
    tolerance = _TOLERANCE * _prediction_size(forest, bias, values)

    groves = []
    for begin, end in _runs(forest.tree_leaves):
        tree_leaves = forest.tree_leaves[begin:end]
        leaves = slice(first_leaf[begin], first_leaf[begin] + tree_leaves.sum())
        splits = slice(leaves.start - begin, leaves.stop - end)
        groves += [
            Grove(
                tree_leaves,
                forest.feature[splits],
                forest.threshold[splits],
                forest.missing[splits],
                forest.left_leaves[splits],
                forest.right_leaves[splits],
                integers,
                unit,
                remainder,
            )
            for remainder, (unit, integers) in enumerate(
                _rounded(values[leaves], tree_leaves, tolerance)
            )
        ]
    return bias, groves


def _prediction_size(forest: Forest, bias: float, values: NDArray[np.float64]) -> float:
    """How large ordinary predictions are, unswayed by a few huge leaves or by a huge offset."""
    sizes = np.abs(values)
    nonzero = sizes[sizes > 0]
    if not len(nonzero):
        return 0.0
    middle = (len(nonzero) - 1) // 2
    ordinary = np.minimum(sizes, 100 * np.partition(nonzero, middle)[middle])
    by_tree = np.add.reduceat(ordinary, starts(forest.tree_leaves)) / forest.tree_leaves
    spread = 4 * math.hypot(*by_tree.tolist())
    return spread + min(abs(bias), 100 * spread)


def _runs(tree_leaves: NDArray[np.int32]) -> Iterator[tuple[int, int]]:
    first_split = starts(tree_leaves - 1)
    begin = 0
    while begin < len(tree_leaves):
        end = int(np.searchsorted(first_split, first_split[begin] + _MAX_SPLITS))
        end = min(end, begin + MAX_TREES)
        yield begin, end
        begin = end


def _rounded(
    values: NDArray[np.float64], tree_leaves: NDArray[np.int32], tolerance: float
) -> Iterator[tuple[float, NDArray[np.uint32]]]:
    first_leaf = starts(tree_leaves)
    while values.any():
        reach = max(
            np.maximum.reduceat(np.maximum(values, 0), first_leaf).sum(),
            np.maximum.reduceat(np.maximum(-values, 0), first_leaf).sum(),
        )
        # The margin leaves room for half a unit of rounding in every tree.
        unit = math.ldexp(1, max(math.frexp(reach * 1.000001)[1] - 31, -1074))
        multiples = np.rint(values / unit)
        yield unit, multiples.astype(np.int32).view(np.uint32)
        if unit * math.sqrt(len(tree_leaves) / 12) <= tolerance:
            return
        values = values - multiples * unit
