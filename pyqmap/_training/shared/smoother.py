"""Fit a table to a histogram, no more detailed than the evidence allows.

The table is the posterior mean under a mixture of Gaussian-process priors, each at many amplitudes
(Rasmussen and Williams, 2006, chapter 5). Having no amplitude at all is one of the choices. A curve
may also jump: it then falls into pieces, each with a free mean.
"""

from typing import NamedTuple

import numpy as np

from pyqmap._training.learner import Floats
from pyqmap._training.shared.terms import Term

_AMPLITUDES = np.logspace(0, 13, 27)  # prior variance of the best-measured mode, over its noise
_LIKELY_AMPLITUDES = 6  # how many of those share the prior's belief that there is a signal
_MAX_JUMPS = 8
_JUMP_WINDOWS = np.array([[1], [3], [8]])  # bins on each side of a jump that point to it
_JUMP_HINT = 15.0  # the χ² in those windows from which a jump is tried
_JUMP_PRICE = 8.0  # in log likelihood


class Posterior(NamedTuple):
    kept: Floats  # [prior, mode]: how much to keep of each
    evidence: float  # the log Bayes factor for there being a signal
    likelihood: float  # its logarithm, with the head starts


class Shrinkage:
    """Shrinks independent modes. `spectra[prior, mode]` is signal over noise, up to a factor."""

    def __init__(self, spectra: Floats) -> None:
        strongest = np.maximum(spectra.max(axis=1, keepdims=True), 1e-300)
        ratio = _AMPLITUDES[:, None, None] * (spectra / strongest)
        self._kept, self._occam = ratio / (1 + ratio), np.log1p(ratio).sum(axis=2)

    def posterior(self, chi_squares: Floats, head_starts: Floats | float = 0.0) -> Posterior:
        """`head_starts` adds to each prior's log likelihood, but only in choosing among them."""
        gains = (np.einsum("apk,pk->ap", self._kept, chi_squares) - self._occam) / 2
        gains -= np.log(_LIKELY_AMPLITUDES * len(chi_squares))
        evidence, ranked = _log_sum_exp(gains), gains + head_starts
        shares = np.exp(ranked - ranked.max())
        shares *= (1 + np.tanh(evidence / 2)) / 2 / shares.sum()
        return Posterior(
            np.einsum("ap,apk->pk", shares, self._kept), evidence, _log_sum_exp(ranked)
        )


class Smoother:
    """Fits one term under one set of weights. A cell's total has variance `noise * variances`."""

    def __init__(self, term: Term, weights: Floats, variances: Floats) -> None:
        self._term = term.without_main_effects(weights)
        self._weights, self._variances = weights, variances
        self._pieces: dict[tuple[int, ...], _Pieces] = {}

    def fit(self, totals: Floats, noise: float, min_evidence: float) -> Floats:
        """A table of mean zero from each cell's weighted total: all zero without the evidence."""
        nothing = np.zeros(len(totals))
        if not self._weights.any():
            return nothing
        totals = totals - self._weights * (totals.sum() / self._weights.sum())
        jumps: tuple[int, ...] = ()
        scores, posterior = self._with(jumps).weigh(totals, noise)
        if posterior.evidence < min_evidence:
            return nothing
        best = table = self._with(jumps).table(totals, scores * posterior.kept)
        best_likelihood = posterior.likelihood
        while len(jumps) < _MAX_JUMPS and (jump := self._likely_jump(totals, table, noise, jumps)):
            jumps = tuple(sorted((*jumps, jump)))
            scores, posterior = self._with(jumps).weigh(totals, noise)
            table = self._with(jumps).table(totals, scores * posterior.kept)
            if (likelihood := posterior.likelihood - _JUMP_PRICE * len(jumps)) > best_likelihood:
                best, best_likelihood = table, likelihood
        return best

    def _with(self, jumps: tuple[int, ...]) -> "_Pieces":
        if jumps not in self._pieces:
            self._pieces[jumps] = _Pieces(self._term, self._weights, self._variances, jumps)
        return self._pieces[jumps]

    def _likely_jump(
        self, totals: Floats, table: Floats, noise: float, known: tuple[int, ...]
    ) -> int:
        """The first bin after the clearest break in what a curve leaves, or 0 for none."""
        if len(self._term.features) > 1:
            return 0
        columns = np.array([totals - self._weights * table, self._weights, self._variances])
        sums = np.cumsum(np.pad(columns, ((0, 0), (1, 0))), axis=1)
        cuts = np.arange(len(totals))
        left = sums[:, None, cuts] - sums[:, np.maximum(cuts - _JUMP_WINDOWS, 0)]
        right = sums[:, np.minimum(cuts + _JUMP_WINDOWS, len(totals))] - sums[:, None, cuts]
        with np.errstate(all="ignore"):  # a window may hold no weight
            gaps = right[0] / right[1] - left[0] / left[1]
            hints = gaps**2 / (right[2] / right[1] ** 2 + left[2] / left[1] ** 2) / noise
        hints = np.where(np.isfinite(hints), hints, 0).max(axis=0)
        hints[list(known)] = 0
        return int(hints.argmax()) if hints.max() > _JUMP_HINT else 0


