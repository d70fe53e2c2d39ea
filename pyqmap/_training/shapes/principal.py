"""Replace the shapes by their principal components, since a map pays for each at every level.

Shapes tend to move together: a skew that grows with an input shows in several modes at once.
"""

from dataclasses import replace

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.effects import CONSTANT
from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.additive.pool import Chunk, Pool
from pyqmap._training.rows.sample import Floats
from pyqmap._training.shapes.quantile_function import QuantileFunction


def principal_shapes(pool: Pool, model: QuantileFunction) -> QuantileFunction:
    """Nearly the same quantiles, from as few shapes as are worth their price.

    Each new shape is all common part or all difference, and leaves its constant to the base.
    """
    if not model.shapes:
        return model
    base = model.base + np.array([shape.constants for shape in model.shapes]).T @ model.basis
    shapes, basis = [], []
    for part in range(pool.sides):
        root = _root_of_products(pool, model, part)
        # The moves of the quantiles are a sum of uncorrelated components, of mean square `sizes`².
        _, sizes, directions = np.linalg.svd(root @ model.basis, full_matrices=False)
        is_kept = sizes**2 / base.shape[1] > constants.SHAPE_PRICE[part]
        for direction in directions[is_kept] * np.sqrt(base.shape[1]):
            shapes.append(_mixture(model, part, model.basis @ direction / base.shape[1]))
            basis.append(direction)
    return replace(model, shapes=shapes, base=base, basis=np.reshape(basis, (-1, base.shape[1])))


def _root_of_products(pool: Pool, model: QuantileFunction, part: int) -> Floats:
    """A matrix `R` such that `RᵀR[k, l]` is the mean of shape `k` times shape `l`, in one part."""
    ones = np.ones((pool.sides, pool.sides))
    alone = [
        replace(_mixture(model, part, row), loadings=ones) for row in np.eye(len(model.shapes))
    ]

    def products(chunk: Chunk) -> list[Floats]:
        values = np.array([shape.evaluate(chunk) for shape in alone])
        return [(values * pool.positive_weights(chunk)) @ values.T]

    variances, axes = np.linalg.eigh(pool.total(products)[0].sum(axis=0) / pool.sizes.sum())
    return np.asarray(np.sqrt(np.maximum(variances, 0))[:, None] * axes.T)


def _mixture(model: QuantileFunction, part: int, factors: Floats) -> AdditiveFunction:
    """`Σ factors[k] * shapes[k]` in one part, without the constants."""
    loadings = model.shapes[0].loadings
    mask = np.eye(len(loadings))[part][:, None]
    tables = {CONSTANT: np.zeros_like(mask)}
    for factor, shape in zip(factors, model.shapes, strict=True):
        for effect, table in shape.tables.items():
            if factor and effect.factors and table[part].any():
                tables[effect] = tables.get(effect, 0) + factor * mask * table
    return AdditiveFunction(loadings, tables)
