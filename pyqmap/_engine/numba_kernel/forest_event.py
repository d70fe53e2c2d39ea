"""A grove's sum for one event."""

import numpy as np

from pyqmap._engine.groves import MAX_TREES
from pyqmap._engine.lanes import BYTE, LANES
from pyqmap._engine.numba_kernel.common import greater, lesser
from pyqmap._engine.numba_kernel.functions import inline, jit
from pyqmap._engine.numba_kernel.pointers import Pointer, on_stack
from pyqmap._engine.numba_kernel.ranks import row_of
from pyqmap._engine.numba_kernel.vectors import store, vectors_of, where
from pyqmap._model import ZERO_BAND

_load, _splat = vectors_of(np.uint8, LANES)
_new_piece_ranks, _new_reached = on_stack(np.uint8, BYTE + 1), on_stack(np.uint8, MAX_TREES)


@inline
def goes_right(value: float, threshold: float, missing: int) -> bool:
    if missing >= 3 and not abs(value) > ZERO_BAND:
        return missing == 4
    if value != value:
        return threshold < 0 if missing == 0 else missing == 2
    return threshold < value


@jit
def walk_grove(grove: Pointer, values: Pointer) -> np.int32:
    total = first_leaf = 0
    for tree in range(grove.n_trees):
        split, leaf, size = first_leaf - tree, first_leaf, grove.tree_leaves[tree]
        while size > 1:
            left, value = grove.left_leaves[split], values[grove.feature[split]]
            right = goes_right(value, grove.threshold[split], grove.missing[split])
            size = grove.right_leaves[split] if right else left
            leaf += left if right else 0
            split += left if right else 1
        total += grove.leaves[leaf]
        first_leaf += grove.tree_leaves[tree]
    return np.int32(total)


@inline
def descend(
    splits: Pointer, n_steps: int, piece_ranks: Pointer, n_pieces: int, reached: Pointer
) -> None:
    low, high = _splat(0), _splat(BYTE)
    for _ in range(n_steps):
        pieces, rank, middle = _load(splits), _splat(0), _load(splits + 2 * LANES)
        for piece in range(n_pieces):
            rank = where(pieces == piece, _splat(piece_ranks[piece]), rank)
        here, threshold = (low < middle) & (middle < high), _load(splits + LANES)
        low = where(here & (rank > threshold), middle, low)
        high = where(here & (rank <= threshold), middle, high)
        splits += 3 * LANES
    store(reached, low)


@inline
def grove_in_lanes(grove: Pointer, values: Pointer, ranks: Pointer) -> np.int32:
    piece_ranks, n_pieces = _new_piece_ranks(), 0
    for index in range(grove.n_columns):
        column = grove.columns[index]
        row = row_of(column, ranks[column.input], values[column.input])
        for first in range(column.first_row, column.last_row, BYTE):
            piece_ranks[n_pieces] = lesser(greater(row - first, 0), BYTE)
            n_pieces += 1
    reached, n_steps = _new_reached(), grove.lanes.n_steps
    for first in range(0, grove.n_trees, LANES):
        splits = grove.lanes.splits + 3 * first * n_steps
        descend(splits, n_steps, piece_ranks, n_pieces, reached + first)
    total, leaves = 0, grove.leaves
    for tree in range(grove.n_trees):
        total += leaves[reached[tree]]
        leaves += grove.tree_leaves[tree]
    return np.int32(total)


@jit
def forest_for_event(part: Pointer, values: Pointer, ranks: Pointer) -> float:
    total: float = part.bias
    for index in range(part.n_groves):
        grove = part.groves[index]
        units = grove_in_lanes(grove, values, ranks) if grove.lanes else walk_grove(grove, values)
        total += grove.unit * units
    return total