class _Pieces:
    """A term's priors, centred between its jumps and diagonalised for the weight in each cell."""

    def __init__(
        self, term: Term, weights: Floats, variances: Floats, jumps: tuple[int, ...]
    ) -> None:
        self._term, self._weights = term, weights
        self._piece = np.searchsorted(jumps, np.arange(len(weights)), "right")
        self._sizes = np.maximum(np.bincount(self._piece, weights), 1e-300)
        self._masks = [self._piece == piece for piece in range(len(self._sizes))]
        self._centres = self._by_piece(weights) / self._sizes[:, None, None]
        self._mean_variance = variances.sum() / weights.sum()

        spectra, modes = np.linalg.eigh(self._gram(weights))
        measured = spectra > 1e-13 * np.maximum(spectra[:, -1:], weights.sum())
        self._modes = modes * (measured / np.sqrt(np.where(measured, spectra, 1.0)))[:, None]
        self._variances = np.full(spectra.shape, self._mean_variance)
        if not np.allclose(variances, self._mean_variance * weights, atol=0):
            spread = np.einsum("pik,pik->pk", self._modes, self._gram(variances) @ self._modes)
            self._variances = np.maximum(spread, 0.01 * self._mean_variance)
        self._shrinkage = Shrinkage(spectra * measured / self._variances)

    def weigh(self, totals: Floats, noise: float) -> tuple[Floats, Posterior]:
        """`[prior, mode]`: each mode's least-squares coefficient; and what to believe of them."""
        means = self._means(totals)
        scores = np.einsum("pik,pi->pk", self._modes, self._project(totals - self._weights * means))
        chi_squares = scores**2 / self._variances / noise
        # Likelihoods can be compared only if what each fit explains is counted in one unit.
        explained = np.einsum("i,i", means, totals) + (scores**2).sum(axis=1)
        head_starts = (explained / self._mean_variance / noise - chi_squares.sum(axis=1)) / 2
        return scores, self._shrinkage.posterior(chi_squares, head_starts)

    def table(self, totals: Floats, scores: Floats) -> Floats:
        first, second = self._term.first, self._term.second
        theta = np.einsum("pik,pk->pi", self._modes, scores)
        theta = theta.reshape(len(first), first.shape[2], second.shape[2])
        table = (first @ theta @ second.swapaxes(1, 2)).sum(axis=0).ravel()
        return np.asarray(table + self._means(totals - self._weights * table))

    def _means(self, totals: Floats) -> Floats:
        """For each cell, the mean of its piece."""
        return np.asarray((np.bincount(self._piece, totals) / self._sizes)[self._piece])

    def _project(self, cells: Floats) -> Floats:
        """`[prior, coefficient]`: the sum over cells of each column of the priors."""
        first, second = self._term.first, self._term.second
        half = cells.reshape(self._term.shape) @ second
        return np.asarray((first.swapaxes(1, 2) @ half).reshape(len(first), -1))

    def _by_piece(self, cells: Floats) -> Floats:
        return np.array([self._project(cells * mask) for mask in self._masks])

    def _gram(self, weights: Floats) -> Floats:
        """The weighted products of the priors' centred columns, one axis at a time."""
        first, second = self._term.first, self._term.second
        (priors, bins, size), by_cell = first.shape, weights.reshape(self._term.shape)
        half = by_cell @ (second[..., None] * second[:, :, None]).reshape(*second.shape[:2], -1)
        products = (first[..., None] * half[:, :, None]).reshape(priors, bins, -1)
        gram = products.swapaxes(1, 2) @ first
        gram = gram.reshape(priors, size, second.shape[2], second.shape[2], size).swapaxes(3, 4)
        gram = gram.reshape(priors, size * second.shape[2], -1)
        halves = np.bincount(self._piece, weights)[:, None, None] / 2 * self._centres
        cross = np.einsum("spi,spj->pij", self._centres, self._by_piece(weights) - halves)
        return np.asarray(gram - cross - cross.transpose(0, 2, 1))


def _log_sum_exp(logs: Floats) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
