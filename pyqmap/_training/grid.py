"""Find the grid that discrete values lie on."""

import math
from typing import NamedTuple

import numpy as np

from pyqmap._training.learner import Floats

_MAX_POINTS = 100_000  # a finer grid cannot be told from the rounding of float32
_TWINS = 1e-6  # relative
_TOLERANCE = 0.02  # in steps
_COARSE = 0.02  # the share of the values on one point from which binary rounding is a grid


class Grid(NamedTuple):
    """The values `origin + k * step`."""

    step: float
    origin: float

    def holds(self, values: Floats) -> bool:
        places = (values - self.origin) / self.step
        return bool((np.abs(places - np.rint(places)) <= _TOLERANCE).all())


def find_grid(values: Floats, *, integer: bool) -> Grid | None:
    """The coarsest grid under `values`, if they are integers by type or mostly repeat."""
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.diff(distinct)
    if integer and np.abs(distinct).max() < 2**53:
        return grid_through(distinct, float(np.gcd.reduce(gaps.astype(np.int64))) or 1.0)
    if not 2 <= len(distinct) <= len(values) / 2:
        return None
    span = distinct[-1] - distinct[0]
    is_small = gaps < span / _MAX_POINTS  # float32 and float64 copies of a point count once
    sizes = np.maximum(np.abs(distinct[1:]), np.median(np.abs(values[values != 0])))
    if is_small.all() or (gaps > _TWINS * sizes)[is_small].any():
        return None
    gaps = gaps[~is_small]
    step = float(gaps.sum() / np.rint(gaps / gaps.min()).sum())
    if step < 1 and math.frexp(step)[0] == 0.5:  # floats with a short mantissa, as in NanoAOD
        grid = grid_through(distinct, step)
        return grid if counts.max() > _COARSE * len(values) and grid.holds(distinct) else None
    for candidate in float(f"{step:.5g}"), step:  # 0.1 is likelier than 0.10000000149
        grid = grid_through(distinct, candidate)
        if grid.holds(distinct):
            return grid
    return None


def grid_through(values: Floats, step: float) -> Grid:
    """The grid of this step through zero if that holds `values`, or else through one of them."""
    plain = Grid(step, 0.0)
    return plain if plain.holds(values) else Grid(step, float(values[np.abs(values).argmin()]))
