"""The steps into the frame in which a stage works, and back: see docs/file-format.md.

`inputs` is `[input, event]`, and `own` is one event's column of it.
"""

from typing import Any

import numpy as np

from pyqmap._engine.numba_engine import rule
from pyqmap._engine.numba_engine.parts import rows
from pyqmap._engine.numba_engine.rule import LARGEST, clamp, jit

Anchor = tuple[float, float, float]  # an event's origin, its far end, and the span between them


@jit
def finite(value: float) -> float:
    return float(clamp(value, -LARGEST, LARGEST))


@jit
def _wrapped(seam: float, period: float, value: float) -> float:
    if seam <= value < seam + period or not np.isfinite(value):
        return value
    moved = seam + (value - seam) % period
    return moved if moved < seam + period else seam


@jit
def _is_sentinel(sentinels: Any, index: int, value: float) -> bool:
    for own in sentinels:
        if own.input == index and (value == own.value or value == np.float32(own.value)):
            return True
    return False


@jit
def _are_equal(frame: Any, value: float, other: float) -> bool:
    return bool(abs(value - other) <= frame.tolerance * abs(other))


@jit
def _keeps(frame: Any, sentinels: Any, order: Any, y: float, other: float) -> bool:
    is_kept = order.sign * (y - other) >= 0 or _are_equal(frame, y, other)
    return is_kept or _is_sentinel(sentinels, order.input, other)


@jit
def _is_moved(frame: Any, sentinels: Any, orders: Any, own: Any) -> bool:
    y = own[frame.input]
    is_moved = frame.low <= y <= frame.high and not _is_sentinel(sentinels, frame.input, y)
    for order in orders:
        is_moved &= _keeps(frame, sentinels, order, y, own[order.input])
    return is_moved


@jit
def _code_of(coded: Any, y: float) -> float:
    """NaN unless the value is on an atom that has a code."""
    for atom in coded:
        if y == atom.value or y == np.float32(atom.value):
            return float(atom.code)
    return np.nan


@jit
def along(points: Any, values: Any, x: float) -> float:
    """A broken line. `values` may go on beyond the last point."""
    if x <= points[0]:
        return float(values[0])
    if not x < points[-1]:
        return float(values[len(points) - 1])
    low, high = 0, len(points) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if points[middle] <= x else (low, middle)
    share = (x - points[low]) / (points[high] - points[low])
    return float(values[low] + share * (values[high] - values[low]))


@jit
def _anchors(t: Any, frame: Any, side: Any, inputs: Any) -> Any:
    """`[event]` of `Anchor`."""
    anchors, sentinels = np.empty((inputs.shape[1], 3)), rows(t.sentinels, frame.sentinels)
    for event in range(len(anchors)):
        origin, far, span = 0.0, 0.0, 1.0
        if frame.subtracted >= 0:
            origin = inputs[frame.subtracted, event]
            if _is_sentinel(sentinels, frame.subtracted, origin):
                origin = frame.stand_in
        if frame.period:
            centre = t.centres[frame.centres[0] + side]
            direction = centre.offset
            for line in rows(t.lines, centre.lines):
                points, values = rows(t.knots, line.points), rows(t.knots, line.values)
                direction += along(points, values, inputs[line.input, event])
            origin = finite(origin + direction)
        if frame.is_fraction:
            far = inputs[frame.far_input, event] if frame.far_input >= 0 else frame.far
            span = clamp(frame.sign * (far - origin), 0.0, LARGEST)
        anchors[event, 0], anchors[event, 1], anchors[event, 2] = origin, far, span
    return anchors


@jit
def _on_circle(frame: Any, seam: float, value: float) -> float:
    if frame.step:
        value = rule.nearest_point(frame, _wrapped(seam - frame.step / 2, frame.period, value))
    return _wrapped(seam, frame.period, finite(value))


@jit
def _value_of(frame: Any, anchor: Anchor, moved: float) -> float:
    """The value of the target that is `moved` in the frame."""
    if not frame.transforms:
        return moved
    (origin, far, span), sign = anchor, frame.sign
    value = far if frame.is_fraction and moved == sign else finite(origin + moved * span)
    if frame.period:
        return _on_circle(frame, frame.seam, value)
    if frame.step:
        if sign and moved:  # only a difference of 0 is rounded onto the origin
            value = sign * max(sign * value, sign * origin + 0.501 * rule.step_at(frame, origin))
        value = finite(rule.nearest_point(frame, value))
    return float(clamp(value, frame.low, frame.high))


@jit
def _first_from(frame: Any, limit: float, sign: float) -> float:
    """The first value that the target can take from `limit` on, in the direction of `sign`."""
    point = rule.nearest_point(frame, limit) if frame.step else limit
    if _are_equal(frame, point, limit):
        return limit
    if sign * (point - limit) < 0:
        point = rule.nearest_point(frame, point + sign * rule.step_at(frame, point))
    return finite(point)


@jit
def wrapped_inputs(t: Any, inputs: Any) -> Any:
    """The inputs, with each periodic one in its interval."""
    if not len(t.circles):
        return inputs
    inputs = inputs.copy()
    for circle in t.circles:
        values, sentinels = inputs[circle.input], rows(t.sentinels, circle.sentinels)
        for event, value in enumerate(values):
            if not _is_sentinel(sentinels, circle.input, value):
                values[event] = _wrapped(circle.seam, circle.period, value)
    return inputs


