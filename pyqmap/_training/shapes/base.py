"""The base: each level's constant, given all that depends on the inputs."""

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.pool import Chunk, ChunkedRows
from pyqmap._training.additive.shrinkage import shrunk
from pyqmap._training.gaussians import MixedPosterior
from pyqmap._training.rows.sample import Floats
from pyqmap._training.shapes.modes import Modes
from pyqmap._training.shapes.quantile_function import QuantileFunction
from pyqmap._weighted import weighted_quantiles

# Residuals `r` are counted in cells that are even in `asinh(r / _LINEAR)`: 5e-5 widths wide near
# the present quantile, and 0.5% of the distance from it further out.
_CELLS, _LINEAR, _CELLS_PER_UNIT, _FURTHEST = 2**13, 0.01, 200.0, 3e8


def exact_base(rows: ChunkedRows, model: QuantileFunction, shares: Floats) -> Floats:
    """The base that puts `shares[side, level, ...]` of the weight below each quantile."""

    def histograms(chunk: Chunk) -> list[Floats]:
        residuals = (chunk.values - model.location(chunk)) / model.log_width.exp(chunk)
        found = []
        for level in range(model.base.shape[1]):
            gaps = (residuals - model.standardised(chunk, level)) / _LINEAR
            places = np.arcsinh(np.clip(gaps, -_FURTHEST, _FURTHEST).astype(np.float32))
            cells = (places * _CELLS_PER_UNIT + _CELLS // 2).astype(np.intp)
            found.append(np.bincount(cells, chunk.weights, _CELLS))
        return [np.array(found)]

    [totals] = rows.total(histograms)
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


def shrunk_base(model: QuantileFunction, modes: Modes, sizes: Floats) -> Floats:
    """The base, with the part of the gap between two samples that is noise taken out.

    The gap is split into modes. Shift and stretch are shrunk together, and the waves under a prior
    that expects less of each finer one. `sizes` are the samples' numbers of independent rows.
    """
    alphas = modes.alphas
    binomial = (1 / sizes).sum() * (np.minimum.outer(alphas, alphas) - np.outer(alphas, alphas))
    per_share = modes.duals / modes.densities
    covariance = per_share @ binomial @ per_share.T

    coarse, waves = np.split(gap_in_modes(model, model.base, modes), [2])
    priors = np.diag([1, constants.STRETCH_PRIOR])[None]
    noise = [coarse - shrunk(coarse, covariance[:2, :2], priors)]

    # If a function's difference varies with the inputs, nothing suggests that its constant is
    # zero, so that is not shrunk.
    varies = [model.location.difference_varies, model.log_width.difference_varies]
    noise[0][varies] = 0

    priors = np.diag(1 / np.arange(1.0, len(waves) + 1))[None]
    noise.append(waves - shrunk(waves, np.diag(np.diag(covariance)[2:]), priors))
    taken = np.concatenate(noise) @ modes.basis

    chi_square = coarse @ np.linalg.solve(covariance[:2, :2], coarse)
    if_same, if_different = constants.TAIL_ODDS
    odds = if_different if any(varies) or chi_square > constants.DIFFER_CHI2 else if_same
    by_level = binomial / np.outer(modes.densities, modes.densities)
    for outwards in -modes.scores, modes.scores:
        taken -= _real_in_tail(taken, by_level, outwards, odds)
    moves = sizes[::-1] * [1, -1] / sizes.sum()  # the smaller sample gives way more
    return np.asarray(model.base + np.outer(moves, taken))


def gap_in_modes(model: QuantileFunction, base: Floats, modes: Modes) -> Floats:
    """The data's base minus the simulation's. Shift and stretch include the model's constants."""
    scales = np.exp(model.log_width.constants)[:, None]
    typical = (model.location.constants[:, None] + scales * base) / scales.mean()
    coarse = modes.duals[:2] @ (typical[1] - typical[0])
    return np.concatenate([coarse, modes.duals[2:] @ (base[1] - base[0])])


def tail_prior(noise: Floats, scores: Floats) -> Floats:
    """The covariance of a difference in one tail alone, which is as large as the `noise` far out.

    `scores` are the levels' normal scores, growing towards that tail.
    """
    start, full = constants.TAIL_SCORES
    sizes = np.sqrt(np.diag(noise)) * np.clip((scores - start) / (full - start), 0, 1)
    return np.asarray(np.outer(sizes, sizes) * np.exp(-np.abs(scores[:, None] - scores)))


def _real_in_tail(taken: Floats, noise: Floats, scores: Floats, odds: float) -> Floats:
    """The part of what was `taken` for noise that is likelier a difference in one tail alone.

    Such a difference is spread thinly over many waves, so that their priors lose it.
    """
    in_tail, shape = scores > constants.TAIL_SCORES[0], tail_prior(noise, scores)
    priors = [(size * shape, odds * chance) for size, chance in constants.TAIL_AMPLITUDES]
    priors.append((0 * shape, 1.0))  # no difference at all
    return MixedPosterior(priors, taken[in_tail], noise[np.ix_(in_tail, in_tail)], in_tail).mean
