"""The ways in which a set of quantiles can move: a shift, a stretch, then ever finer waves."""

from statistics import NormalDist

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats


def normal_scores(alphas: Floats) -> Floats:
    return np.array([NormalDist().inv_cdf(alpha) for alpha in alphas])


def neighbours(alphas: Floats) -> Floats:
    """`[3, level]`: a level a little below each, itself, and one a little above."""
    scores = normal_scores(alphas) + constants.SLOPE_REACH * np.c_[[-1, 0, 1]]
    return np.asarray(np.vectorize(NormalDist().cdf)(scores))


class Modes:
    def __init__(self, alphas: Floats, quantiles: Floats) -> None:
        self.alphas = alphas
        scores = normal_scores(alphas)
        normal = np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
        below, typical, above = quantiles
        rises = np.array([typical - below, above - typical]) / constants.SLOPE_REACH
        slopes = np.maximum(np.minimum(rises.mean(axis=0), constants.KINK * rises.min(axis=0)), constants.MIN_SLOPE)
        self.densities = normal / slopes
        self.bandwidths = constants.SMOOTHING * slopes

        spans = np.diff([0, *(alphas[1:] + alphas[:-1]) / 2, 1])
        weights = spans * normal / (alphas * (1 - alphas)) / slopes**constants.SHARPNESS
        self.loss_weights = weights / (weights @ self.densities)
        metric = self.loss_weights * self.densities
        places = (np.clip(scores / 2.4, -1, 1) + 2 * alphas + 1) / 4
        waves = slopes * np.cos(np.pi * np.c_[2 : min(len(alphas), 21)] * places)
        modes = np.vstack([np.ones(len(alphas)), typical + 1e-3 * scores, waves])
        orthonormal, triangle = np.linalg.qr((modes * np.sqrt(metric)).T)
        self.basis = (orthonormal * np.sign(np.diag(triangle))).T / np.sqrt(metric)  # [mode, level]
        self.duals = self.basis * metric  # a move's product with these gives its coefficients
        self.shift, stretch = (self.duals[:2] @ typical).tolist()
        self.stretch = max(stretch, constants.MIN_SLOPE)
