"""The base: each level's constant, given all that depends on the inputs."""

import numpy as np

from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.pool import Chunk, ChunkedRows
from pyqmap._training.rows.sample import Floats
from pyqmap._training.shapes.quantile_function import QuantileFunction
from pyqmap._weighted import weighted_quantiles

# Residuals `r` are counted in cells that are even in `asinh(r / _LINEAR)`: 5e-5 widths wide near
# the present quantile, and 0.5% of the distance from it further out.
_CELLS, _LINEAR, _CELLS_PER_UNIT, _FURTHEST = 2**13, 0.01, 200.0, 3e8


def exact_base(rows: ChunkedRows, model: QuantileFunction, shares: Floats) -> Floats:
    """The base that puts `shares[side, level, ...]` of the weight below each quantile."""
    [totals] = rows.total(lambda chunk: [residual_histograms(model, chunk)])
    return base_from(totals, model, shares)


def residual_histograms(model: QuantileFunction, chunk: Chunk) -> Floats:
    """`[level, cell]`: the weight of the rows at each distance from their quantile."""
    residuals = (chunk.values - model.location(chunk)) / model.log_width.exp(chunk)
    found = []
    for level in range(model.base.shape[1]):
        gaps = (residuals - model.standardised(chunk, level)) / _LINEAR
        places = np.arcsinh(np.clip(gaps, -_FURTHEST, _FURTHEST).astype(np.float32))
        cells = (places * _CELLS_PER_UNIT + _CELLS // 2).astype(np.intp)
        found.append(np.bincount(cells, chunk.weights, _CELLS))
    return np.array(found)


def base_from(totals: Floats, model: QuantileFunction, shares: Floats) -> Floats:
    """`exact_base`, from each side's total of the `residual_histograms`."""
    centres = _LINEAR * np.sinh((np.arange(_CELLS) + 0.5 - _CELLS // 2) / _CELLS_PER_UNIT)
    base = np.empty(shares.shape)
    for index in np.ndindex(model.base.shape):
        filled = np.flatnonzero(totals[index])
        gaps = weighted_quantiles(centres[filled], totals[index][filled], shares[index])
        base[index] = model.base[index] + gaps
    return base


def without_shapes(first: LocationScale, alphas: Floats) -> QuantileFunction:
    """The quantiles of a model whose standardised residuals are alike at all inputs."""
    functions = first.location.function, first.log_width.function
    base = residual_quantiles(first, alphas)
    return QuantileFunction(*functions, [], base, np.zeros((0, len(alphas))))


def residual_quantiles(first: LocationScale, alphas: Floats) -> Floats:
    """`[side, *alphas.shape]`: the quantiles of the standardised residuals."""
    sides, functions = first.pool.sides, (first.location.function, first.log_width.function)
    flat = QuantileFunction(*functions, [], np.zeros((sides, 1)), np.zeros((0, 1)))
    return exact_base(first.pool, flat, np.broadcast_to(alphas, (sides, 1, *alphas.shape)))[:, 0]