@jit
def into_frame(t: Any, stage: Any, side: int, inputs: Any, draws: Any) -> Any:
    """Each event's target in the stage's frame."""
    frame, values = t.frames[stage.frames[0]], inputs[stage.n_inputs].copy()
    if not frame.transforms:
        return values
    anchors, coded = _anchors(t, frame, side, inputs), rows(t.coded, frame.coded)
    sentinels, orders = rows(t.sentinels, frame.sentinels), rows(t.orders, frame.orders)
    for event, y in enumerate(inputs[stage.n_inputs]):
        (origin, far, span), code = anchors[event], _code_of(coded, y)
        if not np.isnan(code):
            value = code
        elif frame.is_fraction and _are_equal(frame, y, far):
            value = frame.sign
        elif frame.has_equality and _are_equal(frame, y, origin):
            value = 0.0
        else:
            value = finite(rule.dithered(frame, y, draws[event]) - origin)
            if frame.period:
                value = _wrapped(-frame.period / 2, frame.period, value)
            value = finite(value / span)
            if _is_moved(frame, sentinels, orders, inputs[:, event]):
                value = clamp(value, stage.low, stage.high)
        values[event] = value
    return values


@jit
def results_out_of_frame(
    t: Any, frame: Any, inputs: Any, corrected: Any, values: Any, out: Any
) -> None:
    """The stage has taken each event from `values` to `out[:, 0]`, which becomes its result."""
    before, after = (
        _anchors(t, frame, np.int64(0), inputs),
        _anchors(t, frame, np.int64(1), corrected),
    )
    sentinels, orders = rows(t.sentinels, frame.sentinels), rows(t.orders, frame.orders)
    coded = rows(t.coded, frame.coded)
    for event, y in enumerate(inputs[frame.input]):
        result, moved, (origin, far, span) = y, out[event, 0], after[event]
        if not np.isnan(_code_of(coded, y)) or _is_moved(
            frame, sentinels, orders, inputs[:, event]
        ):
            if moved != values[event] or origin != before[event, 0] or far != before[event, 1]:
                result = _value_of(frame, (origin, far, span), moved)
            result = float(clamp(result, frame.floor, frame.ceiling))
            for atom in coded:
                if moved == atom.code:
                    result = atom.value
        if not _is_sentinel(sentinels, frame.input, result):
            was_sentinel = _is_sentinel(sentinels, frame.input, y)
            for order in orders:
                raw, limit = inputs[order.input, event], corrected[order.input, event]
                if _is_sentinel(sentinels, order.input, limit):
                    continue
                is_kept = was_sentinel or _keeps(frame, sentinels, order, y, raw)
                if is_kept and order.sign * (result - limit) < 0:
                    result = _first_from(frame, limit, order.sign)
        out[event, 0] = result


@jit
def as_seen(t: Any, frame: Any, side: int, inputs: Any, seen: Any, y: Any, values: Any) -> None:
    """Takes `values`, which were `y` in the frame of `inputs`, out of the frame of `seen`."""
    before, after = _anchors(t, frame, side, inputs), _anchors(t, frame, side, seen)
    sentinels, orders = rows(t.sentinels, frame.sentinels), rows(t.orders, frame.orders)
    for event, own in enumerate(inputs[frame.input]):
        origin, far, span = after[event]
        stays = values[event] == y[event] and origin == before[event, 0] and far == before[event, 1]
        stays |= frame.period != 0 or not np.isnan(_code_of(rows(t.coded, frame.coded), own))
        if stays or not _is_moved(frame, sentinels, orders, inputs[:, event]):
            values[event] = own
        else:
            values[event] = _value_of(frame, (origin, far, span), values[event])


@jit
def quantiles_out_of_frame(t: Any, frame: Any, side: int, inputs: Any, out: Any) -> None:
    anchors, sentinels = _anchors(t, frame, side, inputs), rows(t.sentinels, frame.sentinels)
    for event in range(len(out)):
        origin, _, span = anchors[event]
        if frame.period:
            origin = _wrapped(t.centres[frame.centres[0] + side].start, frame.period, origin)
        for level, value in enumerate(out[event]):
            if frame.transforms:
                value = clamp(finite(origin + value * span), frame.low, frame.high)
            for order in rows(t.orders, frame.orders):
                limit = inputs[order.input, event]
                is_beyond = order.sign * (value - limit) < 0
                if is_beyond and not _is_sentinel(sentinels, order.input, limit):
                    value = limit
            out[event, level] = value


@jit
def into_data_interval(t: Any, frame: Any, out: Any) -> None:
    """Takes the results of a periodic target, `out[:, 0]`, into the data's interval."""
    start, sentinels = t.centres[frame.centres[0] + 1].start, rows(t.sentinels, frame.sentinels)
    if start == frame.seam:
        return
    for event, result in enumerate(out[:, 0]):
        if np.isfinite(result) and not _is_sentinel(sentinels, frame.input, result):
            out[event, 0] = _on_circle(frame, start, result)
