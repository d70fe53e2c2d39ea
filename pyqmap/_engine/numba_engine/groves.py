"""Round a forest's leaves to 32-bit integers, as docs/file-format.md states.

Sums of floats run from first to last, so they are `cumsum` and `bincount`, and never `sum`.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine.interface import Doubles
from pyqmap._model import Forest

Grove = tuple[float, NDArray[np.int32]]  # a unit, and each leaf in multiples of it


def starts(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each of consecutive stretches of these lengths begins."""
    return np.cumsum(counts, dtype=np.int64) - counts


def rounded(forest: Forest) -> tuple[float, list[tuple[slice, slice, list[Grove]]]]:
    """The bias, and for each run: its trees, its splits and its groves."""
    counts, first_leaf = forest.tree_leaves, starts(forest.tree_leaves)
    lowest, highest = (end.reduceat(forest.value, first_leaf) for end in (np.minimum, np.maximum))
    offsets = np.clip(0.0, lowest, highest)
    bias, leaves = math.fsum(offsets) + 0.0, forest.value - np.repeat(offsets, counts)
    tolerance = 1e-7 * _prediction_size(counts, bias, np.abs(leaves))
    first_split, runs, begin = np.append(0, np.cumsum(counts - 1)), [], 0
    while begin < len(counts):
        end = min(first_split.searchsorted(first_split[begin] + 32_768), begin + 256, len(counts))
        splits = slice(first_split[begin], first_split[end])
        own = leaves[splits.start + begin : splits.stop + end]
        runs.append((slice(begin, end), splits, list(_groves(counts[begin:end], own, tolerance))))
        begin = end
    return bias, runs


def _prediction_size(counts: NDArray[np.int32], bias: float, sizes: Doubles) -> float:
    """The typical size of the forest's value, from those of its leaves. Outliers are capped."""
    nonzero = np.sort(sizes[sizes > 0])
    cap = 100 * nonzero[(len(nonzero) - 1) // 2] if len(nonzero) else 0
    means = np.bincount(np.repeat(np.arange(len(counts)), counts), np.minimum(sizes, cap)) / counts
    largest = float(means.max())
    if largest == 0:
        return 0.0
    spread = 4 * largest * math.sqrt(np.cumsum(np.square(means / largest))[-1])
    return spread + min(abs(bias), 100 * spread)


def _groves(counts: NDArray[np.int32], leaves: Doubles, tolerance: float) -> Iterator[Grove]:
    """The leaves rounded, then what that left over, and so on until it is within `tolerance`."""
    while leaves.any():
        by_tree = np.maximum.reduceat([leaves, -leaves], starts(counts), axis=1).clip(min=0)
        reach = by_tree.cumsum(axis=1).max()
        power = max(math.frexp(reach * 1.000001)[1] - 31, -1074)
        unit, multiples = math.ldexp(1, power), np.rint(np.ldexp(leaves, -power))
        yield unit, multiples.astype(np.int32)
        if unit * math.sqrt(len(counts) / 12) <= tolerance:
            return
        leaves = leaves - multiples * unit
