"""Find the grid that discrete values lie on."""

import math

import numpy as np

from pyqmap._model import Grid
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats


def holds(grid: Grid, values: Floats) -> bool:
    """Whether every value lies on a point of the grid, within `GRID_TOLERANCE`."""
    places = (values - grid.origin) / grid.steps_at(values)
    return bool((np.abs(places - np.rint(places)) <= constants.GRID_TOLERANCE).all())


def find_grid(values: Floats, *, integer: bool) -> Grid | None:
    """The coarsest grid under `values`, if they are integers by type or mostly repeat."""
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.diff(distinct)
    if integer and np.abs(distinct).max() < 2**53:
        return grid_through(distinct, float(np.gcd.reduce(gaps.astype(np.int64))) or 1.0)
    if not 2 <= len(distinct) <= len(values) / 2:
        return None
    is_coarse = counts.max() > constants.SMEARED_SHARE * len(values)
    if is_coarse and (widening := mantissa_grid(distinct)):
        return widening
    span = distinct[-1] - distinct[0]
    is_small = gaps < span / constants.GRID_POINTS  # twins in float32 and float64 count once
    sizes = np.maximum(np.abs(distinct[1:]), np.median(np.abs(values[values != 0])))
    if is_small.all() or (gaps > constants.ROUNDING_ERROR * sizes)[is_small].any():
        return None
    gaps = gaps[~is_small]
    step = float(gaps.sum() / np.rint(gaps / gaps.min()).sum())
    if step < 1 and math.frexp(step)[0] == 0.5:  # a short mantissa, within one power of two
        grid = grid_through(distinct, step)
        return grid if is_coarse and holds(grid, distinct) else None
    for candidate in float(f"{step:.5g}"), step:  # 0.1 is likelier than 0.10000000149
        grid = grid_through(distinct, candidate)
        if holds(grid, distinct):
            return grid
    return None


def mantissa_grid(distinct: Floats) -> Grid | None:
    """The grid of floats with few bits, as in NanoAOD, if it is coarser than any even one."""
    distinct = distinct[distinct != 0]
    fractions, exponents = np.frexp(np.abs(distinct))
    whole = np.ldexp(fractions, 53).astype(np.int64)
    last_bits = np.ldexp((whole & -whole).astype(float), exponents - 53)
    bits = int((exponents - np.frexp(last_bits)[1]).max(initial=0))
    if not 1 <= bits < np.finfo(np.float32).nmant:
        return None
    grid = Grid(float(last_bits.min()), 0.0, bits)
    # On an even grid, half of the larger values would be odd multiples of the smallest step. None
    # are, and that is no chance if there are enough of them.
    is_proven = np.count_nonzero(grid.steps_at(distinct) > grid.step) >= constants.MANTISSA_VALUES
    return grid if is_proven else None


def grid_through(values: Floats, step: float) -> Grid:
    """The grid of this step through zero if that holds `values`, or else through one of them."""
    plain = Grid(step)
    return plain if holds(plain, values) else Grid(step, float(values[np.abs(values).argmin()]))
