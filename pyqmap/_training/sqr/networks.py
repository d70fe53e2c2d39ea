"""The default networks in training, and their translation to the parts of a model.

Each weight that may differ between samples is `common + contrast * difference`, where `contrast`
is a number for each sample. The differences are penalised, and all the rest is shared.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from pyqmap._model import Network, Part, Side, Sum, Term, Trunk
from pyqmap._training import constants
from pyqmap._training.flexible.layers import Layers, head_gain
from pyqmap._training.rows.batches import Batch
from pyqmap._training.rows.sample import Floats
from pyqmap._training.sqr.descent import Scores, Trainee
from pyqmap._training.sqr.scaling import Scaling
from pyqmap._training.sqr.supply import Supply
from pyqmap._training.start.transforms import Transform
from pyqmap._weighted import normal_scores, pinball_losses

_KNOTS = np.linspace(-4, 4, 17)  # of the common shape, in normal scores
_LOWS, _HIGHS = np.r_[-np.inf, _KNOTS[1:-1]], np.r_[_KNOTS[1:-1], np.inf]
JUDGED_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])  # at which held-out rows are scored
_FARTHEST = 1e6  # in widths: the pinball loss has the same gradient for any value beyond


def pinball(residual: Tensor, tau: Tensor) -> Tensor:
    return residual * (tau - (residual < 0).to(tau.dtype))


class _Rectified(torch.autograd.Function):
    """A `Trunk`'s rectifier, with a backward pass of one product."""

    @staticmethod
    def forward(ctx: Any, t: Tensor) -> Tensor:
        s = t.clamp(0, 1)
        ctx.save_for_backward(s)
        return torch.add(t, s, alpha=-0.5).mul_(s)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return gradient * ctx.saved_tensors[0]


def _rectified(t: Tensor) -> Tensor:
    return _Rectified.apply(t)  # type: ignore[no-untyped-call, no-any-return]


class _Shared(Trainee):
    """A trunk for all samples."""

    mixing: Tensor  # it follows `to`, and so knows the device

    def __init__(self, supply: Supply, hidden: Sequence[int], rng: np.random.Generator) -> None:
        super().__init__()
        self.layers, self.rows = Layers.of(supply.pilot, supply.sizes), float(supply.sizes.sum())
        self.register_buffer("mixing", torch.from_numpy(self.layers.mixing))
        self.contrasts = self.layers.contrasts
        self.gain = float(head_gain(hidden[-1]))
        self.weights = nn.ParameterList(map(_parameter, self.layers.initial_layers(hidden, rng)))

    def matrices(self) -> Sequence[Tensor]:
        return list(self.weights)

    def tensor(self, array: ArrayLike) -> Tensor:
        return torch.from_numpy(np.asarray(array, np.float32)).to(self.mixing.device)

    def trunk_values(self, batch: Batch) -> Tensor:
        first, *later = self.weights
        values = self.tensor(self.layers.ramps.encode(batch.features))
        for layer, matrix in enumerate([first @ self.mixing, *later]):
            weight, bias = matrix.split([values.shape[1], 1], 1)
            values = torch.addmm(bias.T, _rectified(values) if layer else values, weight.T)
        return values

    def trunk(self) -> Trunk:
        return self.layers.trunk(list(map(_array, self.weights)))

    def head(self, units: Tensor, weights: Tensor, contrast: Tensor) -> Tensor:
        """`weights` is `[unit, common or difference]`."""
        common, difference = (units @ (weights * self.gain)).unbind(-1)
        return torch.addcmul(common, contrast, difference)

    def penalty(self, *differences: Tensor) -> Tensor:
        """A cost of the log of each difference's size. It removes noise, and leaves a clear one."""
        sizes = torch.stack([difference.square().sum() for difference in differences])
        return constants.SQR_PENALTY / self.rows * (sizes + constants.SQR_NO_DIFFERENCE).log().sum()

    def network(self, trunk: Trunk, shift: Floats, weights: Tensor, contrast: float) -> Network:
        weight = self.gain * _blended(weights, contrast)
        return Network(trunk, shift.astype(np.float32), weight.astype(np.float32))


