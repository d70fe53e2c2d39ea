"""The steps for events beyond the training rows, in torch: see docs/file-format.md.

Every event takes every step, since `vmap` allows no shape to follow a value.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pyqmap._model import Border, Model, Trend
from pyqmap._model.limits import MAX_MAGNITUDE


class TorchCarry(NamedTuple):
    """On one side, a value `v` at the borders stands for `shift + scale * v` at the event."""

    shift: Tensor
    scale: Tensor
    doubt: Tensor


def within_borders(borders: tuple[Border, ...], index: int, values: Tensor) -> Tensor:
    """What the stages read in place of the values of an input."""
    seen = values
    for border in borders:
        if border.input == index:
            seen = seen.where(~_is_beyond(border, values), border.at)
    return seen


def taken_back(result: Tensor, reached: Tensor, seen: Tensor) -> Tensor:
    """A corrected target, taken as far as its raw value was, from `reached` to `seen`."""
    moves = (reached != seen) & reached.isfinite() & result.isfinite()
    value, start, end = (own.where(moves, 1) for own in (result, reached, seen))
    scales = (value > 0) & (start > 0) & (end > 0)
    taken = torch.where(scales, value * (end / start.where(scales, 1)), value + (end - start))
    return _clipped(taken).where(moves, result)


class Beyond(nn.Module):
    """One stage's trends. `reached` is `(n, inputs)`, and `y` the target in the stage's frame.

    For `forward`, the target as it was given is the last column of `reached`.
    """

    def __init__(self, model: Model, index: int, borders: tuple[Border, ...]) -> None:
        super().__init__()
        stage = model.stages[index]
        (self.low, self.high), self.limits = stage.bounds, stage.data.within
        self.scales_from, self.has_atoms = stage.sim.scales_from, bool(stage.atoms)
        self.far_factor = stage.sim.far_factor
        self.trends = nn.ModuleList(
            _TrendTables(border, trend)
            for border in borders
            for trend in border.trends
            if trend.stage == index
        )

    def forward(
        self,
        reached: Tensor,
        middles: Callable[[], Tensor],
        move: Callable[[Tensor], Tensor],
        y: Tensor,
    ) -> Tensor:
        """Steps 1 to 5. `move` is the rule at the borders, where the middle level has `middles`."""
        if not (self.trends or self.scales_from):
            return move(y)
        # Zeros stand in for what is not finite, so that no NaN spreads through a gradient.
        is_finite, y = y.isfinite(), y.where(y.isfinite(), 0)
        sim, data = (self._carry(reached, side, y, only_passed_on=False) for side in (0, 1))
        stand_in = self._to_border(sim, y)
        addend, factor = torch.zeros_like(y), torch.ones_like(y)
        if self.trends and not self.has_atoms:
            stand_in, addend, factor = self._faded(stand_in, middles(), sim.doubt)
        is_far = stand_in >= (self.scales_from or math.inf)
        if last := self.scales_from:
            far = stand_in.where(is_far, last)
            ways = self.far_factor * (far / last), 1 + (3 * self.far_factor - 2) * (far / last - 1)
            growth = torch.maximum(*ways) if self.far_factor < 1 else torch.minimum(*ways)
            factor = _clipped(factor * _clipped(growth))
            stand_in, addend = stand_in.where(~is_far, last), _clipped(addend + (far - last))
        moved = move(stand_in.where(is_finite, math.nan))
        is_usable, moved = moved.isfinite(), moved.where(moved.isfinite(), 0)
        value = _clipped(moved + addend)
        if self.scales_from:
            value = _clipped(moved * factor).where((moved > 0) & (factor > 0), value.clamp(max=0))
        result = _clipped(data.shift + data.scale * value).clamp(self.low, self.high)
        result = result.clamp(min=self.limits[0]).where(is_far, result.clamp(*self.limits))
        return result.where(self._is_carried(y), y).where(is_usable, math.nan)

    def passed_on(self, reached: Tensor, side: int, y: Tensor) -> Tensor:
        """`y` along the trends that are passed on to later stages."""
        if not self.trends:
            return y
        carry = self._carry(reached, side, y, only_passed_on=True)
        return self._to_border(carry, y.where(y.isfinite(), 0)).where(y.isfinite(), y)

    def _carry(self, reached: Tensor, side: int, like: Tensor, only_passed_on: bool) -> TorchCarry:
        shift, scale, doubt = torch.zeros_like(like), torch.ones_like(like), torch.zeros_like(like)
        most = min(MAX_MAGNITUDE, math.sqrt(torch.finfo(like.dtype).max))
        for trend in self.trends:
            if trend.is_passed_on or not only_passed_on:
                own = trend(reached, side)
                shift = (own.shift + own.scale * shift).clamp(-most, most)
                scale, doubt = (own.scale * scale).clamp(1 / most, most), doubt + own.doubt
        return TorchCarry(shift, scale, doubt)

    def _is_carried(self, y: Tensor) -> Tensor:
        return (y > self.low) & (y < self.high)

    def _to_border(self, carry: TorchCarry, y: Tensor) -> Tensor:
        return _clipped((y - carry.shift) / carry.scale).where(self._is_carried(y), y)

    def _faded(self, value: Tensor, middle: Tensor, doubt: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A stand-in nearer to the middle, and the addend and the factor that lead back from it."""
        middle = middle.clamp(min=0) if self.scales_from else middle
        kept, lost, distance = 1 / (1 + doubt), doubt / (1 + doubt), _clipped(value - middle)
        has_factor = (doubt > 0) & (value > 0) & bool(self.scales_from)
        share = kept + lost * (middle / value.where(has_factor, 1))
        factor = (has_factor / share.where(has_factor, 1)).where(doubt > 0, 1)
        return _clipped(middle + kept * distance).where(doubt > 0, value), lost * distance, factor


class _TrendTables(nn.Module):
    distances: Tensor
    tables: Tensor

    def __init__(self, border: Border, trend: Trend) -> None:
        super().__init__()
        self.border, self.is_passed_on = border, trend.is_passed_on
        self.register_buffer("distances", torch.tensor(border.distances, dtype=torch.float64))
        self.register_buffer("tables", torch.tensor(trend.tables, dtype=torch.float64))

    def forward(self, reached: Tensor, side: int) -> TorchCarry:
        """An event that is not beyond the border gets a carry that changes nothing."""
        values, points, at = reached[:, self.border.input], self.distances, self.border.at
        is_beyond = _is_beyond(self.border, values)
        distance = (values.where(is_beyond, at) - at).abs().clamp(max=points[-1])
        low = (points[1:-1] <= distance[:, None]).sum(1)
        share = (distance - points[low]) / (points[low + 1] - points[low])
        shift, scale, doubt = (
            table[low] + share * (table[low + 1] - table[low])
            for table in (self.tables[side], self.tables[2 + side], self.tables[4])
        )
        return TorchCarry(shift * is_beyond, scale.where(is_beyond, 1), doubt * is_beyond)


def _is_beyond(border: Border, values: Tensor) -> Tensor:
    is_within = (values > border.low) & (values <= border.high)
    return is_within & (values != border.at) & values.isfinite()


def _clipped(values: Tensor) -> Tensor:
    largest = torch.finfo(values.dtype).max
    return values.clamp(-largest, largest)
