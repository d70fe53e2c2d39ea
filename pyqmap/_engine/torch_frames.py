"""The steps into a stage's frame and back, in torch. Such a frame has no grid and no end atom."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from pyqmap._model import CentreLine, Circle, Frame, as_float32


def wrapped(circle: Circle | None, frame: Frame | None, index: int, values: Tensor) -> Tensor:
    """`Circle.wrap` for the input `index`, with a gradient of 1. Sentinels stay as they are."""
    if circle is None:
        return values
    moved = circle.seam + (values - circle.seam).remainder(circle.period)
    moved = moved.where(moved < circle.end, moved - circle.period)
    stays = (values >= circle.seam) & (values < circle.end) | ~values.isfinite()
    if frame is not None:
        stays = stays | _is_sentinel(frame, index, values)
    return values.where(stays, moved)


class FrameSteps(nn.Module):
    """The inputs of a side are `(n, m)`, and a target is `(n,)`."""

    def __init__(self, frame: Frame, bounds: tuple[float, float]) -> None:
        """`bounds` are those of the stage, in the frame."""
        super().__init__()
        self.frame, self.bounds = frame, bounds
        self.lines = nn.ModuleList(nn.ModuleList(map(_Line, own.lines)) for own in frame.centres)

    def forward(
        self, sim_inputs: Tensor, data_inputs: Tensor, move: Callable[[Tensor], Tensor], y: Tensor
    ) -> Tensor:
        """`move` corrects the target within the frame."""
        # Zeros stand in for what is not finite, so that no NaN spreads through a gradient.
        frame, is_usable = self.frame, y.isfinite()
        sim, data, y = (own.where(own.isfinite(), 0) for own in (sim_inputs, data_inputs, y))
        moved = move(self._into(0, sim, y))
        is_usable = is_usable & moved.isfinite()
        origin, span = self._anchor(1, data, y)
        result = wrapped(frame.circle, None, 0, origin + moved.where(is_usable, 0) * span)

        is_sentinel = _is_sentinel(frame, sim.shape[1], y)
        result = result.clamp(*frame.reach).clamp(*frame.within).where(self._is_moved(sim, y), y)
        for index, sign in frame.orders:
            is_kept = self._keeps(index, sign, y, sim[:, index])
            limit = data[:, index]
            is_beyond = (sign * (result - limit) < 0) & ~_is_sentinel(frame, index, limit)
            result = limit.where(is_beyond & is_kept & ~is_sentinel, result)
        return result.where(is_usable, math.nan)

    def as_seen(
        self, side: int, inputs: Tensor, seen: Tensor, carry: Callable[[Tensor], Tensor], y: Tensor
    ) -> Tensor:
        """`y` in the frame of `inputs`, after `carry`, and out of the frame of `seen`."""
        if self.frame.circle:
            return y
        inputs, seen, finite = (own.where(own.isfinite(), 0) for own in (inputs, seen, y))
        value, (origin, span) = self._into(side, inputs, finite), self._anchor(side, seen, finite)
        carried, before = carry(value), self._anchor(side, inputs, finite)
        stays = (carried == value) & (origin == before[0]) & (span == before[1])
        result = (origin + carried * span).clamp(*self.frame.reach)
        return result.where(self._is_moved(inputs, finite) & y.isfinite() & ~stays, y)

    def _into(self, side: int, inputs: Tensor, y: Tensor) -> Tensor:
        frame, (origin, span) = self.frame, self._anchor(side, inputs, y)
        value = (y - origin) / span.where(span > 0, 1)
        if frame.circle:
            value = wrapped(frame.circle.around_zero, None, 0, value)
        if frame.is_fraction:
            value = value.where(span > 0, frame.sign)
        return value.clamp(*self.bounds)

    def _is_moved(self, inputs: Tensor, y: Tensor) -> Tensor:
        low, high = self.frame.reach
        is_moved = (y >= low) & (y <= high) & ~_is_sentinel(self.frame, inputs.shape[1], y)
        for index, sign in self.frame.orders:
            is_moved = is_moved & self._keeps(index, sign, y, inputs[:, index])
        return is_moved

    def _anchor(self, side: int, inputs: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
        """Each event's origin and span."""
        frame, origin, span = self.frame, torch.zeros_like(like), torch.ones_like(like)
        if frame.subtracts and frame.relative_to is not None:
            origin = inputs[:, frame.relative_to]
            origin = origin.where(~_is_sentinel(frame, frame.relative_to, origin), frame.stand_in)
        if frame.circle:
            lines = self.lines[side].children()
            origin = origin + frame.centres[side].offset + sum(line(inputs) for line in lines)
        if frame.is_fraction:
            far = (frame.far or 0.0) if frame.far_input is None else inputs[:, frame.far_input]
            span = (frame.sign * (far - origin)).clamp(min=0)
        return origin, span

    def _keeps(self, index: int, sign: float, y: Tensor, other: Tensor) -> Tensor:
        is_kept = sign * (y - other) >= -self.frame.tolerance * other.abs()
        return is_kept | _is_sentinel(self.frame, index, other)


class _Line(nn.Module):
    points: Tensor
    values: Tensor

    def __init__(self, line: CentreLine) -> None:
        super().__init__()
        self.input = line.input
        for name in "points", "values":
            self.register_buffer(name, torch.tensor(getattr(line, name), dtype=torch.float64))

    def forward(self, inputs: Tensor) -> Tensor:
        points, values = self.points, self.values
        x = inputs[:, self.input].clamp(points[0], points[-1])
        low = torch.bucketize(x.detach().contiguous(), points[1:-1], right=True)
        share = (x - points[low]) / (points[low + 1] - points[low])
        return values[low] + share * (values[low + 1] - values[low])


def _is_sentinel(frame: Frame, index: int, values: Tensor) -> Tensor:
    found = torch.zeros_like(values, dtype=torch.bool)
    for own in frame.sentinels:
        if own.input == index:
            found = found | (values == own.value) | (values == as_float32(own.value))
    return found