class QuantileNetwork(_Shared):
    """`location(x) + scale(x) * (shape(z) + bend(x, z))`, for the level's normal score `z`.

    `shape` is an increasing broken line. `bend` moves each of the trunk's units along `z`. Unless
    it `has_scale`, the scale is a constant.
    """

    def __init__(
        self,
        supply: Supply,
        transforms: Sequence[Transform],
        hidden: Sequence[int],
        rng: np.random.Generator,
        has_scale: bool = True,
    ) -> None:
        super().__init__(supply, hidden, rng)
        self.scaling, self.transforms = Scaling.of(supply.pilot), transforms
        width, self._has_scale = hidden[-1], has_scale
        self.location, self.log_scale, self.bend = (
            _parameter(np.zeros((width, 2))) for _ in range(3)
        )
        self.log_scale.requires_grad_(has_scale)
        self.location_bias, self.log_scale_bias = (_parameter(np.zeros(2)) for _ in range(2))
        self.log_slopes = _parameter(np.zeros((len(_KNOTS) - 1, 2)))
        self.along_z = _parameter(rng.normal(0, 1.2, width))
        self.shift_difference = _parameter(np.zeros(width))

    def forward(self, batch: Batch, z: Floats) -> tuple[Tensor, Tensor]:
        """Standardised quantiles at the `(n, k)` or `(1, k)` scores `z`, and the `(n, 1)` scale."""
        contrasts = self.contrasts[batch.sample, None]
        contrast, values = self.tensor(contrasts), self.trunk_values(batch)
        # Products of matrices stand in for broadcasts, whose gradients cost more.
        pairs = torch.addmm(
            torch.cat([self.location_bias, self.log_scale_bias]),
            _rectified(values),
            torch.cat([self.location, self.log_scale], 1),
            alpha=self.gain,
        )
        common, difference = pairs.view(-1, 2, 2).unbind(-1)
        location, log_scale = torch.addcmul(common, contrast, difference)[..., None].unbind(1)
        coordinates = self.tensor(np.stack(np.broadcast_arrays(contrasts, z), -1))
        shifts = coordinates @ torch.stack([self.shift_difference, self.along_z])
        bend = self.head(_rectified(values[:, None] + shifts), self.bend, contrast)
        blends = np.stack([np.ones_like(self.contrasts), constants.SQR_SHAPE_GAIN * self.contrasts])
        slopes = (self.log_slopes @ self.tensor(blends)).exp()  # [span, sample]
        own = self.tensor(np.eye(len(self.contrasts))[batch.sample, None])
        shape = (self.tensor(_spans(z)) @ slopes * own).sum(-1)
        scale = log_scale.exp()
        return location + scale * (shape + bend), scale.detach()

    def loss(self, batch: Batch, rng: np.random.Generator) -> Tensor:
        draws = constants.SQR_DRAWS  # one from each of so many equal intervals of levels
        levels = (np.arange(draws) + rng.random((len(batch.values), 1))) / draws
        scores = torch.special.ndtri(torch.from_numpy(levels.clip(1e-6, 1 - 1e-6)))
        z = constants.SQR_SPREAD * scores
        quantiles, scale = self(batch, z.numpy())
        values = self.tensor(self.scaling.standardised(batch).clip(-_FARTHEST, _FARTHEST)[:, None])
        losses = pinball(values - quantiles, self.tensor(torch.special.ndtr(z).numpy()))
        # In units of each row's own width, so that narrow rows count as much as broad ones.
        weights = self.tensor(5 * batch.weights[:, None]) / (scale + 0.05 * scale.median())
        differences = [p[:, 1] for p in (self.location, self.log_scale, self.bend, self.log_slopes)]
        return torch.mean(losses * weights) + self.penalty(*differences, self.shift_difference)

    def scores(self, batch: Batch) -> Scores:
        standard, scale = self(batch, normal_scores(JUDGED_LEVELS)[None])
        widths = self.scaling.widths[batch.sample, None]
        distances = widths * (_array(standard) - self.scaling.standardised(batch)[:, None])
        places = batch.values[:, None] + np.pad(distances, [(0, 0), (1, 0)])  # the value's first
        values = np.choose(batch.sample[:, None], [own.undo(places) for own in self.transforms])
        losses, shown = (pinball_losses(t[:, 0], t[:, 1:], JUDGED_LEVELS) for t in (places, values))
        return Scores(losses, (widths * _array(scale))[:, 0], shown)

    def export(self, alphas: Floats) -> tuple[list[Part], list[Side]]:
        trunk, scaling, z = self.trunk(), self.scaling, normal_scores(alphas)
        planes, parts, sides = scaling.networks(), list[Part](), []

        def term(part: Network, coefficient: float = 1.0) -> Term:
            parts.append(part)
            return Term(len(parts) - 1, coefficient)

        for index, contrast in enumerate(self.contrasts):
            centre, width = float(scaling.centres[index]), float(scaling.widths[index])
            unshifted = np.zeros(trunk.width)
            terms = [term(self.network(trunk, unshifted, self.location, contrast), width)]
            if planes:
                terms.append(term(planes[index], scaling.unit))
            location = Sum(
                centre + width * float(_blended(self.location_bias, contrast)), tuple(terms)
            )
            log_scale = math.log(width) + float(_blended(self.log_scale_bias, contrast))
            scale = Sum(math.exp(log_scale))
            if self._has_scale:
                head = self.network(trunk, unshifted, self.log_scale, contrast)
                scale = Sum(log_scale, (term(head),), "exp")
            slopes = np.exp(_blended(self.log_slopes, contrast * constants.SQR_SHAPE_GAIN))
            shapes = (_spans(z) * slopes).sum(-1)
            shifts = z[:, None] * _array(self.along_z) + contrast * _array(self.shift_difference)
            levels = tuple(
                Sum(float(shape), (term(self.network(trunk, shift, self.bend, contrast)),))
                for shape, shift in zip(shapes, shifts, strict=True)
            )
            sides.append(Side(levels, location, scale))
        return parts, sides


