"""The warp of a side in torch: rule 8 of docs/file-format.md."""

import torch
from torch import Tensor, nn

from pyqmap._engine.torch_sides import SumValues
from pyqmap._model import Stage, Warp


class Warps(nn.Module):
    """From the simulation's values to their places, and from the data's places to values."""

    def __init__(self, stage: Stage, sim: Warp, data: Warp, inputs: tuple[str, ...]) -> None:
        super().__init__()
        self.sim, self.data = _Lines(stage, sim, inputs), _Lines(stage, data, inputs)

    def to_places(self, inputs: Tensor, y: Tensor) -> Tensor:
        return _along(y, self.sim.values.expand(len(y), -1), self.sim(inputs))

    def to_sim_values(self, inputs: Tensor, places: Tensor) -> Tensor:
        return _along(places, self.sim(inputs), self.sim.values.expand(len(places), -1))

    def to_values(self, inputs: Tensor, places: Tensor, y: Tensor) -> Tensor:
        """An event whose `y` lay beyond the end of the simulation's warp stays as far beyond."""
        values = _along(places, self.data(inputs), self.data.values.expand(len(y), -1))
        return values + (y - y.clamp(self.sim.values[0], self.sim.values[-1]))


class _Lines(nn.Module):
    values: Tensor
    tables: Tensor

    def __init__(self, stage: Stage, warp: Warp, inputs: tuple[str, ...]) -> None:
        super().__init__()
        self.register_buffer("values", torch.tensor(warp.values, dtype=torch.float64))
        self.register_buffer("tables", torch.tensor(warp.tables, dtype=torch.float64))
        self.weights = nn.ModuleList(SumValues(stage, total, inputs) for total in warp.weights)

    def forward(self, inputs: Tensor) -> Tensor:
        """`(n, len(values))`: each event's places, the mean of the tables under its weights."""
        limits = torch.finfo(inputs.dtype)
        weights = torch.stack([weight(inputs) for weight in self.weights], 1)
        weights = weights.clamp(max(limits.tiny, 1e-100), min(limits.max / 100, 1e100))
        weights = weights / weights.sum(1, keepdim=True)
        # Not a matrix product, whose precision autocast would cut.
        return sum(weights[:, k, None] * table for k, table in enumerate(self.tables))  # type: ignore[return-value]


def _along(x: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
    """Each event's broken line through `(xs, ys)`, which is constant beyond its ends."""
    k = (xs[:, 1:-1] <= x[:, None]).sum(1, keepdim=True)
    x0, x1, y0, y1 = (own.gather(1, k + step)[:, 0] for own in (xs, ys) for step in (0, 1))
    return y0 + ((x - x0) / (x1 - x0).where(x1 > x0, 1)).clamp(0, 1) * (y1 - y0)
