"""One side's quantiles in torch.

A side takes a stage's inputs, `(n, m)`, and returns a function from each event's level, `(n,)`,
to its quantile there.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pyqmap._engine import run
from pyqmap._engine.backends import Engines
from pyqmap._model import Model, Network, Side, Stage, Sum, Trunk, plain_controls


class KernelSide(nn.Module):
    """Trees have no gradient to give, so the kernels evaluate them, on the CPU."""

    def __init__(self, model: Model, index: int, is_data: bool) -> None:
        super().__init__()
        inputs = model.inputs[: len(model.controls) + index]
        self._model = Model(plain_controls(*inputs), model.alphas, (model.stages[index],))
        self._is_data = is_data

    def forward(self, inputs: Tensor) -> Callable[[Tensor], Tensor]:
        columns = [*inputs.detach().cpu().double().numpy().T, np.zeros(len(inputs))]
        call = run.Call(self._model, self._engines.on("auto"), torch.get_num_threads())
        table = torch.from_numpy(run.quantiles(call, columns, self._is_data)[0]).to(inputs)
        return lambda level: table.gather(1, level[:, None])[:, 0]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_engines"}

    @cached_property
    def _engines(self) -> Engines:
        return Engines(self._model)


class NetworkSide(nn.Module):
    def __init__(self, stage: Stage, side: Side) -> None:
        super().__init__()
        parts = [part for part in stage.parts if isinstance(part, Network)]
        used = side.location, side.scale, *side.levels
        trunks = list(dict.fromkeys(parts[t.part].trunk for s in used for t in s.terms))
        self.trunks = nn.ModuleList(map(_TrunkModule, trunks))
        self.location, self.scale, self.levels = (
            _SumTable(sums, parts, trunks) for sums in ([side.location], [side.scale], side.levels)
        )
        self.link, self.offset, self.factor = side.link, side.offset, side.factor

    def forward(self, inputs: Tensor) -> Callable[[Tensor], Tensor]:
        values = [trunk(inputs) for trunk in self.trunks]
        only = inputs.new_zeros(1, dtype=torch.int64)
        location, scale = self.location(values, only), self.scale(values, only)
        return lambda level: self._through_link(location + scale * self.levels(values, level))

    def _through_link(self, t: Tensor) -> Tensor:
        if self.link == "identity":
            return t
        linked = t.clamp(-300, 300).exp() if self.link == "exp" else t.sigmoid()
        return self.offset + self.factor * linked


class SumValues(nn.Module):
    """One of a stage's sums, for each event."""

    def __init__(self, stage: Stage, total: Sum, inputs: tuple[str, ...]) -> None:
        super().__init__()
        own = stage.of_one_sum(total)
        if stage.has_forests:
            self.side: nn.Module = KernelSide(
                Model(plain_controls(*inputs), (0.5,), (own,)), 0, False
            )
        else:
            self.side = NetworkSide(own, own.sim)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.side(inputs)(inputs.new_zeros(len(inputs), dtype=torch.int64))  # type: ignore[no-any-return]


class _TrunkModule(nn.Module):
    feature: Tensor
    centre: Tensor
    slope: Tensor

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.register_buffer("feature", torch.tensor(trunk.feature, dtype=torch.int64))
        _hold(self, centre=trunk.centre, slope=trunk.slope)
        self.layers = nn.ModuleList(map(_Layer, trunk.weights, trunk.biases))

    def forward(self, inputs: Tensor) -> Tensor:
        v = ((inputs[:, self.feature] - self.centre) * self.slope).clamp(-1, 1)
        values = v * (1.5 - 0.5 * v * v)
        for index, layer in enumerate(self.layers):
            values = layer(_rectified(values) if index else values)
        return values


class _Layer(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, weight: ArrayLike, bias: ArrayLike) -> None:
        super().__init__()
        _hold(self, weight=weight, bias=bias)

    def forward(self, values: Tensor) -> Tensor:
        # TF32 and autocast cut a float32 product to three digits, but leave float64 alone.
        # Not every other device has float64.
        dtype = torch.float64 if values.is_cuda or values.is_cpu else values.dtype
        operands = (tensor.to(dtype) for tensor in (values, self.weight, self.bias))
        return nn.functional.linear(*operands).to(values.dtype)


class _SumTable(nn.Module):
    """A table of sums, of which each event evaluates the one at its own index."""

    bias: Tensor
    is_exp: Tensor
    is_logistic: Tensor

    def __init__(
        self, sums: Sequence[Sum], parts: Sequence[Network], trunks: Sequence[Trunk]
    ) -> None:
        super().__init__()
        _hold(self, bias=[total.bias for total in sums])
        for link in "exp", "logistic":
            self.register_buffer(f"is_{link}", torch.tensor([s.link == link for s in sums]))
        self.heads = nn.ModuleList(_Heads(sums, parts, trunk) for trunk in trunks)

    def forward(self, values: Sequence[Tensor], index: Tensor) -> Tensor:
        total = self.bias[index]
        for heads, trunk_values in zip(self.heads, values, strict=True):
            total = total + heads(trunk_values, index)
        is_exp = self.is_exp[index]
        total = total.where(is_exp, 0).clamp(-300, 300).exp().where(is_exp, total)
        return total.sigmoid().where(self.is_logistic[index], total)


class _Heads(nn.Module):
    """The terms of several sums that stand on one trunk, as `[sum, term, unit]`, padded."""

    shift: Tensor
    weight: Tensor

    def __init__(self, sums: Sequence[Sum], parts: Sequence[Network], trunk: Trunk) -> None:
        super().__init__()
        terms = [[t for t in total.terms if parts[t.part].trunk is trunk] for total in sums]
        shift, weight = np.zeros((2, len(sums), max(map(len, terms)), trunk.width))
        for row, own in enumerate(terms):
            for column, term in enumerate(own):
                shift[row, column] = parts[term.part].shift
                weight[row, column] = parts[term.part].weight
                weight[row, column] *= term.coefficient
        _hold(self, shift=shift, weight=weight)

    def forward(self, values: Tensor, index: Tensor) -> Tensor:
        return (_rectified(values[:, None] + self.shift[index]) * self.weight[index]).sum((1, 2))


def _rectified(t: Tensor) -> Tensor:
    s = t.clamp(0, 1)
    return s * (t - 0.5 * s)


def _hold(module: nn.Module, **arrays: ArrayLike) -> None:
    for name, array in arrays.items():
        module.register_buffer(name, torch.as_tensor(np.array(array, np.float64)))
