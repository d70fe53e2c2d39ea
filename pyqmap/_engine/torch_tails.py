"""The tails of a stage in torch: rule 3 of docs/file-format.md."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pyqmap._engine.torch_sides import SumValues
from pyqmap._model import Model, Stage, Tail

Bracket = tuple[Tensor, Tensor]


class Tails(nn.Module):
    """Narrows both sides' brackets, for the events beyond an outermost level."""

    def __init__(self, model: Model, index: int) -> None:
        super().__init__()
        stage = model.stages[index]
        self.bounds, self.n_levels = stage.bounds, len(model.alphas)
        self.ends = [end for end, count in enumerate(stage.sim.n_knots) if count]
        inputs = model.inputs[: len(model.controls) + index]
        self.knots = nn.ModuleList(
            nn.ModuleList(
                _Knots(tail, stage, inputs)
                for side in (stage.sim, stage.data)
                if (tail := side.tails[end])
            )
            for end in self.ends
        )

    def forward(
        self,
        inputs: Sequence[Tensor],
        y: Tensor,
        below: Tensor,
        middles: Sequence[Tensor],
        brackets: list[Bracket],
    ) -> list[Bracket]:
        for end, of_sides in zip(self.ends, self.knots, strict=True):
            # Multiplied by `sign`, every tail runs upwards.
            sign, narrowed = (1 if end else -1), []
            inside = below == (self.n_levels if end else 0)  # the events in this tail
            for side, knots_of in enumerate(of_sides.children()):
                middle, bracket = middles[side], brackets[side]
                start = sign * bracket[1 - end].where(inside, middle)
                knots = sign * knots_of(inputs[side], start, sign * middle, sign * self.bounds[end])
                if side == 0:
                    passed = ((knots[:, 1:-1] <= y[:, None]) == bool(end)).sum(1, keepdim=True)
                near, far = (knots.gather(1, passed + step)[:, 0] for step in (0, 1))
                lower, upper = (near, far) if end else (far, near)
                narrowed.append((lower.where(inside, bracket[0]), upper.where(inside, bracket[1])))
            brackets = narrowed
        return brackets


class _Knots(nn.Module):
    sizes: Tensor

    def __init__(self, tail: Tail, stage: Stage, inputs: tuple[str, ...]) -> None:
        super().__init__()
        self.least_width = tail.least_width
        self.register_buffer("sizes", torch.tensor(tail.knots, dtype=torch.float64))
        self.stretch = SumValues(stage, tail.stretch, inputs)

    def forward(self, inputs: Tensor, start: Tensor, middle: Tensor, bound: float) -> Tensor:
        """`(n, knots + 2)`, from `start` to the bound."""
        stretch = self.stretch(inputs).clamp(min=0)
        start, width = start[:, None], (start - middle).clamp(min=self.least_width)[:, None]
        distance = (width * stretch[:, None] * self.sizes).clamp(
            max=torch.finfo(start.dtype).max / 200
        )
        if math.isinf(bound):
            knots = start + distance
        else:
            room = bound - start
            t = distance / (room + width).where(room + width > 0, 1)
            knots = torch.where(t < 1, start + room * (t / (1 + t)), bound - room / (1 + t))
        ladder = torch.cat([start, knots.clamp(max=bound)], 1)
        # Rounding may put a knot below the one before it. Raise it, and keep its gradient.
        ladder = ladder + (ladder.detach().cummax(1).values - ladder.detach())
        return torch.cat([ladder, torch.full_like(start, bound)], 1)
