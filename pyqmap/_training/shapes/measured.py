"""The base as all rows measure it: how noisy it is, and how much of the samples' gap to believe.

Noises and gaps are held in the modes, so that their size does not grow with the number of levels.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.pool import Chunk, ChunkedRows
from pyqmap._training.gaussians import MixedPosterior, normal_draw
from pyqmap._training.rows.sample import Floats
from pyqmap._training.shapes.base import base_from, residual_histograms
from pyqmap._training.shapes.modes import Modes, with_neighbours
from pyqmap._training.shapes.quantile_function import QuantileFunction


class MeasuredBase:
    """`best` is the base, `[side, level]`. `copies` rows of each sample count as one event.

    If it `shrinks`, the gap between the two samples' bases is replaced by its posterior mean.
    Its errors never count on that for the shift and the stretch, which keep all of their noise.
    """

    def __init__(
        self,
        model: QuantileFunction,
        modes: Modes,
        rows: ChunkedRows,
        copies: Floats,
        shrinks: bool,
    ) -> None:
        shares = np.broadcast_to(with_neighbours(modes.alphas).T, (*model.base.shape, 3))
        histograms, totals, squares = rows.total(
            lambda own: [residual_histograms(model, own), *_weights_between_levels(model, own)]
        )
        quantiles = base_from(histograms, model, shares)  # [side, level, neighbour]
        self.slopes = _slopes(modes, rows.sizes / copies, quantiles)
        by_level = _noise(modes, totals, squares, rows.sizes, copies, self.slopes)
        self._basis, self._noises = modes.basis, modes.duals @ by_level @ modes.duals.T
        self.best: Floats = quantiles[..., 1]
        self._true_gap: MixedPosterior | None = None
        if shrinks:
            measured, noise = _gap(model, modes, self.best), self._noises.sum(axis=0)
            priors, odds, is_free = zip(*_priors(model, modes, by_level.sum(axis=0)), strict=True)
            posterior = MixedPosterior(zip(priors, odds, strict=True), measured, noise)
            self._fitted_gap = posterior.mean
            self._true_gap = posterior.among(np.array(is_free))
            self.best = self.best + self._moves(self._fitted_gap - measured) @ self._basis

    def error(self, rng: np.random.Generator, sign: int) -> Floats:
        """A random error of `best`, as large as its true error may be. Any bias has this `sign`."""
        errors = normal_draw(self._noises, rng)
        if self._true_gap:
            of_gap = sign * (self._true_gap.draw(rng) - self._fitted_gap)
            errors += self._moves(of_gap - (errors[1] - errors[0]))
        return np.asarray(errors @ self._basis)

    def _moves(self, change: Floats) -> Floats:
        """`[side, mode]` that change the gap by so much. The noisier sample gives way more."""
        solved = np.linalg.solve(self._noises.sum(axis=0), change)
        return np.array([-self._noises[0] @ solved, self._noises[1] @ solved])


def _gap(model: QuantileFunction, modes: Modes, base: Floats) -> Floats:
    """The data's base minus the simulation's. Shift and stretch include the model's constants."""
    scales = np.exp(model.log_width.constants)[:, None]
    typical = (model.location.constants[:, None] + scales * base) / scales.mean()
    coarse = modes.duals[:2] @ (typical[1] - typical[0])
    return np.concatenate([coarse, modes.duals[2:] @ (base[1] - base[0])])


def _noise(
    modes: Modes, totals: Floats, squares: Floats, rows: Floats, copies: Floats, slopes: Floats
) -> Floats:
    """`[side, level, level]`: the covariance of each sample's base, from so many effective `rows`.

    That of the shares below the levels comes from the `squares` of the weights between them, so a
    subtracted background counts. The `slopes` turn those shares into distances.
    """
    alphas, sizes = modes.alphas, rows / copies
    spans = np.diff(alphas, prepend=0, append=1)
    squares = _steadied(squares, np.outer(squares.sum(axis=1), spans), np.outer(sizes, spans))
    scores = np.tri(len(alphas), len(alphas) + 1) - alphas[:, None]  # [level, interval]
    of_shares = (scores * squares[:, None]) @ scores.T * (copies / totals**2)[:, None, None]
    return np.asarray(of_shares * slopes[:, :, None] * slopes[:, None, :])


