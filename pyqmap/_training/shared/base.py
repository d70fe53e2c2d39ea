"""Each level's constant, given all that depends on the inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.function import AdditiveFunction
from pyqmap._training.shared.links import Space
from pyqmap._training.shared.modes import Modes
from pyqmap._training.shared.pool import Chunk, Pool
from pyqmap._training.shared.shrinkage import Shrinkage, posterior_mean
from pyqmap._training.shared.start import widths
from pyqmap._weighted import weighted_quantiles

_CELLS, _FINEST, _PER_DECADE = 2**13, 0.01, 200.0
_PROBES = np.arange(6) / 6


@dataclass(frozen=True)
class QuantileModel:
    location: AdditiveFunction
    log_width: AdditiveFunction
    shapes: Mapping[int, AdditiveFunction]
    base: Floats  # [side, level]
    basis: Floats  # [mode, level]

    def standard(self, chunk: Chunk, level: int) -> Floats | float:
        terms = (self.basis[mode, level] * shape(chunk) for mode, shape in self.shapes.items())
        return sum(terms, self.base[chunk.side, level])

    def quantile(self, chunk: Chunk, level: int) -> Floats:
        return self.location(chunk) + widths(self.log_width, chunk) * self.standard(chunk, level)


def exact_base(pool: Pool, model: QuantileModel, shares: Floats) -> Floats:
    """The base that puts `shares[side, level, ...]` of the rows below each quantile."""

    def histograms(chunk: Chunk) -> list[Floats]:
        residuals = (chunk.values - model.location(chunk)) / widths(model.log_width, chunk)
        found = []
        for level in range(model.base.shape[1]):
            gaps = np.clip((residuals - model.standard(chunk, level)) / _FINEST, -3e8, 3e8).astype(np.float32)
            cells = (np.arcsinh(gaps) * _PER_DECADE + _CELLS // 2).astype(np.intp)
            found.append(np.bincount(cells, chunk.weights, _CELLS))
        return [np.array(found)]

    [totals] = pool.total(histograms)
    centres = _FINEST * np.sinh((np.arange(_CELLS) + 0.5 - _CELLS // 2) / _PER_DECADE)
    base = np.empty(shares.shape)
    for index in np.ndindex(model.base.shape):
        filled = np.flatnonzero(totals[index])
        base[index] = model.base[index] + weighted_quantiles(centres[filled], totals[index][filled], shares[index])
    return base


def final_base(pool: Pool, model: QuantileModel, modes: Modes, space: Space, dithered: bool, copies: Floats) -> Floats:
    shares = np.tile(modes.alphas, (pool.sides, 1))
    base = exact_base(pool, model, shares)
    if dithered:
        for _ in range(constants.CHORD_ROUNDS):
            shares = np.clip(shares - _chord_errors(pool, replace(model, base=base), modes.alphas, space), 0, 1)
            base = exact_base(pool, model, shares)
    elif pool.sides == 2:
        sizes = pool.sizes / copies
        noise = _noise_in_gap(model, base, modes, float((1 / sizes).sum()))
        base += np.outer(sizes[::-1] * [1, -1] / sizes.sum(), noise)
    return base


def _noise_in_gap(model, base, modes, variance):
    alphas = modes.alphas
    counts = variance * (np.minimum.outer(alphas, alphas) - np.outer(alphas, alphas))
    sloped = modes.duals / modes.densities
    covariance = sloped @ counts @ sloped.T
    waves = modes.duals @ (base[1] - base[0])
    noise = np.zeros(len(waves))
    information = np.linalg.inv(covariance[2:, 2:]) if constants.FULL_COV else np.diag(1 / np.diag(covariance)[2:])
    orders = np.arange(1.0, len(waves) - 1)
    priors = np.array([np.diag(orders**-decay) for decay in constants.GAP_DECAYS])
    score = information @ waves[2:]
    noise[2:] = waves[2:] - posterior_mean(Shrinkage(priors, information).belief(score).prior, information, score)
    if constants.SHRINK_CONSTANTS:
        scales = np.exp(model.log_width.constants)
        quantiles = (model.location.constants[:, None] + scales[:, None] * base) / scales.mean()
        total = (modes.duals @ (quantiles[1] - quantiles[0]))[:2]
        information = np.linalg.inv(covariance[:2, :2])
        score = information @ total
        noise[:2] = total - posterior_mean(Shrinkage(np.diag([1, 0.5])[None], information).belief(score).prior, information, score)
    return noise @ modes.basis


def _chord_errors(pool: Pool, model: QuantileModel, alphas: Floats, space: Space) -> Floats:
    def below(chunk: Chunk) -> list[Floats]:
        values, found = space.leave(chunk.values), []
        upper = space.leave(model.quantile(chunk, 0))
        for level in range(1, len(alphas)):
            lower, upper = upper, space.leave(model.quantile(chunk, level))
            found += [chunk.weights @ (values < lower + probe * (upper - lower)) for probe in _PROBES]
        return [np.append(found, chunk.weights @ (values < upper))]

    [totals] = pool.total(below)
    places = np.append(np.arange(len(alphas) - 1)[:, None] + _PROBES, len(alphas) - 1)
    hats = np.maximum(1 - np.abs(places[:, None] - np.arange(len(alphas))), 0)
    errors = totals.T / pool.sizes - (hats @ alphas)[:, None]
    moves = np.linalg.solve(hats.T @ hats, hats.T @ errors)
    limit = 0.2 * np.minimum(alphas, 1 - alphas)
    return np.asarray(np.clip(0.7 * moves.T, -limit, limit))
