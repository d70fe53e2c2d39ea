"""The steps into a frame and back for one event, as docs/file-format.md states them.

`row` holds the stage's inputs, and then its target.
"""

import math

import numpy as np


def wrapped(values, seam, period):
    turns = np.floor((values - seam) / period)
    return np.where(turns == 0, values, seam + (values - seam) % period)


def is_on(value, atom):
    return value in (atom, float(np.float32(atom)))


def is_sentinel(frame, index, value):
    return any(own.input == index and is_on(value, own.value) for own in frame.sentinels)


def are_equal(frame, value, other):
    return abs(value - other) <= frame.tolerance * abs(other)


def keeps(frame, order, row):
    y, other = row[-1], row[order.input]
    is_kept = order.sign * (y - other) >= 0 or are_equal(frame, y, other)
    return is_kept or is_sentinel(frame, order.input, other)


def code_of(frame, y):
    codes = (code for atom, code in zip(frame.atoms, frame.codes, strict=True) if is_on(y, atom))
    return next(codes, None)


def ends(frame):
    low, high = frame.bounds
    if frame.far is None:
        return low, high
    return (low, min(high, frame.far)) if frame.sign > 0 else (max(low, frame.far), high)


def is_moved(frame, row):
    (low, high), y = ends(frame), row[-1]
    is_measured = low <= y <= high and not is_sentinel(frame, len(row) - 1, y)
    return is_measured and all(keeps(frame, order, row) for order in frame.orders)


def anchor(frame, side, row):
    """The origin, the far end and the span."""
    origin = row[frame.relative_to] if frame.subtracts else 0.0
    if frame.subtracts and is_sentinel(frame, frame.relative_to, origin):
        origin = frame.stand_in
    if frame.circle:
        centre = frame.centres[side]
        origin += centre.offset + sum(
            np.interp(row[k.input], k.points, k.values) for k in centre.lines
        )
    far = frame.far if frame.far_input is None else row[frame.far_input]
    return origin, far, 1.0 if far is None else max(frame.sign * (far - origin), 0.0)


def into(stage, side, row, r):
    frame, y = stage.frame, row[-1]
    if not (frame.subtracts or frame.circle):
        return y
    origin, far, span = anchor(frame, side, row)
    if code_of(frame, y) is not None:
        return code_of(frame, y)
    if far is not None and are_equal(frame, y, far):
        return frame.sign
    if 0 in stage.atoms and are_equal(frame, y, origin):
        return 0.0
    value = (frame.grid.spread(y, r) if frame.grid else y) - origin
    if frame.circle:
        value = float(wrapped(value, -frame.circle.period / 2, frame.circle.period))
    value = value / span if span else math.copysign(1e308, value or -1)
    return np.clip(value, *stage.bounds) if is_moved(frame, row) else value


def rounded(frame, value):
    step = float(frame.grid.steps_at(value))
    return frame.grid.origin + math.floor((value - frame.grid.origin) / step + 0.5) * step


def on_circle(frame, seam, value):
    return float(wrapped(rounded(frame, value) if frame.grid else value, seam, frame.circle.period))


def value_of(frame, row, moved):
    if not (frame.subtracts or frame.circle):
        return moved
    origin, far, span = anchor(frame, 1, row)
    value = far if far is not None and moved == frame.sign else origin + moved * span
    if frame.circle:
        return on_circle(frame, frame.circle.seam, value)
    if frame.grid:
        least = 0.501 * frame.grid.steps_at(origin)
        if frame.sign and moved and frame.sign * (value - origin) < least:
            value = origin + frame.sign * least
        value = rounded(frame, value)
    return np.clip(value, *ends(frame))


def result(frame, raw, corrected, value, moved):
    found, own = raw[-1], len(raw) - 1
    if code_of(frame, found) is not None or is_moved(frame, raw):
        if moved in frame.codes:
            found = frame.atoms[frame.codes.index(moved)]
        elif moved != value or anchor(frame, 0, raw) != anchor(frame, 1, corrected):
            found = np.clip(value_of(frame, corrected, moved), *frame.within)
        else:
            found = np.clip(found, *frame.within)
    if is_sentinel(frame, own, found):
        return found
    for order in frame.orders:
        limit, sign = corrected[order.input], order.sign
        is_kept = is_sentinel(frame, own, raw[-1]) or keeps(frame, order, raw)
        if is_kept and sign * (found - limit) < 0 and not is_sentinel(frame, order.input, limit):
            found = limit
            if frame.grid and not are_equal(frame, point := rounded(frame, limit), limit):
                found = point + sign * frame.grid.steps_at(point) * (sign * (point - limit) < 0)
    return found


def in_data_interval(frame, index, value):
    if not frame.circle or is_sentinel(frame, index, value):
        return value
    return on_circle(frame, frame.centres[1].start, value)


def quantiles(frame, side, row, found):
    origin, _, span = anchor(frame, side, row)
    if frame.circle:
        origin = wrapped(origin, frame.centres[side].start, frame.circle.period)
    if frame.subtracts or frame.circle:
        found = np.clip(origin + found * span, *ends(frame))
    for index, sign in frame.orders:
        if not is_sentinel(frame, index, row[index]):
            found = sign * np.maximum(sign * found, sign * row[index])
    return found
