"""A grove's sum for one event."""

import numpy as np

from pyqmap._engine.lanes import BYTE, LANES
from pyqmap._engine.numba_kernel.common import greater, lesser
from pyqmap._engine.numba_kernel.functions import inline, jit
from pyqmap._engine.numba_kernel.pointers import Pointer, on_stack
from pyqmap._engine.numba_kernel.ranks import row_of
from pyqmap._engine.numba_kernel.vectors import store, vectors_of, where
from pyqmap._engine.structs import COLUMN, DOUBLE, INDEX, pointer, struct
from pyqmap._model import ZERO_BAND

EVENT_INPUTS = struct(
    "EventInputs",
    values=pointer(DOUBLE),
    ranks=pointer(np.uint16),
    columns=pointer(COLUMN),
    n_pieces=INDEX,
    piece_ranks=pointer(np.uint8),
)

_GROUP = 64
_load, _splat = vectors_of(np.uint8, _GROUP)
_new_reached = on_stack(np.uint8, LANES)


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
def descend(lanes: Pointer, ranks: Pointer, width: int, inputs: Pointer, reached: Pointer) -> None:
    piece_ranks, n_pieces, one_leaf = inputs.piece_ranks, inputs.n_pieces, 1 << lanes.leaf_shift
    piece_mask, stride = one_leaf - 1 if lanes.n_fields == 2 else BYTE, lanes.n_fields * width
    for first in range(0, width, _GROUP):
        leaf, split = _splat(one_leaf - 1), ranks + first
        for step in range(lanes.n_steps):
            pieces, rank = _load(split + width) & piece_mask, _splat(0)
            for piece in range(n_pieces):
                rank = where(pieces == piece, _splat(piece_ranks[piece]), rank)
            moves = (rank > _load(split)) & (_load(split + (stride - width)) <= leaf)
            leaf = where(moves, _splat((step + 2) * one_leaf - 1), leaf)
            split += stride
        store(reached + first, leaf)


@inline
def rank_in_pieces(lanes: Pointer, inputs: Pointer) -> None:
    n_pieces = 0
    for index in range(lanes.n_columns):
        column = lanes.columns[index]
        row = row_of(column, inputs.ranks[column.input], inputs.values[column.input])
        for first in range(column.first_row, column.last_row, BYTE):
            inputs.piece_ranks[n_pieces] = lesser(greater(row - first, 0), BYTE)
            n_pieces += 1
    inputs.columns, inputs.n_pieces = lanes.columns, n_pieces


@inline
def grove_in_lanes(grove: Pointer, inputs: Pointer) -> np.int32:
    lanes, reached, total = grove.lanes, _new_reached(), 0
    if inputs.columns != lanes.columns:
        rank_in_pieces(lanes, inputs)
    for first in range(0, grove.n_trees, LANES):
        width = lesser(grove.n_trees - first, LANES)
        descend(
            lanes, lanes.splits + lanes.n_fields * lanes.n_steps * first, width, inputs, reached
        )
        leaves = lanes.leaves + (lanes.n_steps + 1) * first
        for tree in range(width):
            total += leaves[width * (reached[tree] >> lanes.leaf_shift) + tree]
    return np.int32(total)


@jit
def forest_for_event(part: Pointer, inputs: Pointer) -> float:
    total: float = part.bias
    for index in range(part.n_groves):
        grove = part.groves[index]
        units = grove_in_lanes(grove, inputs) if grove.lanes else walk_grove(grove, inputs.values)
        total += grove.unit * units
    return total
