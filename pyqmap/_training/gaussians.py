"""The posterior of some numbers that were measured with normal errors, under several priors."""

from collections.abc import Iterable
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._training.rows.sample import Floats


class MixedPosterior:
    """Each prior is normal around 0, and is given as its covariance and its odds.

    The numbers that are `seen` were `measured`, with errors of the covariance `noise`.
    """

    def __init__(
        self,
        priors: Iterable[tuple[Floats, float]],
        measured: Floats,
        noise: Floats,
        seen: NDArray[np.bool_] | slice = slice(None),
    ) -> None:
        self._priors, odds = map(np.array, zip(*priors, strict=True))
        self._measured, self._noise, self._seen = measured, noise, seen
        self._totals = self._priors[:, seen][:, :, seen] + noise
        solved = np.linalg.solve(self._totals, measured[None, :, None])[..., 0]
        logs = np.log(odds) - (solved @ measured + np.linalg.slogdet(self._totals)[1]) / 2
        self._chances = np.exp(logs - np.logaddexp.reduce(logs))
        self._means = np.einsum("pij,pj->pi", self._priors[..., seen], solved)

    @property
    def mean(self) -> Floats:
        return np.average(self._means, axis=0, weights=self._chances)

    def among(self, is_kept: NDArray[np.bool_]) -> Self:
        """The posterior under only some of the priors."""
        other = copy(self)
        other._chances = self._chances * is_kept
        return other

    def draw(self, rng: np.random.Generator) -> Floats:
        """A draw from one of the priors, moved by as much as the measurement disagrees with it."""
        chosen = rng.choice(len(self._chances), p=self._chances / self._chances.sum())
        prior = self._priors[chosen]
        drawn = normal_draw(prior, rng)
        misfit = self._measured - drawn[self._seen] - normal_draw(self._noise, rng)
        drawn += prior[:, self._seen] @ np.linalg.solve(self._totals[chosen], misfit)
        return drawn


def normal_draw(covariances: Floats, rng: np.random.Generator) -> Floats:
    """`[..., i]` for covariances `[..., i, j]`, which may be singular."""
    variances, axes = np.linalg.eigh(covariances)
    along_axes = np.sqrt(np.maximum(variances, 0)) * rng.standard_normal(variances.shape)
    return np.asarray(np.einsum("...ij,...j->...i", axes, along_axes))
