"""The conditional quantiles of a transformed target, as the default fit models them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyqmap._training.learner import Floats
from pyqmap._training.shared.function import AdditiveFunction
from pyqmap._training.shared.pool import Chunk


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
