"""The matching rule of docs/file-format.md, for an event whose place among the levels is known."""

from collections.abc import Callable
from math import inf, nan
from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
# The quantiles below and above an event, and how many levels and knots lie at or below it. Past
# the outermost one stands the side's bound.
Bracket = tuple[float, float, int]

LARGEST = float(np.finfo(float).max)
_ROUND = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_LN2_HIGH, _LN2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")


def jit(function: _Function) -> _Function:
    return cast(_Function, register_jitable(error_model="numpy")(function))


@jit
def clamp(value: Any, low: Any, high: Any) -> Any:
    value = value if value > low else low
    return value if value < high else high


@jit
def linked(link: int, t: float) -> float:
    """The identity, exp or logistic. Libraries' exp differ in the last bit, so this is our own."""
    if link == 0:
        return t
    x = clamp(t if link == 1 else -t, -300.0, 300.0)
    k = x * 1.4426950408889634 + _ROUND - _ROUND
    r, series = x - k * _LN2_HIGH - k * _LN2_LOW, 1.0
    for term in range(12, 0, -1):
        series = 1 + series * (r * (1.0 / term))
    power = series * float(np.int64((int(k) + 1023) << 52).view(np.float64))
    return power if link == 1 else 1 / (1 + power)


@jit
def draw(stage: Any, inputs: Any, keys: Any, event: int) -> float:
    """A number in [0, 1): the hash of the event's key, or else of its inputs and its target."""
    state = np.uint64(stage.salt)
    for index in range(len(keys) or stage.n_inputs + 1):
        if len(keys):
            word = keys[index, event]
        else:  # adding zero turns -0 into 0
            word = np.float64(inputs[index, event] + 0.0).view(np.uint64)
        state = (state ^ word) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return float(state >> np.uint64(11)) * 2.0**-53


@jit
def interpolate(x: float, x0: float, x1: float, y0: float, y1: float, bend: float) -> float:
    t = (x - x0) / (x1 - x0)
    if bend != 1:
        t = 1 / (1 + bend * (1 / abs(t) - 1))
    return float(clamp(y0 + t * (y1 - y0), -inf, y1)) if x < x1 else y1


@jit
def bend_of(stage: Any, side: Any, bracket: Bracket) -> float:
    below = bracket[2] + 1 - stage.first_level
    if below == 1:
        return float(side.low_bend)
    return float(side.high_bend) if below == stage.n_levels - 1 else 1.0


@jit
def nearest(y: float, sim: Bracket, data: Bracket, below: int, n_levels: int) -> float:
    is_lower = below == n_levels or (below > 0 and y - sim[0] <= sim[1] - y)
    return data[0] if is_lower else data[1]


@jit
def linear(y: float, sim: Bracket, data: Bracket, bend: float) -> float:
    if sim[0] == -inf:
        return max(data[1] + (y - sim[1]), -LARGEST)
    if sim[1] == inf:
        return min(data[0] + (y - sim[0]), LARGEST)
    return interpolate(y, sim[0], sim[1], data[0], data[1], bend)


@jit
def knots(stage: Any, bracket: Bracket) -> tuple[float, float]:
    """A bracket's two quantiles, where an infinite one is replaced by the other and its margin."""
    lower = bracket[1] - stage.margin_low if bracket[0] == -inf else bracket[0]
    return lower, bracket[0] + stage.margin_high if bracket[1] == inf else bracket[1]


@jit
def continuum_cdf(stage: Any, side: Any, alphas: Any, y: float, bracket: Bracket) -> float:
    (lower, upper), bend = knots(stage, bracket), bend_of(stage, side, bracket)
    level = interpolate(y, lower, upper, alphas[bracket[2]], alphas[bracket[2] + 1], bend)
    return 0.0 if y < lower else level


@jit
def next_knot(start: float, bound: float, width: float, distance: float, inner: float) -> float:
    """A knot of a tail that runs upwards from `start` to `bound`. `inner` is the knot before it."""
    room, limit = bound - start, min(bound, 1e306)
    t = distance / (room + width)
    if room == inf:
        knot = start + distance
    elif t < 1:
        knot = start + room * (t / (1 + t))
    else:
        knot = bound - room / (1 + t)
    return float(clamp(knot if knot < limit else limit, inner, inf))


@jit
def step_at(stage: Any, value: float) -> float:
    """The spacing of the grid around a value."""
    if stage.precision == 0:
        return float(stage.step)
    exponent = np.float64(value).view(np.int64) & 0x7FF0000000000000
    return float(max(np.int64(exponent).view(np.float64) * stage.precision, stage.step))


@jit
def dithered(stage: Any, y: float, r: float) -> float:
    return y + (r - 0.5) * step_at(stage, y + (r - 0.5) * step_at(stage, y))


@jit
def nearest_point(grid: Any, value: float) -> float:
    """Of the grid of a stage or a frame."""
    step = step_at(grid, value)
    k = np.floor((value - grid.origin) / step + 0.5)
    return float(
        k * step if grid.precision else grid.origin + k * grid.numerator / grid.denominator
    )


@jit
def on_grid(stage: Any, side: Any, value: float) -> float:
    if stage.step == 0:
        return value
    return float(clamp(nearest_point(stage, value), side.least, side.greatest))


@jit
def limited(side: Any, value: float) -> float:
    return float(clamp(value, side.low_limit, side.high_limit))


@jit
def match(y: Any, q_sim: Any, q_data: Any, to_nearest: bool, out: Any) -> None:
    n_levels = q_sim.shape[1]
    for event in range(len(y)):
        usable = np.isfinite(y[event])
        for level in range(n_levels):
            usable &= np.isfinite(q_sim[event, level]) & np.isfinite(q_data[event, level])
        lo, hi, s0, s1, d0, d1 = -1, n_levels, -inf, inf, -inf, inf
        while hi - lo > 1:
            mid = (lo + hi) // 2
            s, d = clamp(q_sim[event, mid], s0, s1), clamp(q_data[event, mid], d0, d1)
            if s <= y[event]:
                lo, s0, d0 = mid, s, d
            else:
                hi, s1, d1 = mid, s, d
        brackets = y[event], (s0, s1, hi), (d0, d1, hi)
        result = nearest(*brackets, hi, n_levels) if to_nearest else linear(*brackets, 1.0)
        out[event] = result if usable else nan
