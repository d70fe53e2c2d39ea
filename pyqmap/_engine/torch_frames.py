"""The steps into a stage's frame and back, in torch. Such a frame has no grid and no end atom."""

import math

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


class FramedStage(nn.Module):
    """Takes a stage's inputs on both sides, `(n, m)`, and its target, as `inner` does."""

    def __init__(self, inner: nn.Module, frame: Frame, bounds: tuple[float, float]) -> None:
        """`bounds` are those of the inner stage."""
        super().__init__()
        self.inner, self.frame, self.bounds = inner, frame, bounds
        self.lines = nn.ModuleList(nn.ModuleList(map(_Line, own.lines)) for own in frame.centres)

    def forward(self, sim_inputs: Tensor, data_inputs: Tensor, y: Tensor) -> Tensor:
        # Zeros stand in for what is not finite, so that no NaN spreads through a gradient.
        frame, is_usable = self.frame, y.isfinite()
        sim, data, y = (own.where(own.isfinite(), 0) for own in (sim_inputs, data_inputs, y))
        origin, span = self._anchor(0, sim, y)
        value = (y - origin) / span.where(span > 0, 1)
        if frame.circle:
            value = wrapped(frame.circle.around_zero, None, 0, value)
        if frame.is_fraction:
            value = value.where(span > 0, frame.sign)
        moved = self.inner(sim_inputs, data_inputs, value.clamp(*self.bounds))
        is_usable = is_usable & moved.isfinite()
        origin, span = self._anchor(1, data, y)
        result = wrapped(frame.circle, None, 0, origin + moved.where(is_usable, 0) * span)

        is_sentinel, (low, high) = _is_sentinel(frame, sim.shape[1], y), frame.reach
        is_moved = (y >= low) & (y <= high) & ~is_sentinel
        kept = [self._keeps(index, sign, y, sim[:, index]) for index, sign in frame.orders]
        for is_kept in kept:
            is_moved = is_moved & is_kept
        result = result.clamp(low, high).clamp(*frame.within).where(is_moved, y)
        for (index, sign), is_kept in zip(frame.orders, kept, strict=True):
            limit = data[:, index]
            is_beyond = (sign * (result - limit) < 0) & ~_is_sentinel(frame, index, limit)
            result = limit.where(is_beyond & is_kept & ~is_sentinel, result)
        return result.where(is_usable, math.nan)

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
