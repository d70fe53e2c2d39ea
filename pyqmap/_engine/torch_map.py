"""A map as a frozen torch module: the matching rule again, in operations that have gradients."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pyqmap._engine.smooth import check_smooth
from pyqmap._extras import require_extra
from pyqmap._model import Border, Circle, Model, Stage

require_extra("torch", "to_torch")

import torch  # noqa: E402
from torch import Tensor, nn  # noqa: E402

from pyqmap._engine.torch_beyond import Beyond, taken_back, within_borders  # noqa: E402
from pyqmap._engine.torch_frames import FrameSteps, wrapped  # noqa: E402
from pyqmap._engine.torch_sides import KernelSide, NetworkSide  # noqa: E402
from pyqmap._engine.torch_tails import Bracket, Tails  # noqa: E402
from pyqmap._engine.torch_warp import Warps  # noqa: E402


def torch_module(model: Model) -> nn.Module:
    remedy = "fit with Target(name, atom=None, step=None)"
    check_smooth(model, "to_torch needs a map without jumps", remedy, stacklevel=3)
    if any(stage.has_forests for stage in model.stages):
        warnings.warn(
            "this map is made of trees, so only a target's own value has a gradient; "
            "fit with learner=SQR() for gradients in the controls and earlier targets",
            stacklevel=3,
        )
    return TorchMap(model).eval()


class TorchMap(nn.Module):
    """`(..., len(inputs))` to `(..., len(targets))`.

    It computes on the device and in the type of its buffers, float64 at first, and answers on the
    device and in the type of its input.
    """

    alphas: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.inputs, self.circles = model.inputs, model.circles
        self.n_labels = {i: len(own.labels) for i, own in enumerate(model.controls) if own.labels}
        self.frames, self.is_identity = model.frames, model.is_identity
        self.intervals = [  # in which the results are stated
            frame.intervals[1] if frame and frame.circle else None for frame in self.frames
        ]
        self.register_buffer("alphas", torch.tensor(model.alphas, dtype=torch.float64))
        # The inverse map's own inputs are the data's, which the borders on targets do not describe.
        n_bordered = len(model.controls if model.inverted else model.inputs)
        self.borders = tuple(border for border in model.borders if border.input < n_bordered)
        self.stages = nn.ModuleList(
            _WholeStage(model, index, self.borders) for index in range(len(model.stages))
        )

    def forward(self, events: Tensor) -> Tensor:
        if not isinstance(events, Tensor):
            raise TypeError(f"the input is a {type(events).__name__}; use a torch.Tensor")
        if events.shape[-1:] != (len(self.inputs),):
            raise ValueError(
                f"the input has shape {tuple(events.shape)}; use (n, {len(self.inputs)}), "
                f"with the columns {list(self.inputs)}"
            )
        given = events.reshape(-1, len(self.inputs))
        raw = self._wrapped(self.circles, given.to(self.alphas))
        n_controls = len(self.inputs) - len(self.stages)
        seen = reached = corrected = raw[:, :n_controls]
        if self.borders and n_controls:
            columns = (within_borders(self.borders, k, raw[:, k]) for k in range(n_controls))
            seen = torch.column_stack(list(columns))
        inputs = _StageInputs(corrected, corrected, reached, seen, seen)
        for column, stage in enumerate(self.stages, start=n_controls):
            inputs = stage(inputs, raw[:, column])
        corrected = inputs.corrected
        for column, count in self.n_labels.items():
            codes = raw[:, column, None]
            is_valid = (codes >= 0) & (codes < count) & (codes == codes.floor())
            corrected = corrected.where(is_valid, math.nan)
        corrected = self._wrapped(self.intervals, corrected)
        if self.is_identity:
            corrected = given.to(corrected.device).where(corrected.isfinite(), corrected)
        targets = corrected[:, n_controls:].reshape(*events.shape[:-1], len(self.stages))
        return targets.to(events) if events.is_floating_point() else targets.to(events.device)

    def _wrapped(self, circles: Sequence[Circle | None], inputs: Tensor) -> Tensor:
        if not any(circles):
            return inputs
        columns = map(wrapped, circles, self.frames, range(len(circles)), inputs.unbind(1))
        return torch.column_stack(list(columns))


class _StageInputs(NamedTuple):
    """Each is `(n, inputs)`. Within the borders, the last three are as the first two."""

    raw: Tensor
    corrected: Tensor
    reached: Tensor  # the raw inputs as the trends leave them, before their own borders
    seen: Tensor  # what the sides read in place of the raw and the corrected inputs
    seen_corrected: Tensor


class _WholeStage(nn.Module):
    """The rule, within the steps beyond the rows, within any frame."""

    def __init__(self, model: Model, index: int, borders: tuple[Border, ...]) -> None:
        super().__init__()
        stage = model.stages[index]
        bare = replace(model, stages=tuple(replace(own, frame=None) for own in model.stages))
        self.inner, self.beyond = _inner_module(bare, index), Beyond(model, index, borders)
        self.frame = FrameSteps(stage.frame, stage.bounds) if stage.frame else None
        self.borders = borders

    def forward(self, inputs: _StageInputs, y: Tensor) -> _StageInputs:
        """The inputs of the next stage."""
        rule = partial(self.inner, inputs.seen, inputs.seen_corrected)
        reached = torch.column_stack([inputs.reached, y])
        move = partial(self.beyond, reached, partial(self.inner.middles, inputs.seen), rule)
        result = self.frame(inputs.raw, inputs.corrected, move, y) if self.frame else move(y)
        columns = y, result, y, y, result
        if self.borders:
            passed = self._passed_on(inputs, 0, y)
            seen = within_borders(self.borders, inputs.raw.shape[1], passed)
            seen_result = taken_back(self._passed_on(inputs, 1, result), passed, seen)
            columns = y, result, passed, seen, seen_result
        return _StageInputs(*map(torch.column_stack, zip(inputs, columns, strict=True)))

    def _passed_on(self, inputs: _StageInputs, side: int, y: Tensor) -> Tensor:
        carry = partial(self.beyond.passed_on, inputs.reached, side)
        if self.frame is None:
            return carry(y)
        own, seen = (inputs.corrected, inputs.seen_corrected) if side else (inputs.raw, inputs.seen)
        return self.frame.as_seen(side, own, seen, carry, y)


def _inner_module(model: Model, index: int) -> "_PlainStage | _WarpedStage":
    stage = model.stages[index]
    if not (stage.sim.warp and stage.data.warp):
        return _PlainStage(model, index)
    in_places = replace(model, stages=tuple(own.in_places() for own in model.stages))
    inputs = model.inputs[: len(model.controls) + index]
    warps = Warps(stage, stage.sim.warp, stage.data.warp, inputs)
    return _WarpedStage(_PlainStage(in_places, index), warps, stage)


class _WarpedStage(nn.Module):
    def __init__(self, in_places: "_PlainStage", warps: Warps, stage: Stage) -> None:
        super().__init__()
        self.in_places, self.warps, (self.low, self.high) = in_places, warps, stage.bounds
        self.limits = stage.data.within

    def forward(self, sim_inputs: Tensor, data_inputs: Tensor, y: Tensor) -> Tensor:
        finite = _finite(y)
        places = self.warps.to_places(_finite(sim_inputs), finite)
        places = self.in_places(sim_inputs, data_inputs, places)
        moved = self.warps.to_values(_finite(data_inputs), _finite(places), finite)
        moved = moved.clamp(self.low, self.high).clamp(*self.limits)
        moved = moved.where((y > self.low) & (y < self.high), finite)
        return moved.where(y.isfinite() & places.isfinite(), math.nan)

    def middles(self, inputs: Tensor) -> Tensor:
        values = self.warps.to_sim_values(_finite(inputs), self.in_places.middles(inputs))
        return values.clamp(self.low, self.high)


class _PlainStage(nn.Module):
    def __init__(self, model: Model, index: int) -> None:
        super().__init__()
        stage = model.stages[index]
        self.low, self.high = stage.bounds
        self.limits = stage.data.within
        self.n_levels = len(model.alphas)
        self.routes_missing = stage.routes_missing
        self.sim, self.data = (
            KernelSide(model, index, is_data) if stage.has_forests else NetworkSide(stage, side)
            for is_data, side in ((False, stage.sim), (True, stage.data))
        )
        self.tails = Tails(model, index)

    def forward(self, sim_inputs: Tensor, data_inputs: Tensor, y: Tensor) -> Tensor:
        # Zeros stand in for what is not finite, so that no NaN spreads through a gradient.
        usable = y.isfinite()
        if not self.routes_missing:
            usable = usable & sim_inputs.isfinite().all(1) & data_inputs.isfinite().all(1)
            sim_inputs, data_inputs = _finite(sim_inputs), _finite(data_inputs)
        y = _finite(y)
        at = self.sim(sim_inputs), self.data(data_inputs)
        brackets, below = self._search(y, *at)
        middle = torch.full_like(below, (self.n_levels - 1) // 2)
        middles = [side(middle).clamp(self.low, self.high) for side in at]
        brackets = self.tails((sim_inputs, data_inputs), y, below, middles, brackets)
        moved = _linear(y, *brackets).clamp(*self.limits)
        return moved.where((y > self.low) & (y < self.high), y).where(usable, math.nan)

    def middles(self, inputs: Tensor) -> Tensor:
        """The simulation's quantile at the middle level."""
        middle = inputs.new_full((len(inputs),), (self.n_levels - 1) // 2, dtype=torch.int64)
        values: Tensor = self.sim(_finite(inputs))(middle)
        return values.clamp(self.low, self.high)

    def _search(
        self, y: Tensor, sim_at: Callable[[Tensor], Tensor], data_at: Callable[[Tensor], Tensor]
    ) -> tuple[list[Bracket], Tensor]:
        """Each side's quantiles around the event, and how many levels lie at or below it.

        Every event takes the same number of steps, since `vmap` allows no shape to follow a value.
        """
        lo = torch.full_like(y, -1, dtype=torch.int64)
        hi = torch.full_like(lo, self.n_levels)
        sim = data = torch.full_like(y, self.low), torch.full_like(y, self.high)
        for _ in range(self.n_levels.bit_length()):
            mid = ((lo + hi) // 2).clamp(min=0)
            q_sim, q_data = _within(sim_at(mid), sim), _within(data_at(mid), data)
            left, right = (hi - lo > 1) & (y < q_sim), (hi - lo > 1) & (y >= q_sim)
            lo, hi = mid.where(right, lo), mid.where(left, hi)
            sim = q_sim.where(right, sim[0]), q_sim.where(left, sim[1])
            data = q_data.where(right, data[0]), q_data.where(left, data[1])
        return [sim, data], hi


def _linear(y: Tensor, sim: Bracket, data: Bracket) -> Tensor:
    below, above = sim[0].isinf(), sim[1].isinf()
    s0, s1, d0, d1 = map(_finite, (*sim, *data))
    fraction = (y - s0) / (s1 - s0).where(~below & ~above & (s1 > s0), 1)
    inside = _within(d0 + fraction * (d1 - d0), data)
    moved = torch.where(above, d0 + (y - s0), inside)
    return torch.where(below, d1 + (y - s1), moved)


def _within(q: Tensor, bracket: Bracket) -> Tensor:
    return torch.where(q < bracket[0], bracket[0], torch.where(q > bracket[1], bracket[1], q))


def _finite(values: Tensor) -> Tensor:
    return values.where(values.isfinite(), 0)
