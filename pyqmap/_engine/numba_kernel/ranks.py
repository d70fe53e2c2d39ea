"""From an event's value to its place among thresholds."""

import numpy as np

from pyqmap._engine.numba_kernel.common import bits_of, lesser
from pyqmap._engine.numba_kernel.functions import inline, jit
from pyqmap._engine.numba_kernel.pointers import Pointer, on_stack

_GROUP = 16  # searches side by side
_new_bits, _new_nodes = on_stack(np.uint64, _GROUP), on_stack(np.int64, _GROUP)


@inline
def ordered_bits(value: float) -> np.uint64:
    bits = bits_of(value + 0.0)
    return bits ^ (np.uint64(np.int64(bits) >> 63) | np.uint64(1) << np.uint64(63))


@jit
def rank_column(grid: Pointer, values: Pointer, size: int, ranks: Pointer) -> None:
    bits, nodes, heap, steps = _new_bits(), _new_nodes(), grid.heap, grid.steps
    for first in range(0, size, _GROUP):
        count = lesser(size - first, _GROUP)
        for i in range(count):
            bits[i], nodes[i] = ordered_bits(values[first + i]), 1
        for _ in range(steps):
            for i in range(count):
                nodes[i] = 2 * nodes[i] + (heap[nodes[i]] < bits[i])
        for i in range(count):
            is_number = values[first + i] == values[first + i]
            ranks[first + i] = nodes[i] - (1 << steps) if is_number else 1 << steps


@inline
def row_of(column: Pointer, rank: int, value: float) -> int:
    row: int = column.row_of_rank[rank]
    stride = 1 << column.steps >> 1
    while stride:
        row += stride * (column.thresholds[row - column.first_row + stride - 1] < value)
        stride >>= 1
    return column.missing_row if abs(value) <= column.zero_band else row