def _slopes(modes: Modes, sizes: Floats, quantiles: Floats) -> Floats:
    """`[side, level]`: how fast each sample's base rises with the level."""
    own = np.array([1 / Modes(modes.alphas, side.T, 1.0).densities for side in quantiles])
    nearby = np.outer(sizes, np.ptp(with_neighbours(modes.alphas), axis=0))
    return _steadied(own, 1 / modes.densities, nearby)


def _steadied(own: Floats, usual: Floats, rows: Floats) -> Floats:
    """What so many `rows` have measured, drawn towards the `usual` value where they are few."""
    return (rows * own + constants.NOISE_ROWS * usual) / (rows + constants.NOISE_ROWS)


def _weights_between_levels(model: QuantileFunction, chunk: Chunk) -> list[Any]:
    """The total weight, and the sum of squared weights in each interval that the levels make."""
    residuals = (chunk.values - model.location(chunk)) / model.log_width.exp(chunk)
    count, intervals = model.base.shape[1], np.zeros(len(chunk), np.intp)
    for level in range(count):
        intervals += residuals > model.standardised(chunk, level)
    return [chunk.weights.sum(), np.bincount(intervals, chunk.weights**2, count + 1)]


def _priors(
    model: QuantileFunction, modes: Modes, noise: Floats
) -> Iterator[tuple[Floats, float, bool]]:
    """Covariances of the true gap, their odds, and whether each leaves shift and stretch free.

    The samples may differ in shift and stretch, in their waves, and in either tail. If a function's
    difference varies with the inputs, nothing suggests that its constant is zero. `noise` is
    the covariance of the measured gap at the levels.
    """
    variances = np.diag(modes.duals @ noise @ modes.duals.T)
    waves = variances[2] / np.arange(1, len(variances) - 1) ** 2
    varies = np.array([model.location.difference_varies, model.log_width.difference_varies])
    largest, _ = constants.GAP_AMPLITUDES[-1]
    low, high = (list(_in_tail(modes, noise, sign * modes.scores)) for sign in (-1, 1))
    for (bulk, bulk_odds), (wave, wave_odds) in product(constants.GAP_AMPLITUDES, repeat=2):
        coarse = np.where(varies, largest, bulk) * variances[:2]
        of_modes = np.diag(np.concatenate([coarse, wave * waves]))
        if_same, if_different = constants.TAIL_ODDS
        odds = if_different if coarse.any() else if_same
        no_gap = (np.zeros_like(of_modes), 1 / odds)
        for (below, low_odds), (above, high_odds) in product([no_gap, *low], [no_gap, *high]):
            of_tails = low_odds * high_odds / (1 + 1 / odds) ** 2
            yield of_modes + below + above, bulk_odds * wave_odds * of_tails, bulk == largest


def _in_tail(modes: Modes, noise: Floats, scores: Floats) -> Iterator[tuple[Floats, float]]:
    """Covariances of a gap in one tail alone, which the waves' prior would lose, and their chances.

    `scores` are the levels' normal scores, growing towards that tail.
    """
    correlations = np.exp(-(((scores[:, None] - scores) / constants.TAIL_SMOOTHNESS) ** 2) / 2)
    for start, amplitude, chance in constants.TAIL_GAPS:
        growth = np.clip((scores - start) / (constants.TAIL_FULL - start), 0, 1)
        in_modes = modes.duals * growth * np.sqrt(amplitude * np.diag(noise))
        yield in_modes @ correlations @ in_modes.T, chance
