"""Effects: products of factors of different inputs. A function is a sum of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from pyqmap._training.additive.factors import Edge, Factor, Region
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.rows.cells import Cells, histogram
from pyqmap._training.rows.sample import Floats

_TURNS = 8


@dataclass(frozen=True)
class Effect:
    """A main effect has one factor, an interaction several, and the constant none.

    Its basis holds every product of one basis function from each factor. Cells and coefficients
    are numbered in row-major order, with an axis for each factor.
    """

    factors: tuple[Factor, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the factors alone, without the cached properties."""
        return Effect, (self.factors,)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.factors)

    @cached_property
    def size(self) -> int:
        """The number of coefficients."""
        return math.prod(factor.basis.shape[1] for factor in self.factors)

    @property
    def is_curve(self) -> bool:
        """Whether this is a smooth main effect."""
        return len(self.factors) == 1 and not self.edges

    @property
    def is_stepwise(self) -> bool:
        """Whether it is a jump, or has one level for each value of a discrete input."""
        if self.is_curve:
            return len(self.factors[0].basis) == self.size
        return bool(self.edges) and self.size == 1

    @cached_property
    def features(self) -> frozenset[int]:
        return frozenset(factor.feature for factor in self.factors)

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        regions = (factor for factor in self.factors if isinstance(factor, Region))
        return tuple(edge for region in regions for edge in region.edges)

    @property
    def state(self) -> "State":
        """A key for sums over the rows, which go out of date when an edge moves."""
        return self, tuple(edge.threshold for edge in self.edges)

    @cached_property
    def priors(self) -> list[Floats]:
        """For the common part and for the difference, `[prior, coefficient, column]`."""
        splines = [factor.priors for factor in self.factors if not isinstance(factor, Region)]
        if not splines:
            return [np.ones((1, 1, 1))] * 2
        return [reduce(_products, of_part) for of_part in zip(*splines, strict=True)]

    def bases(self, coarse: bool) -> list[Floats]:
        """For each factor, `[cell, function]`."""
        return [factor.coarse_basis if coarse else factor.basis for factor in self.factors]

    def cells(self, chunk: Chunk, coarse: bool) -> tuple[list[Cells], list[int]]:
        """For each factor, every row's cell, and then how many cells each has."""
        return [f.cells(chunk, coarse) for f in self.factors], self._lengths[coarse]

    @cached_property
    def _lengths(self) -> dict[bool, list[int]]:
        return {coarse: list(map(len, self.bases(coarse))) for coarse in (False, True)}

    @cached_property
    def _has_spline(self) -> bool:
        return not all(isinstance(factor, Region) for factor in self.factors)

    def histogram(self, chunk: Chunk, by_row: Floats, coarse: bool) -> Floats:
        """The sum in each cell."""
        if not self.factors:
            return np.array([by_row.sum()])
        axes, lengths = self.cells(chunk, coarse)
        if self._has_spline:
            return histogram(axes, lengths, by_row)
        # With so few cells each addition would wait for the last, so rows take turns among copies.
        turns = chunk.memo(Effect, lambda c: np.arange(len(c)).astype(np.uint8) % _TURNS)
        sums = histogram([*axes, turns], [*lengths, _TURNS], by_row)
        return np.asarray(sums.reshape(-1, _TURNS).sum(axis=1))

    def project(self, histograms: Floats, coarse: bool) -> Floats:
        """From sums `[k, cell]` to the sums `[k, coefficient]` times each basis function."""
        return contract(histograms, self.bases(coarse))

    def table(self, coefficients: Floats) -> Floats:
        """From `[k, coefficient]` to the values `[k, fine cell]`."""
        return contract(coefficients, [basis.T for basis in self.bases(False)])


CONSTANT = Effect()
State = tuple[Effect, tuple[float, ...]]


def contract(rows: Floats, matrices: Sequence[Floats]) -> Floats:
    """`rows @ kron(*matrices)`, without forming the Kronecker product."""
    for matrix in matrices:
        rows = rows.reshape(len(rows), len(matrix), -1).swapaxes(1, 2) @ matrix
    return rows.reshape(len(rows), -1)


def _products(first: Floats, second: Floats) -> Floats:
    """The Kronecker product of each prior of one factor with the same prior of another."""
    products = first[:, :, None, :, None] * second[:, None, :, None, :]
    return products.reshape(len(products), first.shape[1] * second.shape[1], -1)
