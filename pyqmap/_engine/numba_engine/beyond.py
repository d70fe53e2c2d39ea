"""The steps for events beyond the training rows, as docs/file-format.md numbers them.

Each loops over the listed events alone, so it costs nothing where there are none.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from pyqmap._engine.numba_engine import frames, rule
from pyqmap._engine.numba_engine.atoms import among_atoms, between_atoms
from pyqmap._engine.numba_engine.frames import along, finite
from pyqmap._engine.numba_engine.parts import rows
from pyqmap._engine.numba_engine.rule import clamp, jit
from pyqmap._model.limits import MAX_MAGNITUDE

# A shift, a scale, a doubt, whether a trend was taken, and the odds.
Carry = tuple[float, float, float, bool, float]


class Excursions(NamedTuple):
    """The listed events, and three arrays of `[input, event]` for all events.

    If none is listed, those are just the raw and the corrected inputs.
    """

    events: Any
    n_bordered: int  # borders apply to this many inputs, from the first
    reached: Any
    seen: Any  # what the stages read in place of the events' own inputs
    seen_moved: Any  # and in place of the corrected ones


@jit
def _is_beyond(border: Any, value: float) -> bool:
    return bool(border.low < value <= border.high and value != border.at and np.isfinite(value))


@jit
def excursions_of(t: Any, side: int, inputs: Any, moved: Any) -> Excursions:
    """`side` reads the events' own `inputs`."""
    n_controls, is_listed = t.stages[0].n_inputs, np.zeros(inputs.shape[1], np.bool_)
    n_bordered = len(inputs) if side == t.stages[0].inverted else n_controls
    for border in t.borders:
        for event in range(len(is_listed)):
            is_listed[event] |= _is_beyond(border, inputs[border.input, event])
    for stage in t.stages:
        scales_from = t.sides[stage.sides[0]].scales_from
        for event in range(len(is_listed)):
            is_listed[event] |= inputs[stage.n_inputs, event] > scales_from
    events, count = np.empty(len(is_listed), np.uint32), 0
    for event in range(len(is_listed)):
        events[count], count = event, count + is_listed[event]
    if not count:
        return Excursions(events[:0], n_bordered, inputs, inputs, moved)
    seen = inputs.copy()
    for border in t.borders:
        for event in events[:count]:
            if border.input < n_controls and _is_beyond(border, inputs[border.input, event]):
                seen[border.input, event] = border.at
    return Excursions(events[:count], n_bordered, inputs.copy(), seen, seen.copy())


@jit
def _carry(t: Any, stage: Any, far: Excursions, event: Any, side: Any, least_passed: Any) -> Carry:
    """Step 1. If `least_passed` is 1, it takes only the trends that are passed on."""
    shift, scale, doubt, moves, odds = 0.0, 1.0, 0.0, False, 1.0
    for trend in rows(t.trends, stage.trends):
        border = t.borders[trend.border]
        value, distances = far.reached[border.input, event], rows(t.knots, border.distances)
        applies = border.input < far.n_bordered and trend.is_passed_on >= least_passed
        if applies and _is_beyond(border, value):
            tables, size = rows(t.knots, trend.tables), len(distances)
            distance = abs(value - border.at)
            factor = along(distances, tables[(2 + side) * size :], distance)
            shift = along(distances, tables[side * size :], distance) + factor * shift
            shift = clamp(shift, -MAX_MAGNITUDE, MAX_MAGNITUDE)
            scale = clamp(factor * scale, 1 / MAX_MAGNITUDE, MAX_MAGNITUDE)
            doubt, moves = doubt + along(distances, tables[4 * size :], distance), True
            odds *= along(distances, tables[(5 + side) * size :], distance)
            odds = clamp(odds, 1 / MAX_MAGNITUDE, MAX_MAGNITUDE)
    return shift, scale, doubt, moves, odds


@jit
def tilt_shares(t: Any, stage: Any, far: Excursions, side: Any, shares: Any) -> None:
    """The end of step 1. `shares` is `[event, atom]`."""
    for event in far.events:
        odds = _carry(t, stage, far, event, side, np.int64(0))[4]
        for atom, share in enumerate(shares[event]):
            if odds != 1 and not stage.first_inner <= atom < stage.first_high:
                against = odds if atom < stage.first_inner else 1 / odds
                shares[event, atom] = share / (share + against * (1 - share))


@jit
def _is_carried(atoms: Any, stage: Any, y: float) -> bool:
    if among_atoms(atoms, y)[1] or not stage.low_atom < y < stage.high_atom:
        return False
    return bool(stage.low <= y <= stage.high if stage.step else stage.low < y < stage.high)


@jit
def _within_range(stage: Any, side: Any, value: float) -> float:
    low = min(max(stage.low, stage.low_atom), side.first)
    high = max(min(stage.high, stage.high_atom), side.last)
    return float(clamp(finite(value), low, high))


@jit
def to_borders(t: Any, stage: Any, far: Excursions, side: int, y: Any, least_passed: Any) -> Any:
    """Step 2, for the targets `y` in the stage's frame."""
    values, own = y.copy() if len(far.events) else y, t.sides[stage.sides[0] + side]
    for event in far.events:
        shift, scale, _, moves, _ = _carry(t, stage, far, event, side, least_passed)
        if not (moves and _is_carried(rows(t.atoms, stage.atoms), stage, y[event])):
            continue
        value = finite((y[event] - shift) / scale)
        if stage.step:
            value = finite(rule.nearest_point(stage, value))
        if value <= stage.low_atom:
            value = own.least if stage.step else own.first
        elif value >= stage.high_atom:
            value = own.greatest if stage.step else own.last
        values[event] = value
    return values


