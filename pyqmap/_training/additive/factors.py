"""Functions of one input, from which effects are built: splines, and the indicators of regions.

A factor cuts its input into cells, on which each of its basis functions is constant. It has fine
cells, on which the model is evaluated, and coarse ones, on which curvatures are summed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._training.additive import splines
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.additive.splines import Smoothness
from pyqmap._training.rows.cells import Cells
from pyqmap._training.rows.many import ManyValues
from pyqmap._training.rows.sample import Floats


class BinnedInput(NamedTuple):
    """One input's bins."""

    feature: int
    thresholds: Floats
    means: Floats  # of the input, in each bin
    weights: Floats  # [side, bin]
    period: float | None = None
    is_ring: bool = False  # periodic and continuous, so that its first and last bins touch
    is_category: bool = False  # with a bin for each label, in an order that means nothing
    many: ManyValues | None = None  # if each of its values may get a term


class Spline:
    """A smooth function of one input: cubic B-splines, or one level for each of a few values.

    On a periodic input the splines and their priors run on across the seam.
    """

    def __init__(
        self,
        binned: BinnedInput,
        functions: int,
        fine_cells: int,
        coarse_cells: int,
        smoothness: Sequence[Smoothness],
    ) -> None:
        self.feature, self.is_ring = binned.feature, binned.is_ring
        if binned.is_category:
            fine_cells = coarse_cells = len(binned.means)
        fine_of_bin = _merged(len(binned.means), fine_cells)
        coarse_of_fine = _merged(fine_of_bin[-1] + 1, coarse_cells)
        self.thresholds = binned.thresholds[np.diff(fine_of_bin) > 0]
        self._fine = _CellsOfBins(self.feature, fine_of_bin)
        self._coarse = _CellsOfBins(self.feature, coarse_of_fine[fine_of_bin])

        by_bin = binned.weights.sum(axis=0)
        weights = np.bincount(fine_of_bin, by_bin)
        period, means = binned.period, binned.means
        of_bins = splines.in_turns(means, period) if period else splines.squeezed(means)
        places = np.bincount(fine_of_bin, by_bin * of_bins) / weights
        if len(places) == coarse_of_fine[-1] + 1:
            self.basis = np.eye(len(places))
        elif period:
            self.basis = splines.ring_of_splines(places, functions)
        else:
            self.basis = splines.open_splines(places, functions)

        averaging = (coarse_of_fine == np.c_[: coarse_of_fine[-1] + 1]) * weights
        averaging /= averaging.sum(axis=1, keepdims=True)
        self.products, self.product_of = _products(self.basis)
        self.coarse_basis = averaging @ self.basis
        self.coarse_products = averaging @ self.products

        self.priors = []  # for the common part and the difference: [prior, function, column]
        if binned.is_category:
            self.priors += _label_priors(binned.weights, len(smoothness))
            return
        to_basis = np.linalg.solve(self.basis.T @ self.basis, self.basis.T)
        if period:
            common = difference = splines.periodic_priors(places, self.basis.shape[1], smoothness)
        else:
            common = splines.open_priors(places, self.basis.shape[1], smoothness)
            by_side = np.array([np.bincount(fine_of_bin, own) for own in binned.weights], float)
            nearest = np.clip(np.arange(len(places)), *splines.overlap_of(by_side))
            difference = common.take(nearest, axis=1)
        for values in common, difference:
            centres = weights @ values / weights.sum()
            self.priors.append(to_basis @ (values - centres[:, None]))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the products and the priors, which are large and no use to a worker."""
        left_out = "products", "coarse_products", "priors"
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def cells(self, chunk: Chunk, coarse: bool) -> Cells:
        lookup = self._coarse if coarse else self._fine
        return chunk.memo(lookup, lookup)

    def intervals(self) -> tuple[Floats, NDArray[np.intp]]:
        """Thresholds, and the fine cell of each interval that they make."""
        return self.thresholds, np.arange(len(self.basis))


@dataclass(eq=False)
class Edge:
    """A place where a function may jump. Its threshold moves as the fit finds it better."""

    feature: int
    threshold: float


@dataclass(frozen=True)
class Region:
    """The indicator of one side of an edge, or of the inside or outside of a pair of edges."""

    edges: tuple[Edge, ...]  # one or two, on one input
    has_lowest: bool  # whether the region holds the input's lowest values

    is_ring: ClassVar = False
    basis: ClassVar = np.array([[0.0], [1.0]])
    coarse_basis: ClassVar = basis
    products: ClassVar = basis
    coarse_products: ClassVar = basis
    product_of: ClassVar = np.zeros((1, 1), np.intp)
    priors: ClassVar = [np.ones((1, 1, 1))] * 2

    @property
    def feature(self) -> int:
        return self.edges[0].feature

    def cells(self, chunk: Chunk, coarse: bool) -> Cells:
        thresholds = [edge.threshold for edge in self.edges]
        known: list[Any] = chunk.memo(self, lambda _: [])  # until an edge moves
        if not known or known[0] != thresholds:
            inside = np.full(len(chunk), self.has_lowest)
            for threshold in thresholds:
                inside ^= chunk.features[:, self.feature] > threshold
            known[:] = thresholds, inside.view(np.uint8)
        return known[1]  # type: ignore[no-any-return]

    def intervals(self) -> tuple[Floats, NDArray[np.intp]]:
        thresholds = np.sort([edge.threshold for edge in self.edges])
        return thresholds, (np.arange(len(thresholds) + 1) + self.has_lowest) % 2


Factor = Spline | Region


class _CellsOfBins:
    """Gives the cell of each row of a chunk, from its bin of one input."""

    def __init__(self, feature: int, cell_of_bin: NDArray[np.intp]) -> None:
        self._feature = feature
        self._cell_of_bin = cell_of_bin.astype(np.min_scalar_type(cell_of_bin[-1]))

    def __call__(self, chunk: Chunk) -> Cells:
        bins = chunk.bins[self._feature]
        is_identity = len(self._cell_of_bin) == int(self._cell_of_bin[-1]) + 1
        return bins if is_identity else np.asarray(self._cell_of_bin.take(bins))


def _merged(cells: int, most: int) -> NDArray[np.intp]:
    """For each of `cells`, its number once neighbours are merged to leave at most `most`."""
    return np.arange(cells) * min(cells, most) // cells


def _products(basis: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """`[cell, column]` with the distinct products of two functions, and each pair's column."""
    first, second = np.nonzero(np.triu(basis.T @ basis))
    columns = np.zeros((basis.shape[1],) * 2, np.intp)  # most pairs do not overlap
    columns[first, second] = columns[second, first] = np.arange(len(first)) + 1
    return np.c_[np.zeros(len(basis)), basis[:, first] * basis[:, second]], columns


def _label_priors(weights: Floats, count: int) -> list[Floats]:
    """`count` equal priors for each part, under which the labels are independent and alike.

    A label that one sample lacks gets no difference of its own. `weights` is `[side, label]`.
    """
    priors: list[Floats] = []
    for is_free in np.ones(weights.shape[1]), (weights > 0).all(axis=0):
        shares = weights.sum(axis=0) * is_free
        columns = np.diag(is_free) - np.outer(is_free, shares / (shares.sum() or 1))
        priors.append(np.array([columns] * count))
    return priors
