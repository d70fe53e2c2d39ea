"""The matching rule of docs/method.md, for one event whose place among the levels is known."""

from collections.abc import Callable
from math import inf, nan
from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
# The quantiles below and above an event, and how many levels lie at or below it. Past the
# outermost level stands the side's bound.
Place = tuple[float, float, int]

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
    state = np.uint64(stage.salt)
    for index in range(len(keys) or stage.n_inputs + 1):  # adding zero turns -0 into 0
        word = (
            keys[index, event]
            if len(keys)
            else np.float64(inputs[index, event] + 0.0).view(np.uint64)
        )
        state = (state ^ word) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return float(state >> np.uint64(11)) * 2.0**-53


@jit
def interpolate(x: float, x0: float, x1: float, y0: float, y1: float) -> float:
    return float(clamp(y0 + (x - x0) / (x1 - x0) * (y1 - y0), -inf, y1)) if x < x1 else y1


@jit
def matched(y: float, sim: Place, data: Place, n_levels: int, nearest: bool) -> float:
    """Rules 2 to 4."""
    if nearest:
        is_lower = sim[2] == n_levels or (sim[2] > 0 and y - sim[0] <= sim[1] - y)
        return data[0] if is_lower else data[1]
    if sim[0] == -inf:
        return max(data[1] + (y - sim[1]), -LARGEST)
    if sim[1] == inf:
        return min(data[0] + (y - sim[0]), LARGEST)
    return interpolate(y, sim[0], sim[1], data[0], data[1])


@jit
def knots(stage: Any, place: Place) -> tuple[float, float]:
    """The quantiles around a place, with levels 0 and 1 at an open end."""
    lower = place[1] - stage.tail_low if place[0] == -inf else place[0]
    return lower, place[0] + stage.tail_high if place[1] == inf else place[1]


@jit
def continuum_cdf(stage: Any, alphas: Any, y: float, place: Place) -> float:
    lower, upper = knots(stage, place)
    return (
        0.0 if y < lower else interpolate(y, lower, upper, alphas[place[2]], alphas[place[2] + 1])
    )


@jit
def on_atom(stage: Any, y: float) -> bool:
    return bool(y == stage.atom or y == np.float32(stage.atom))


@jit
def beyond_atom(stage: Any, y: float) -> bool:
    return bool(y > stage.atom if stage.atom_is_high else y < stage.atom)


@jit
def with_atom_cdf(stage: Any, y: float, continuum: float, share: float) -> float:
    if on_atom(stage, y) or beyond_atom(stage, y):
        return 1.0 if stage.atom_is_high else share if on_atom(stage, y) else 0.0
    return (1 - share) * continuum if stage.atom_is_high else share + (1 - share) * continuum


@jit
def level_in_data(stage: Any, y: float, r: float, cdf: float, p_sim: float, p_data: float) -> float:
    """Rule 5: the level in the data's continuum that an event moves to, or -1 for the atom."""
    from_atom = 1 - cdf if stage.atom_is_high else cdf
    u = r * p_sim if on_atom(stage, y) else p_sim + (1 - p_sim) * from_atom
    if u < p_data or p_data == 1:
        return -1.0
    at_far_end = from_atom == 1 and not on_atom(stage, y)
    level = 1.0 if at_far_end else min((u - p_data) / (1 - p_data), 1.0)
    return 1 - level if stage.atom_is_high else level


@jit
def at_level(stage: Any, alphas: Any, y: float, sim: Place, level: float, data: Place) -> float:
    """The data's quantile, plus how far `y` lies beyond level 0 or 1 at an open end."""
    (first, last), (lower, upper) = knots(stage, sim), knots(stage, data)
    excess = min(y - first, 0.0) if sim[0] == -inf else max(y - last, 0.0) if sim[1] == inf else 0.0
    moved = interpolate(level, alphas[data[2]], alphas[data[2] + 1], lower, upper)
    return float(clamp(moved + excess, -LARGEST, LARGEST))


@jit
def on_grid(stage: Any, side: Any, value: float) -> float:
    if stage.step == 0:
        return value
    k = np.floor((value - stage.origin) / stage.step + 0.5)
    on_it = stage.origin + k * stage.numerator / stage.denominator
    return float(clamp(on_it, side.least, side.greatest))


@jit
def match(y: Any, q_sim: Any, q_data: Any, nearest: bool, out: Any) -> None:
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
        result = matched(y[event], (s0, s1, hi), (d0, d1, hi), n_levels, nearest)
        out[event] = result if usable else nan
