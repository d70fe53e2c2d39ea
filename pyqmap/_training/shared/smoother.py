"""Fit a table to a histogram, no more detailed than the evidence allows.

The table is the posterior mean under a mixture of Gaussian-process priors, each at many amplitudes
(Rasmussen and Williams, 2006, chapter 5). Having no amplitude at all is one of the choices.
"""

import numpy as np

from pyqmap._training.learner import Floats
from pyqmap._training.shared.terms import Term

_AMPLITUDES = np.logspace(0, 13, 27)  # prior variance of the best-measured mode, over its noise
_LIKELY_AMPLITUDES = 6  # how many of those share the prior's belief that there is a signal


class Shrinkage:
    """Shrinks independent modes. `spectra[prior, mode]` is signal over noise, up to a factor."""

    def __init__(self, spectra: Floats) -> None:
        strongest = np.maximum(spectra.max(axis=1, keepdims=True), 1e-300)
        ratio = _AMPLITUDES[:, None, None] * (spectra / strongest)
        self._kept, self._occam = ratio / (1 + ratio), np.log1p(ratio).sum(axis=2)

    def factors(self, chi_squares: Floats) -> tuple[float, Floats]:
        """The log Bayes factor for a signal, and `[prior, mode]`: how much to keep of each mode."""
        gains = (np.einsum("apk,pk->ap", self._kept, chi_squares) - self._occam) / 2
        posterior = np.exp(gains - gains.max())
        total = float(posterior.sum())
        evidence = float(gains.max()) + np.log(total / _LIKELY_AMPLITUDES / len(chi_squares))
        belief = (1 + np.tanh(evidence / 2)) / 2
        return evidence, np.einsum("ap,apk->pk", posterior * (belief / total), self._kept)


class Smoother:
    """A term's priors, each diagonalised for the weight in each cell.

    A cell's total has the variance `noise * variances`.
    """

    def __init__(self, term: Term, weights: Floats, variances: Floats) -> None:
        self._term = term
        self._shares = weights / (weights.sum() or 1.0)
        self._means = self._project(self._shares)
        spectra, modes = np.linalg.eigh(self._gram(weights))
        measured = spectra > np.maximum(1e-13 * spectra[:, -1:], 1e-13 * weights.sum())
        self._modes = modes * (measured / np.sqrt(np.where(measured, spectra, 1.0)))[:, None]
        spread = np.einsum("pij,pjk->pik", self._gram(variances), self._modes)
        self._variances = np.where(measured, np.einsum("pik,pik->pk", self._modes, spread), 1.0)
        self._variances = np.maximum(self._variances, 1e-300)
        self._shrinkage = Shrinkage(spectra * measured / self._variances)

    def mean(self, table: Floats) -> float:
        return float(np.einsum("i,i", self._shares, table))

    def fit(self, totals: Floats, noise: float, min_evidence: float) -> Floats:
        """A table of mean zero from each cell's weighted total: all zero without the evidence."""
        centred = self._project(totals - self._shares * totals.sum())
        scores = np.einsum("pik,pi->pk", self._modes, centred)
        evidence, kept = self._shrinkage.factors(scores**2 / self._variances / noise)
        if evidence < min_evidence:
            return np.zeros(len(totals))
        first, second = self._term.first, self._term.second
        theta = np.einsum("pik,pk->pi", self._modes, kept * scores)
        theta = theta.reshape(len(first), first.shape[2], second.shape[2])
        table = np.einsum("pai,pib->ab", first, np.einsum("pij,pbj->pib", theta, second)).ravel()
        return np.asarray(table - self.mean(table))

    def _project(self, cells: Floats) -> Floats:
        """`[prior, coefficient]`: the sum over cells of each column of the priors."""
        first, second = self._term.first, self._term.second
        half = np.einsum("ab,pbj->pja", cells.reshape(self._term.shape), second)
        return np.asarray(np.einsum("pai,pja->pij", first, half).reshape(len(first), -1))

    def _gram(self, weights: Floats) -> Floats:
        """The weighted products of the priors' centred columns, one axis at a time."""
        first, second = self._term.first, self._term.second
        squares = second[..., None] * second[:, :, None]
        half = np.einsum("ab,pbjl->pajl", weights.reshape(self._term.shape), squares)
        gram = np.einsum("paijl,pak->pijlk", first[..., None, None] * half[:, :, None], first)
        size = self._means.shape[1]
        gram = gram.transpose(0, 1, 2, 4, 3).reshape(-1, size, size)
        cross = (self._project(weights) - weights.sum() / 2 * self._means)[:, None]
        cross = cross * self._means[..., None]
        return np.asarray(gram - cross - cross.transpose(0, 2, 1))
