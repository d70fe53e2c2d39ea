"""Sums and lookups over rows that lie in the cells of a table.

`axes` holds each row's index on each axis, and cells are numbered in row-major order. The extension
gives the same bits as NumPy, several times as fast.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyqmap._extension import has_extension
from pyqmap._training.rows.sample import Floats

if has_extension():
    from pyqmap import _core

Cells = NDArray[np.unsignedinteger]


def histogram(axes: Sequence[Cells], lengths: Sequence[int], by_row: Floats) -> Floats:
    """The sum in each cell."""
    if not has_extension():
        return np.asarray(np.bincount(_flat(axes, lengths), by_row, math.prod(lengths)))
    sums = np.zeros(math.prod(lengths))
    _core.add_to_cells(axes, lengths, by_row, sums)
    return sums


def add_from_table(
    axes: Sequence[Cells], lengths: Sequence[int], by_cell: Floats, by_row: Floats
) -> None:
    """Add to each row the value of its cell."""
    if has_extension():
        _core.add_from_cells(axes, lengths, by_cell, by_row)
    else:
        by_row += by_cell.take(_flat(axes, lengths))


def bins_of(thresholds: Floats, values: Floats) -> NDArray[np.uint16]:
    """How many of the thresholds lie below each value."""
    if has_extension():
        return _core.bins_of(thresholds, values)
    return np.searchsorted(thresholds, values).astype(np.uint16)


def _flat(axes: Sequence[Cells], lengths: Sequence[int]) -> NDArray[np.integer]:
    cells: NDArray[np.integer] = axes[0]
    for axis, length in zip(axes[1:], lengths[1:], strict=True):
        cells = np.multiply(cells, length, dtype=np.int32) + axis
    return cells