@jit
def stand_ins(t: Any, stage: Any, far: Excursions, y: Any, at_border: Any, middles: Any) -> Any:
    """Step 3: `[stand-in or addend or factor, event]`. `middles` has one for each listed event."""
    found, sim = np.ones((3, len(y))), t.sides[stage.sides[0]]
    for event in range(len(y)):
        found[0, event], found[1, event] = at_border[event], 0.0
    last, atoms = sim.scales_from, rows(t.atoms, stage.atoms)
    draws = stage.step != 0 or len(atoms) > 0
    for i, middle in enumerate(middles):
        event = far.events[i]
        if not _is_carried(atoms, stage, y[event]):
            continue
        value, addend, factor = at_border[event], 0.0, 1.0
        doubt = _carry(t, stage, far, event, np.int64(0), np.int64(0))[2]
        if doubt > 0 and not draws:
            middle = clamp(middle, 0.0, inf) if last < inf else middle
            kept, lost = 1 / (1 + doubt), doubt / (1 + doubt)
            addend = lost * finite(value - middle)
            factor = 1 / (kept + lost * (middle / value)) if value > 0 else 0.0
            value = finite(middle + kept * finite(value - middle))
        if value > last:
            ratio = value / last
            ways = sim.far_factor * ratio, 1 + (3 * sim.far_factor - 2) * (ratio - 1)
            factor = finite(factor * finite(max(ways) if sim.far_factor < 1 else min(ways)))
            value, addend = last, finite(addend + (value - last))
        found[0, event], found[1, event], found[2, event] = value, addend, factor
    return found


@jit
def carry_back(
    t: Any, stage: Any, far: Excursions, y: Any, draws: Any, mapped: Any, out: Any
) -> None:
    """Steps 4 and 5. `mapped` has the `stand_ins`, which the rule has moved to `out[:, 0]`."""
    sim, data = t.sides[stage.sides[0]], t.sides[stage.sides[0] + 1]
    atoms = rows(t.atoms, stage.atoms)
    for event in far.events:
        shift, scale, _, moves, _ = _carry(t, stage, far, event, np.int64(1), np.int64(0))
        stand_in, addend, factor = mapped[0, event], mapped[1, event], mapped[2, event]
        moved = out[event, 0]
        count, is_on_atom = among_atoms(atoms, moved)
        is_direct = not moves and stand_in == y[event]
        is_unchanged = moved == y[event] and not _is_carried(atoms, stage, y[event])
        if is_direct or is_unchanged or is_on_atom:
            continue
        if sim.scales_from == inf:
            value = finite(moved + addend)
        elif moved > 0 and factor > 0:
            value = finite(moved * factor)
        else:
            value = clamp(moved + addend, -rule.LARGEST, 0.0)
        value = shift + scale * value
        if stage.step:  # undo the rounding on the way to the border, and round by the draw
            shift = _carry(t, stage, far, event, np.int64(0), np.int64(0))[0]
            rounding = finite(shift + stage.step * np.floor(0.5 - shift / stage.step))
            value = rule.dithered(stage, finite(finite(value) - rounding), 1 - draws[event])
        value = between_atoms(stage, data, atoms, count, _within_range(stage, data, value))
        high_limit = inf if stand_in == sim.scales_from else data.high_limit
        out[event, 0] = clamp(value, data.low_limit, high_limit)


@jit
def carry_quantiles_back(t: Any, stage: Any, far: Excursions, side: int, out: Any) -> None:
    for event in far.events:
        carry = _carry(t, stage, far, event, side, np.int64(0))
        for level in range(out.shape[1] if carry[3] else 0):
            own = t.sides[stage.sides[0] + side]
            out[event, level] = _within_range(stage, own, carry[0] + carry[1] * out[event, level])


@jit
def pass_on(
    t: Any, stage: Any, far: Excursions, own_side: int, inputs: Any, moved: Any, corrects: bool
) -> None:
    """Step 6: for the events' own targets, and then for the corrected ones if there are any."""
    target, own_frames = stage.n_inputs, rows(t.frames, stage.frames)
    for side in range(own_side, 2 if corrects else own_side + 1):
        given, seen = (inputs, far.seen) if side == own_side else (moved, far.seen_moved)
        y = given[target]
        if len(own_frames):
            y = frames.into_frame(t, stage, side, given, np.full(len(y), 0.5))
        values = to_borders(t, stage, far, side, y, np.int64(1))
        for frame in own_frames:
            frames.as_seen(t, frame, side, given, seen, y, values)
        for event in range(len(y)):
            seen[target, event] = values[event]
    for event in far.events:
        at = reached = far.reached[target, event] = far.seen[target, event]
        for border in t.borders:
            if border.input == target < far.n_bordered and _is_beyond(border, reached):
                at = far.seen[target, event] = border.at
        value, stays = far.seen_moved[target, event], at == reached
        for atom in rows(t.knots, stage.own_atoms):
            stays |= value == atom
        if not stays:
            are_positive = at > 0 and reached > 0 and value > 0
            value = value * (at / reached) if are_positive else value + (at - reached)
            far.seen_moved[target, event] = finite(value)
