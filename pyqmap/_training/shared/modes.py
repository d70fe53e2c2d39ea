"""The ways in which a set of quantiles can move: a shift, a stretch, then ever finer waves."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._training.learner import Floats
from pyqmap._training.shared.smoother import Shrinkage

_MODES = 21
_REACH = 0.035  # in alpha: slopes are taken between levels at least this far apart
_MAX_KINK = 3.0  # a slope is at most this many times that on its flatter side


class Modes:
    """A basis over the levels, orthonormal under the precision with which each is measured.

    `typical` holds the quantiles of the pulls. The noise of a quantile is its `slope`, dq/dalpha,
    times that of a count.
    """

    def __init__(self, alphas: Floats, typical: Floats) -> None:
        self.alphas = alphas
        scores = np.array([NormalDist().inv_cdf(alpha) for alpha in alphas])
        self._densities = np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
        self._down = np.maximum(np.searchsorted(alphas, alphas - _REACH, "right") - 1, 0)
        self._up = np.minimum(np.searchsorted(alphas, alphas + _REACH), len(alphas) - 1)
        self._scores = scores
        self.slopes = np.maximum(self.slopes_of(typical[:, None])[:, 0], 0.1 / self._densities)
        self.least_slopes = 0.3 * (self.slopes * self._densities).min() / self._densities

        spans = np.diff([0, *(alphas[1:] + alphas[:-1]) / 2, 1])
        metric = spans / (alphas * (1 - alphas) * self.slopes**2)
        self.metric = metric = metric / metric.sum()
        places = (np.clip(scores / 2.4, -1, 1) + 2 * alphas + 1) / 4
        waves = self.slopes * self._densities * np.cos(np.pi * np.c_[2:_MODES] * places)
        basis: list[Floats] = []
        for mode in np.ones(len(alphas)), typical + 1e-3 * scores, *waves[: len(alphas) - 2]:
            for earlier in basis * 2:
                mode = mode - earlier * np.sum(metric * earlier * mode)
            basis.append(mode / np.sqrt(np.sum(metric * mode**2)))
        self.basis = np.array(basis)  # [mode, level]
        self.duals = self.basis * metric  # a move's product with these gives its coefficients
        self.shift, stretch = np.einsum("kj,j->k", self.duals[:2], typical).tolist()
        self.stretch = max(stretch, 0.1)  # with `shift`, the coefficients of `typical` itself

    def slopes_of(self, quantiles: NDArray[Any]) -> NDArray[Any]:
        """`[level, row]`: dq/dalpha, exact for a normal, and unswayed by a jump on one side."""
        scores, densities = (a.astype(quantiles.dtype) for a in (self._scores, self._densities))
        rises = quantiles - quantiles[self._down], quantiles[self._up] - quantiles
        runs = scores - scores[self._down], scores[self._up] - scores
        slopes = (rises[0] + rises[1]) / (runs[0] + runs[1])[:, None]
        for rise, run in zip(rises, runs, strict=True):
            own = slice(1, None) if run[0] == 0 else slice(-1)
            np.minimum(slopes[own], rise[own] * (_MAX_KINK / run[own, None]), out=slopes[own])
        return np.asarray(slopes / densities[:, None])

    def smoothed(self, gap: Floats, variance: float) -> Floats:
        """The gap between two samples' quantiles, without the waves that are only noise.

        `variance` is the sum of one over each sample's effective number of rows.
        """
        alphas, duals = self.alphas, self.duals[2:]
        counts = variance * (np.minimum.outer(alphas, alphas) - np.outer(alphas, alphas))
        sloped = duals * self.slopes
        noises = np.einsum("kj,kj->k", np.einsum("ki,ij->kj", sloped, counts), sloped)
        waves, orders = np.einsum("kj,j->k", duals, gap), np.arange(1.0, len(duals) + 1)
        spectra = orders ** -np.c_[[1.0, 2.0, 4.0]] / noises
        kept = Shrinkage(spectra).posterior(np.tile(waves**2 / noises, (len(spectra), 1))).kept
        return np.asarray(gap - np.einsum("k,kj->j", (1 - kept.sum(0)) * waves, self.basis[2:]))
