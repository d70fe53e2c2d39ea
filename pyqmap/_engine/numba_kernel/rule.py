"""The matching rule for one event, once a search has found its place."""

from math import inf

import numpy as np

from pyqmap._engine.numba_kernel.common import LARGEST, bits_of, clamp, greater, is_finite, lesser
from pyqmap._engine.numba_kernel.functions import inline, jit
from pyqmap._engine.numba_kernel.pointers import Pointer

Bracket = tuple[float, float]  # lower, upper


@inline
def interpolate(x: float, x0: float, x1: float, y0: float, y1: float) -> float:
    return lesser(y0 + (x - x0) / (x1 - x0) * (y1 - y0), y1) if x < x1 else y1


@inline
def linear(y: float, sim: Bracket, data: Bracket) -> float:
    if sim[0] == -inf:
        return greater(data[1] + (y - sim[1]), -LARGEST)
    if sim[1] == inf:
        return lesser(data[0] + (y - sim[0]), LARGEST)
    return interpolate(y, sim[0], sim[1], data[0], data[1])


@inline
def nearest_level(y: float, sim: Bracket, data: Bracket, below: int, n_levels: int) -> float:
    if below == 0:
        return data[1]
    if below == n_levels:
        return data[0]
    return data[0] if y - sim[0] <= sim[1] - y else data[1]


@inline
def closed(stage: Pointer, bracket: Bracket) -> Bracket:
    lower, upper = bracket
    return (
        upper - stage.tail_low if lower == -inf else lower,
        lower + stage.tail_high if upper == inf else upper,
    )


@jit
def continuum_cdf(plan: Pointer, stage: Pointer, y: float, bracket: Bracket, below: int) -> float:
    lower, upper = closed(stage, bracket)
    if y < lower:
        return 0.0
    return interpolate(y, lower, upper, plan.alphas[below], plan.alphas[below + 1])


@inline
def has_atom(stage: Pointer) -> bool:
    return bool(stage.atom == stage.atom)


@inline
def on_atom(stage: Pointer, y: float) -> bool:
    return bool(y == stage.atom or y == stage.atom_float32)


@inline
def beyond_atom(stage: Pointer, y: float) -> bool:
    return bool(y > stage.atom if stage.atom_is_high else y < stage.atom)


@jit
def with_atom_cdf(stage: Pointer, y: float, continuum: float, share: float) -> float:
    if on_atom(stage, y):
        return 1.0 if stage.atom_is_high else share
    if beyond_atom(stage, y):
        return 1.0 if stage.atom_is_high else 0.0
    return (1 - share) * continuum if stage.atom_is_high else share + (1 - share) * continuum


@jit
def level_in_data(
    stage: Pointer, y: float, draw: float, continuum: float, sim_share: float, data_share: float
) -> float:
    from_atom = 1 - continuum if stage.atom_is_high else continuum
    u = draw * sim_share if on_atom(stage, y) else sim_share + (1 - sim_share) * from_atom
    if u < data_share or data_share == 1:
        return -1.0
    at_far_end = from_atom == 1 and not on_atom(stage, y)
    level = 1.0 if at_far_end else lesser((u - data_share) / (1 - data_share), 1.0)
    return 1 - level if stage.atom_is_high else level


@inline
def excess(stage: Pointer, value: float, sim: Bracket) -> float:
    lower, upper = closed(stage, sim)
    if sim[0] == -inf:
        return lesser(value - lower, 0.0)
    if sim[1] == inf:
        return greater(value - upper, 0.0)
    return 0.0


@inline
def on_grid(stage: Pointer, value: float) -> float:
    if stage.step == 0:
        return value
    k = np.floor((value - stage.origin) / stage.step + 0.5)
    on_it = stage.origin + k * stage.numerator / stage.denominator
    return clamp(on_it, stage.data.least, stage.data.greatest)


@inline
def plain_result(
    plan: Pointer,
    stage: Pointer,
    y: float,
    value: float,
    sim: Bracket,
    data: Bracket,
    below: int,
    nearest: int,
) -> float:
    if y < stage.low or y > stage.high:
        return y
    if nearest:
        return nearest_level(value, sim, data, below, plan.n_levels)
    at_bound = value <= stage.sim.low or value >= stage.sim.high
    return on_grid(stage, value if at_bound else linear(value, sim, data))


@jit
def atom_result(
    plan: Pointer,
    stage: Pointer,
    y: float,
    value: float,
    sim: Bracket,
    level: float,
    data: Bracket,
    below: int,
) -> float:
    if not on_atom(stage, y) and (y < stage.low or y > stage.high or beyond_atom(stage, y)):
        return y
    if level < 0:
        return float(stage.atom)
    lower, upper = closed(stage, data)
    moved = interpolate(level, plan.alphas[below], plan.alphas[below + 1], lower, upper)
    return on_grid(stage, clamp(moved + excess(stage, value, sim), -LARGEST, LARGEST))


@jit
def conditions_usable(stage: Pointer, events: Pointer, event: int) -> bool:
    usable = True
    if not stage.routes_missing:
        for index in range(stage.n_inputs):
            usable &= is_finite(events.inputs[events.size * index + event])
    return usable


@inline
def mix(state: np.uint64) -> np.uint64:
    state += np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


@jit
def draw(stage: Pointer, events: Pointer, event: int) -> float:
    if stage.step == 0 and not has_atom(stage):
        return 0.5
    state = stage.salt
    for part in range(events.n_keys):
        state = mix(state ^ events.keys[events.size * part + event])
    if events.n_keys == 0:
        for index in range(stage.n_inputs + 1):
            state = mix(state ^ bits_of(events.inputs[events.size * index + event] + 0.0))
    return float(np.int64(state >> np.uint64(11))) * 2.0**-53


@inline
def dithered(stage: Pointer, y: float, draw: float) -> float:
    return y + (draw - 0.5) * float(stage.step)
