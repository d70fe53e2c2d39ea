"""The ways in which a set of quantiles can move: a shift, a stretch, and then ever finer waves.

Everything here is in standardised residuals, and describes their distribution over all rows.
"""

from statistics import NormalDist

import numpy as np

from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats
from pyqmap._weighted import normal_scores

_NORMAL = NormalDist()


def with_neighbours(alphas: Floats) -> Floats:
    """`[3, level]`: a level a little below each, itself, and one a little above."""
    scores = normal_scores(alphas) + constants.SLOPE_REACH * np.c_[[-1, 0, 1]]
    return np.asarray(np.vectorize(_NORMAL.cdf)(scores))


class Modes:
    """From the residuals' `quantiles` at the levels of `with_neighbours(alphas)`."""

    def __init__(self, alphas: Floats, quantiles: Floats, smoothing: float) -> None:
        self.alphas = alphas
        self.scores = scores = normal_scores(alphas)
        normal_densities = np.vectorize(_NORMAL.pdf)(scores)
        below, typical, above = quantiles
        # The slope of the quantile against the normal score, which is 1 for normal residuals.
        slopes = np.maximum((above - below) / (2 * constants.SLOPE_REACH), constants.MIN_SLOPE)
        self.densities = normal_densities / slopes
        self.bandwidths = smoothing * slopes

        # A level counts as its span of probability, times its density over its binomial variance.
        spans = np.diff([0, *(alphas[1:] + alphas[:-1]) / 2, 1])
        weights = spans * self.densities / (alphas * (1 - alphas))
        self.loss_weights = weights / (weights @ self.densities)

        # The modes are orthonormal under the loss's curvature, so each can take its own step.
        metric = self.loss_weights * self.densities
        # Waves run over the mean of level and normal score, to resolve both the bulk and the tails.
        places = (np.clip(scores / constants.WAVE_REACH, -1, 1) + 2 * alphas + 1) / 4  # 0 to 1
        waves = slopes * np.cos(np.pi * np.c_[2 : min(len(alphas), constants.WAVES)] * places)
        stretch = typical + constants.MIN_SLOPE**3 * scores  # not flat, even on one point mass
        moves = np.vstack([np.ones(len(alphas)), stretch, waves])
        orthonormal, triangle = np.linalg.qr((moves * np.sqrt(metric)).T)
        self.basis = (orthonormal * np.sign(np.diag(triangle))).T / np.sqrt(metric)  # [mode, level]
        self.duals = self.basis * metric  # a move's product with these gives its coefficients

        # A step of 1 in the log width moves the quantiles by this much of modes 0 and 1.
        self.shift_per_log_width = float(self.duals[0] @ typical)
        self.stretch_per_log_width = max(float(self.duals[1] @ typical), constants.MIN_SLOPE)
