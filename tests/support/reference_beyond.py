"""The steps for one event beyond the training rows, as docs/file-format.md states them.

`side` is 0 for the simulation and 1 for the data. A `row` holds a stage's inputs, then its target.
"""

import math
from functools import partial

import numpy as np
import reference_frames as frames


def borders_of(model, side):
    """Those that apply if this side reads the events' own inputs."""
    has_targets = side == model.inverted
    return [own for own in model.borders if has_targets or own.input < len(model.controls)]


def is_beyond(border, value):
    return border.low < value <= border.high and value != border.at


def as_read(borders, index, value):
    return next((b.at for b in borders if b.input == index and is_beyond(b, value)), value)


def trends_taken(borders, stage_index, reached, side):
    """`(shift, scale, doubt, is_passed_on, odds)` for each."""
    taken = []
    for border in borders:
        for trend in border.trends:
            if trend.stage == stage_index and is_beyond(border, value := reached[border.input]):
                at = partial(np.interp, abs(value - border.at), border.distances)
                numbers = map(at, (trend.shifts[side], trend.scales[side], trend.doubts))
                taken.append(
                    (*numbers, trend.is_passed_on, at(trend.odds[side]) if trend.odds else 1)
                )
    return taken


def odds_of(trends):
    """For each event, from its `trends_taken`."""
    return np.array([math.prod(trend[4] for trend in own) for own in trends], float)


def is_atom(stage, y):
    return any(frames.is_on(y, atom) for atom in stage.atoms)


def between_atoms(stage):
    n_low, n_high = stage.end_atoms
    return [-math.inf, *stage.atoms][n_low], [*stage.atoms, math.inf][-1 - n_high]


def is_carried(stage, y):
    (low, high), (after, before) = stage.bounds, between_atoms(stage)
    is_inside = low < y < high or (stage.step and y in (low, high))
    return is_inside and after < y < before and not is_atom(stage, y)


def on_grid(stage, value):
    return frames.rounded(stage, value) if stage.grid else value


def to_border(stage, trends, side, y):
    if not (trends and is_carried(stage, y)):
        return y
    for shift, scale, *_ in reversed(trends):
        y = (y - shift) / scale
    y, (after, before) = on_grid(stage, y), between_atoms(stage)
    first, last = stage.support((stage.sim, stage.data)[side])
    return first if y <= after else last if y >= before else y


def carried(trends, value):
    for shift, scale, *_ in trends:
        value = shift + scale * value
    return value


def from_border(stage, trends, side, value):
    value = carried(trends, value)
    (low, high), (after, before) = stage.bounds, between_atoms(stage)
    first, last = stage.spread_support((stage.sim, stage.data)[side])
    return np.clip(value, min(max(low, after), first), max(min(high, before), last))


def moved(stage, of_sim, of_data, y, r, middle, rule):
    """Steps 2 to 5. `middle` is None for "nearest", and `rule` moves a value at the borders."""
    value = stand_in = to_border(stage, of_sim, 0, y)
    growth = 1
    doubt, scales_from = sum(trend[2] for trend in of_sim), stage.sim.scales_from
    if middle is not None and is_carried(stage, y):
        if doubt > 0 and not (stage.atoms or stage.step):
            middle = max(middle, 0) if scales_from else middle
            stand_in = middle + (value - middle) / (1 + doubt)
        if scales_from and stand_in > scales_from:
            growth = 1 + (stage.sim.far_factor - 1) * min(3 * (1 - scales_from / stand_in), 1)
            stand_in = scales_from
    found = at_border = rule(stand_in)
    is_direct = not of_sim and stand_in == y
    if is_direct or is_atom(stage, found) or (found == y and not is_carried(stage, y)):
        return found
    if scales_from and min(value, stand_in, found) > 0:
        found *= growth * value / stand_in
    elif value != stand_in:
        found = min(found + (value - stand_in), 0 if scales_from else math.inf)
    found = carried(of_data, found)
    if stage.grid:
        shift = carried(of_sim, 0.0)
        found = stage.grid.spread(found - (shift - stage.step * round(shift / stage.step)), 1 - r)
    found = from_border(stage, [], 1, found)
    if stage.grid:
        found = np.clip(on_grid(stage, found), *stage.support(stage.data))
    for atom in stage.inner_atoms:  # it keeps to its own side of each
        sign = 1 if at_border > atom else -1
        if stage.step:
            steps = math.floor(sign * (atom - stage.origin) / stage.step) + 1
            atom = stage.origin + sign * steps * stage.step
        found = sign * max(sign * found, sign * atom)
    low, high = stage.data.within
    return np.clip(found, low, math.inf if stand_in == scales_from else high)


def passed_on(stage, trends, side, row, seen):
    """Step 6, up to the target's own border. `seen` is the row as the stages read it."""
    frame, own, trends = stage.frame, row[-1], [trend for trend in trends if trend[3]]
    if not frame:
        return to_border(stage, trends, side, own)
    if frame.circle or frames.code_of(frame, own) is not None or not frames.is_moved(frame, row):
        return own
    y = frames.into(stage, side, row, 0.5)
    value = to_border(stage, trends, side, y)
    if value == y and frames.anchor(frame, side, row) == frames.anchor(frame, side, seen):
        return own
    return frames.value_of(frame, seen, value)


def taken_back(stage, result, reached, at):
    if at == reached or result in stage.own.atoms:
        return result
    return result * (at / reached) if min(result, reached, at) > 0 else result + (at - reached)


def reached_and_seen(model, inputs, side):
    """Both `(n, inputs)`, if this side reads the events' own `inputs`."""
    borders, n_controls = borders_of(model, side), len(model.controls)
    reached, seen = inputs.copy(), inputs.copy()
    for row, own_reached, own_seen in zip(inputs, reached, seen, strict=True) if borders else ():
        for index in range(len(row) - 1):
            if index >= n_controls:
                trends = trends_taken(borders, index - n_controls, own_reached, side)
                stage = model.stages[index - n_controls]
                own_reached[index] = passed_on(stage, trends, side, row[: index + 1], own_seen)
            own_seen[index] = as_read(borders, index, own_reached[index])
    return reached, seen
