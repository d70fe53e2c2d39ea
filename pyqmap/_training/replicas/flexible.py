"""Random errors of a network or of boosted trees, which keep their trunk or their splits.

Given those, each is a weighted sum of basis functions: the units of the trunk's last layer, or the
indicators of the leaves. The weights get the noise of a least-squares fit, made larger to allow for
the errors of the trunk or the splits themselves.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Forest, Part
from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.export import joined
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.replicas.chance import Chance
from pyqmap._training.replicas.folding import Error, trees_of
from pyqmap._training.rows.sample import Floats

_BLOCK = 8192  # rows whose basis functions are held at once


class Basis(Protocol):
    def basis(self, features: Floats) -> NDArray[Any]:
        """`[function, row]`."""

    def part(self, coefficients: Floats) -> Part:
        """The sum of the functions under these coefficients."""


class Leaves(NamedTuple):
    """The basis of a forest's leaves."""

    forest: Forest

    @classmethod
    def of(cls, forests: Sequence[Forest]) -> Self:
        """Those of the first trees, which hold most of what boosting has found."""
        trees = [tree for forest in forests for tree in trees_of(forest)]
        count = np.searchsorted(np.cumsum([len(tree.value) for tree in trees]), constants.LEAVES)
        return cls(joined(trees[: count + 1]))

    def basis(self, features: Floats) -> NDArray[np.bool_]:
        forest, split = self.forest, 0
        found: list[NDArray[np.bool_]] = []
        for size in forest.tree_leaves.tolist():
            pending = [(np.ones(len(features), bool), size)]
            while pending:
                rows, leaves = pending.pop()
                if leaves == 1:
                    found.append(rows)
                    continue
                right = features[:, forest.feature[split]] > forest.threshold[split]
                pending.append((rows & right, forest.right_leaves[split]))
                pending.append((rows & ~right, forest.left_leaves[split]))
                split += 1
        return np.array(found)

    def part(self, coefficients: Floats) -> Forest:
        return replace(self.forest, value=coefficients)


class BasisErrors:
    """Errors in the difference between the samples, with a mean of 0.

    `precisions` has each sample's squared loading on that difference, over its dispersion.
    Boosting stops before it has found all, so the weights that it has `found` also give a bias.
    """

    def __init__(
        self, basis: Basis, curvature: Curvature, precisions: Floats, found: Floats | None = None
    ) -> None:
        def products_in(chunk: Chunk) -> list[Any]:
            weights, total = curvature.weights(chunk) * precisions[chunk.side], 0
            for first in range(0, max(len(chunk), 1), _BLOCK):
                rows = slice(first, first + _BLOCK)
                values = np.vstack([np.ones(len(weights[rows])), basis.basis(chunk.features[rows])])
                total += (values * weights[rows]) @ values.T
            return [total]

        products = curvature.pool.total(products_in)[0].sum(axis=0)
        total = products[0, 0]
        self._basis, self._means = basis, products[0, 1:] / total
        information = products[1:, 1:] - total * np.outer(self._means, self._means)
        strengths, directions = np.linalg.eigh(information)
        anchor = constants.ANCHOR_ROWS * total / curvature.pool.sizes.sum()
        self._root = constants.FLEXIBLE_ERROR * directions / np.sqrt(strengths.clip(0) + anchor)
        self._bias = np.zeros(len(information))
        if found is not None:
            chi2 = max(float(found @ information @ found), constants.UNFOUND_CHI2)
            self._bias = found * np.sqrt(constants.UNFOUND_CHI2 / chi2)

    def drawn(self, chance: Chance, factors: Floats) -> list[Error]:
        """One error, times each of the `factors`."""
        errors = self._root @ chance.rng.standard_normal(len(self._root)) + chance.sign * self._bias
        mean = float(self._means @ errors)
        return [Error(-own * mean, [self._basis.part(own * errors)]) for own in factors.tolist()]
