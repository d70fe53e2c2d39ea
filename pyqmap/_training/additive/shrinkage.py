"""How much of an effect to believe: Gaussian priors, weighed by their evidence.

The rows say that the log likelihood of an effect's coefficients θ is `score·θ - θ·information·θ/2`.
Under prior `h` with amplitude `a`, θ is `sqrt(a) * priors[h] @ z` for standard normal `z`.
"""

from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats


class Belief(NamedTuple):
    evidence: float  # the log Bayes factor of the effect, against none
    prior: Floats  # [coefficient, column]: one Gaussian prior that shrinks as the mixture does


class Evidence:
    """The evidence for an effect, from directions that the rows measure independently.

    `directions[prior, coefficient, direction]` have unit noise, and `strengths[prior, direction]`
    are in proportion to their variances under the prior.
    """

    def __init__(self, directions: Floats, strengths: Floats) -> None:
        self._directions = directions
        strongest = strengths.max(axis=1, keepdims=True)
        steps = np.arange(constants.AMPLITUDES)
        spectra = strengths / np.where(strongest, strongest, 1)
        # [amplitude, prior, direction]: the share of a measured value that shrinking takes away.
        self._lost = 1 / (1 + 10 ** (steps / 2)[:, None, None] * spectra)
        odds = constants.AMPLITUDE_ODDS**steps
        log_prior = np.log(odds / odds.sum() / len(directions))[:, None]
        self._log_odds = log_prior + np.log(self._lost).sum(axis=2) / 2

    def evidence(self, score: Floats) -> float:
        return _log_sum_exp(self._log_likelihoods(score))

    def _log_likelihoods(self, score: Floats) -> Floats:
        """`[amplitude, prior]`: the log of the prior chance times the Bayes factor."""
        chi_squares = np.square(score @ self._directions)
        return np.asarray(self._log_odds + np.einsum("apk,pk->ap", 1 - self._lost, chi_squares) / 2)


class Shrinkage(Evidence):
    """The priors `[prior, coefficient, column]` of one effect, under one information matrix.

    That matrix may be what is left of `whole` after other effects took their share. A direction of
    which only rounding errors are left counts as unmeasured.
    """

    def __init__(self, priors: Floats, information: Floats, whole: Floats) -> None:
        # Each prior is rotated to directions that the rows measure independently.
        strengths, rotations = np.linalg.eigh(priors.swapaxes(1, 2) @ information @ priors)
        traces = np.einsum("pik,pik->p", priors, whole @ priors)
        measured = strengths > constants.ROUNDING * traces[:, None]
        directions = priors @ rotations / np.sqrt(np.where(measured, strengths, np.inf))[:, None]
        super().__init__(directions, np.where(measured, strengths, 0))
        self._information = information

    def belief(self, score: Floats, odds: float = 1.0) -> Belief:
        """`odds` are those for any effect against none, before the rows were seen."""
        logs = self._log_likelihoods(score)
        evidence = _log_sum_exp(logs)
        absent = float(np.exp(-np.logaddexp(0, evidence + np.log(odds))))  # the chance of none
        shares = np.exp(logs - logs.max(axis=0))
        by_prior = np.exp(logs - evidence).sum(axis=0)
        # Within each prior, average the shrinkage over its amplitudes and over no effect at all.
        lost = np.einsum("ap,apk->pk", shares / shares.sum(axis=0), self._lost)
        lost = absent + (1 - absent) * lost
        # Turn that back into a variance, `v = (1 - lost) / lost`, and add those by their chances.
        variances = by_prior[:, None] * np.maximum(1 - lost, 0) / lost
        prior, direction = np.nonzero(variances > constants.NEGLIGIBLE_MODE)
        columns = self._directions[prior, :, direction].T * np.sqrt(variances[prior, direction])
        # The priors overlap, so far fewer columns say the same.
        strengths, rotation = np.linalg.eigh(columns.T @ self._information @ columns)
        return Belief(evidence, columns @ rotation[:, strengths > constants.NEGLIGIBLE_MODE])


def shrunk(measured: Floats, covariance: Floats, priors: Floats) -> Floats:
    """The posterior mean of quantities that were measured with Gaussian errors."""
    information = np.asarray(np.linalg.inv(covariance), np.float64)
    prior = Shrinkage(priors, information, information).belief(information @ measured).prior
    precision = np.eye(prior.shape[1]) + prior.T @ information @ prior
    return np.asarray(prior @ np.linalg.solve(precision, prior.T @ information @ measured))


def _log_sum_exp(logs: Floats) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
