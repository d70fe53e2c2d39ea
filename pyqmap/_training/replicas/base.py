"""Random errors of the base, the constant of each level in each sample."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.pool import AllRows, Chunk
from pyqmap._training.gaussians import MixedPosterior, normal_draw
from pyqmap._training.rows.sample import Floats
from pyqmap._training.shapes.base import exact_base, gap_in_modes, tail_prior
from pyqmap._training.shapes.modes import Modes, with_neighbours
from pyqmap._training.shapes.quantile_function import QuantileFunction


class BaseErrors:
    """Everything here is in the `modes`. `copies` rows of each sample count as one event.

    The gap between the samples is drawn from its posterior if the fit `was_shrunk`, and else is
    as uncertain as its measurement.
    """

    def __init__(
        self, model: QuantileFunction, modes: Modes, rows: AllRows, copies: Floats, was_shrunk: bool
    ) -> None:
        shares = np.broadcast_to(with_neighbours(modes.alphas).T, (*model.base.shape, 3))
        quantiles = exact_base(rows, model, shares)  # [side, level, neighbour]
        densities = np.array([Modes(modes.alphas, own.T, 1.0).densities for own in quantiles])
        by_level = _noise_of_shares(model, modes.alphas, rows) * copies[:, None, None]
        by_level /= densities[:, :, None] * densities[:, None, :]
        self._basis, self._noises = modes.basis, modes.duals @ by_level @ modes.duals.T
        self._gap: MixedPosterior | None = None
        if was_shrunk:
            self._fitted = gap_in_modes(model, model.base, modes)
            measured = gap_in_modes(model, quantiles[..., 1], modes)
            priors = _priors(model, modes, by_level.sum(axis=0))
            self._gap = MixedPosterior(priors, measured, self._noises.sum(axis=0))

    def drawn(self, rng: np.random.Generator) -> Floats:
        """`[side, level]`."""
        errors = normal_draw(self._noises, rng)
        if self._gap:
            gap = rng.choice([-1, 1]) * (self._gap.draw(rng) - self._fitted)
            # Each sample gives way in proportion to its noise, until they differ by that gap.
            lacking = np.linalg.solve(self._noises.sum(axis=0), gap - (errors[1] - errors[0]))
            errors += [-self._noises[0] @ lacking, self._noises[1] @ lacking]
        return np.asarray(errors @ self._basis)


def _noise_of_shares(model: QuantileFunction, alphas: Floats, rows: AllRows) -> Floats:
    """`[side, level, level]`: the covariance of the shares of the weight below the quantiles.

    It comes from the squared weights between the levels, so a subtracted background counts.
    """
    totals, squares = rows.total(partial(_weights_between_levels, model))
    # One more row of the usual weight, spread over all intervals, so that none is without noise.
    usual = squares.sum(axis=1) / rows.sizes
    squares = squares + np.outer(usual, np.diff(alphas, prepend=0, append=1))
    scores = np.tri(len(alphas), len(alphas) + 1) - alphas[:, None]  # [level, interval]
    return np.asarray((scores * squares[:, None]) @ scores.T / totals[:, None, None] ** 2)


def _weights_between_levels(model: QuantileFunction, chunk: Chunk) -> list[Any]:
    residuals = (chunk.values - model.location(chunk)) / model.log_width.exp(chunk)
    count, intervals = model.base.shape[1], np.zeros(len(chunk), np.intp)
    for level in range(count):
        intervals += residuals > model.standardised(chunk, level)
    return [chunk.weights.sum(), np.bincount(intervals, chunk.weights**2, count + 1)]


def _priors(model: QuantileFunction, modes: Modes, noise: Floats) -> Iterator[tuple[Floats, float]]:
    """Covariances of the true gap, and their odds, given the `noise` of the gap at each level.

    The samples may differ in shift and stretch, in their waves, and in either tail.
    """
    variances = np.diag(modes.duals @ noise @ modes.duals.T)
    waves = variances[2] / np.arange(1, len(variances) - 1) ** 2
    low, high = (modes.duals @ tail_prior(noise, s * modes.scores) @ modes.duals.T for s in (-1, 1))
    varies = np.array([model.location.difference_varies, model.log_width.difference_varies])
    largest, _ = constants.GAP_AMPLITUDES[-1]
    for (bulk, bulk_odds), (wave, wave_odds) in product(constants.GAP_AMPLITUDES, repeat=2):
        coarse = np.where(varies, largest, bulk) * variances[:2]
        of_modes = np.diag(np.concatenate([coarse, wave * waves]))
        odds = constants.TAIL_ODDS[int(coarse.any())]
        in_tail = [(0, 1.0), *((size, odds * chance) for size, chance in constants.TAIL_AMPLITUDES)]
        for (below, low_odds), (above, high_odds) in product(in_tail, repeat=2):
            covariance = of_modes + below * low + above * high
            yield covariance, bulk_odds * wave_odds * low_odds * high_odds
