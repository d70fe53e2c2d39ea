"""A grove's sums for a block of 512 events, with one event in each bit of a row."""

import numpy as np

from pyqmap._engine.numba_kernel.common import BLOCK, ROW_BYTES, lesser
from pyqmap._engine.numba_kernel.forest_event import walk_grove
from pyqmap._engine.numba_kernel.functions import inline, jit
from pyqmap._engine.numba_kernel.pointers import Pointer, on_stack
from pyqmap._engine.numba_kernel.ranks import row_of
from pyqmap._engine.numba_kernel.vectors import Vector, store, vectors_of
from pyqmap._engine.structs import DOUBLE, INDEX, pointer, struct
from pyqmap._model.limits import MAX_INPUTS

CODE_SEGMENTS = 16

INPUTS = struct(
    "Inputs", count=INDEX, values=pointer(pointer(DOUBLE)), ranks=pointer(pointer(np.uint16))
)
BLOCK_SCRATCH = struct(
    "BlockScratch", rows=pointer(np.uint8), slots=pointer(np.uint8), codes=pointer(np.uint8)
)

_load, _fill = vectors_of(np.uint64, ROW_BYTES // 8)
_new_sums, _new_values = on_stack(np.int32, BLOCK), on_stack(DOUBLE, MAX_INPUTS)


@inline
def splat(byte: int) -> Vector:
    return _fill(np.uint64(byte) * np.uint64(0x0101010101010101))


@inline
def choose(mask: Vector, a: Vector, b: Vector) -> Vector:
    return ((a ^ b) & mask) ^ b


@jit
def fill_rows(column: Pointer, inputs: Pointer, events: Pointer, size: int, rows: Pointer) -> None:
    ranks, values = inputs.ranks[column.input], inputs.values[column.input]
    first_row, last_row, row_of_rank = column.first_row, column.last_row, column.row_of_rank
    for row in range(first_row, last_row + 1):
        store(rows + ROW_BYTES * row, splat(0))
    for first in range(0, size, ROW_BYTES):
        mark, count = 1 << first // ROW_BYTES, lesser(size - first, ROW_BYTES)
        if column.steps == 0 and column.zero_band < 0:
            for byte in range(count):
                rows[ROW_BYTES * row_of_rank[ranks[events[first + byte]]] + byte] |= mark
        else:
            for byte in range(count):
                event = events[first + byte]
                rows[ROW_BYTES * row_of(column, ranks[event], values[event]) + byte] |= mark
    above = splat(0)
    for row in range(last_row, first_row, -1):
        above = above | _load(rows + ROW_BYTES * row)
        store(rows + ROW_BYTES * row, above)


@inline
def fill_slot(split: Pointer, rows: Pointer, slots: Pointer) -> None:
    first, second = split[0], split[1]
    row = _load(rows + ROW_BYTES * (first & 0xFFFF))
    lower, upper = _load(slots + 8 * (first >> 16)), _load(slots + 8 * (second & 0xFFFF))
    store(slots + 8 * (second >> 16), choose(row, lower, upper))


@inline
def gray_plane(slots: Pointer, first: int, end: int) -> Vector:
    plane = splat(0)
    for j in range(first, end, 2 * first):
        plane = plane ^ _load(slots + ROW_BYTES * (j - 1))
    return plane


@inline
def exchange(a: Vector, b: Vector, shift: int, mask: Vector) -> tuple[Vector, Vector]:
    return choose(mask, a, b << shift), choose(mask, a >> shift, b)


@inline
def fill_codes(slots: Pointer, end: int, codes: Pointer) -> None:
    a, b = exchange(gray_plane(slots, 1, end), gray_plane(slots, 2, end), 1, splat(0x55))
    c, d = exchange(gray_plane(slots, 4, end), gray_plane(slots, 8, end), 1, splat(0x55))
    a, c = exchange(a, c, 2, splat(0x33))
    b, d = exchange(b, d, 2, splat(0x33))
    e, nibble, five = gray_plane(slots, 16, end), splat(0x0F), splat(0x1F)
    store(codes, choose(nibble, a, e << 4) & five)
    store(codes + ROW_BYTES, choose(nibble, b, e << 3) & five)
    store(codes + 2 * ROW_BYTES, choose(nibble, c, e << 2) & five)
    store(codes + 3 * ROW_BYTES, choose(nibble, d, e << 1) & five)
    store(codes + 4 * ROW_BYTES, choose(nibble, a >> 4, e) & five)
    store(codes + 5 * ROW_BYTES, choose(nibble, b >> 4, e >> 1) & five)
    store(codes + 6 * ROW_BYTES, choose(nibble, c >> 4, e >> 2) & five)
    store(codes + 7 * ROW_BYTES, choose(nibble, d >> 4, e >> 3) & five)


@inline
def add_leaves(tables: Pointer, n_segments: int, codes: Pointer, size: int, sums: Pointer) -> None:
    for event in range(size):
        total = sums[event]
        for segment in range(n_segments):
            total += tables[32 * segment + codes[BLOCK * segment + event]]
        sums[event] = total


@jit
def add_trees(sliced: Pointer, size: int, scratch: Pointer, sums: Pointer) -> None:
    rows, slots, codes = scratch.rows, scratch.slots, scratch.codes
    splits, tables, width, waiting = sliced.splits, sliced.tables, (1 << sliced.planes) - 1, 0
    for bundle in range(sliced.n_bundles):
        n_segments = sliced.bundle_segments[bundle]
        for index in range(width * n_segments):
            fill_slot(splits + 2 * index, rows, slots)
        splits += 2 * width * n_segments
        for segment in range(n_segments):
            first_slot = slots + ROW_BYTES * (2 + width * segment)
            if width == 31:  # as a constant, it unrolls the loops
                fill_codes(first_slot, 32, codes + BLOCK * waiting)
            else:
                fill_codes(first_slot, width + 1, codes + BLOCK * waiting)
            waiting += 1
            if waiting == CODE_SEGMENTS:
                add_leaves(tables, CODE_SEGMENTS, codes, size, sums)
                tables += 32 * CODE_SEGMENTS
                waiting = 0
    add_leaves(tables, waiting, codes, size, sums)


@inline
def grove_for_block(
    grove: Pointer, inputs: Pointer, events: Pointer, size: int, scratch: Pointer, sums: Pointer
) -> None:
    if grove.sliced:
        for column in range(grove.n_columns):
            fill_rows(grove.columns[column], inputs, events, size, scratch.rows)
        add_trees(grove.sliced, size, scratch, sums)
    else:
        values = _new_values()
        for i in range(size):
            for index in range(inputs.count):
                values[index] = inputs.values[index][events[i]]
            sums[i] = walk_grove(grove, values)


@jit
def forest_for_events(
    part: Pointer, inputs: Pointer, events: Pointer, n_events: int, scratch: Pointer, out: Pointer
) -> None:
    sums = _new_sums()
    for first in range(0, n_events, BLOCK):
        size, totals, bias = lesser(n_events - first, BLOCK), out + first, part.bias
        for i in range(size):
            totals[i] = bias
        for index in range(part.n_groves):
            grove = part.groves[index]
            for i in range(size):
                sums[i] = 0
            grove_for_block(grove, inputs, events + first, size, scratch, sums)
            unit = grove.unit
            for i in range(size):
                totals[i] += unit * sums[i]