class ShareNetwork(_Shared):
    """The log-odds that a value is 1 and not 0."""

    def __init__(self, supply: Supply, log_odds: Floats, rng: np.random.Generator) -> None:
        hidden = constants.SQR_SHARE_WIDTHS
        super().__init__(supply, hidden, rng)
        self.bias = _parameter(log_odds)  # for each sample
        self.weight = _parameter(np.zeros((hidden[-1], 2)))

    def forward(self, batch: Batch) -> Tensor:
        """Each row's cross-entropy."""
        contrast = self.tensor(self.contrasts[batch.sample])
        log_odds = self.head(_rectified(self.trunk_values(batch)), self.weight, contrast)
        log_odds = log_odds + self.tensor(np.eye(len(self.bias))[batch.sample]) @ self.bias
        # A bound keeps rows of negative weight from driving the loss down without end.
        return nn.functional.softplus(log_odds * self.tensor(1 - 2 * batch.values)).clamp(max=15)

    def loss(self, batch: Batch, rng: np.random.Generator) -> Tensor:
        penalty = self.penalty(self.weight[:, 1]) / 2
        return torch.mean(self(batch) * self.tensor(batch.weights)) + penalty

    def scores(self, batch: Batch) -> Scores:
        losses = _array(self(batch))
        return Scores(losses, np.ones(len(losses)), losses)

    def export(self) -> tuple[list[Part], list[Sum]]:
        trunk = self.trunk()
        unshifted = np.zeros(trunk.width)
        return (
            [self.network(trunk, unshifted, self.weight, contrast) for contrast in self.contrasts],
            [Sum(bias, (Term(i),), "logistic") for i, bias in enumerate(self.bias.tolist())],
        )


def _spans(z: Floats) -> Floats:
    """How much of the way from 0 to `z` lies between each two knots. The outer spans are open."""
    spans = np.maximum(z[..., None], _LOWS)
    np.minimum(spans, _HIGHS, out=spans)
    spans -= np.clip(0, _LOWS, _HIGHS)
    return np.asarray(spans)


def _parameter(array: NDArray[np.floating]) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(array.astype(np.float32)))


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy().astype(np.float64)


def _blended(pairs: Tensor, contrast: float) -> Floats:
    return np.asarray(_array(pairs)[..., 0] + contrast * _array(pairs)[..., 1])
