"""The conditional quantiles of a transformed target, as the default fit models them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.rows.sample import Floats


@dataclass(frozen=True)
class QuantileFunction:
    """At level `j`: `location + exp(log_width) * (base[j] + Σ basis[k, j] * shapes[k])`."""

    location: AdditiveFunction
    log_width: AdditiveFunction
    shapes: Sequence[AdditiveFunction]
    base: Floats  # [side, level]
    basis: Floats  # [shape, level]

    def standardised(self, chunk: Chunk, level: int) -> Floats | float:
        """The quantile of the standardised residual: the bracket above."""
        terms = (self.basis[k, level] * shape(chunk) for k, shape in enumerate(self.shapes))
        return sum(terms, float(self.base[chunk.side, level]))

    def __call__(self, chunk: Chunk, level: int) -> Floats:
        standardised = self.standardised(chunk, level)
        return self.location(chunk) + self.log_width.exp(chunk) * standardised

    def losses(self, chunk: Chunk, alphas: Floats) -> Floats:
        """Each row's `-log density`, in a distribution that is even between two levels, as a map's.

        Beyond the outermost levels it falls as a power, so that a wild value costs a bounded sum.
        """
        residuals = (chunk.values - self.location(chunk)) / self.log_width.exp(chunk)
        shapes = np.reshape([shape(chunk) for shape in self.shapes], (len(self.shapes), len(chunk)))
        quantiles = np.sort(self.base[chunk.side] + shapes.T @ self.basis, axis=1)
        rows, count = np.arange(len(chunk)), len(alphas)
        below = np.count_nonzero(quantiles <= residuals[:, None], axis=1)
        inner = below.clip(1, count - 1)
        lengths = quantiles[rows, inner] - quantiles[rows, inner - 1] + constants.BLUR
        losses = np.log(lengths / np.diff(alphas)[inner - 1]) + self.log_width(chunk)
        excess = np.maximum(quantiles[:, 0] - residuals, residuals - quantiles[:, -1]).clip(0, 1e6)
        # An exponential tail has this density at the level, and this length.
        outer = np.where(below > 0, 1 - alphas[-1], alphas[0])  # the share beyond the last level
        next_ones = np.where(below > 0, 1 - alphas[-2], alphas[1])
        scales = lengths / np.log(next_ones / outer)
        tails = np.log(scales / outer) + self.log_width(chunk) + 4 * np.log1p(excess / scales / 3)
        return np.asarray(np.where(below == inner, losses, tails))
