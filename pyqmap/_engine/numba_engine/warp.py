"""Between a target's values and their places: rule 8 of docs/file-format.md, for one event.

`lines` has the warp's values in its first row, and a table in each further one. `weights` are the
event's, with a total of 1. Without a warp they are empty, and a value is its own place.
"""

from typing import Any

import numpy as np

from pyqmap._engine.numba_engine.rule import LARGEST, clamp, interpolate, jit


@jit
def lines_of(t: Any, side: Any) -> Any:
    first, end = side.warp[0], side.warp[1]
    return t.knots[first:end].reshape((side.n_tables + 1, (end - first) // (side.n_tables + 1)))


@jit
def normalise(weights: Any) -> None:
    total = 0.0
    for table in range(len(weights)):
        weights[table] = clamp(weights[table], 1e-100, 1e100)
        total += weights[table]
    for table in range(len(weights)):
        weights[table] /= total


@jit
def _mixed(lines: Any, weights: Any, k: int) -> float:
    place = 0.0
    for table, weight in enumerate(weights):
        place += weight * lines[1 + table, k]
    return place


@jit
def excess(lines: Any, value: float) -> float:
    """How far a value lies beyond the ends of the warp."""
    return float(value - clamp(value, lines[0, 0], lines[0, -1])) if lines.size else 0.0


@jit
def place_of(lines: Any, weights: Any, value: float) -> float:
    if not lines.size:
        return value
    values = lines[0]
    value = clamp(value, values[0], values[-1])
    k = min(int(np.searchsorted(values, value, "right")), len(values) - 1)
    lower, upper = _mixed(lines, weights, k - 1), _mixed(lines, weights, k)
    return interpolate(value, values[k - 1], values[k], lower, upper, 1.0)


@jit
def value_at(side: Any, lines: Any, weights: Any, place: float, further: float) -> float:
    """`further` is added before the result is kept to the side's range."""
    if not lines.size:
        return place
    lo, hi = 0, lines.shape[1] - 1
    while hi - lo > 1:
        mid = (lo + hi) // 2
        lo, hi = (mid, hi) if _mixed(lines, weights, mid) <= place else (lo, mid)
    lower, upper = _mixed(lines, weights, lo), _mixed(lines, weights, hi)
    value = interpolate(clamp(place, lower, np.inf), lower, upper, lines[0, lo], lines[0, hi], 1.0)
    return float(clamp(clamp(value + further, side.first, side.last), -LARGEST, LARGEST))


@jit
def in_values(side: Any, lines: Any, weights: Any, bracket: Any) -> tuple[float, float, int]:
    lower = value_at(side, lines, weights, bracket[0], 0.0)
    return lower, value_at(side, lines, weights, bracket[1], 0.0), bracket[2]
