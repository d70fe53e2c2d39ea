"""Muon (Jordan et al., 2024) for a network's layers, and Adam for the rest, in NumPy."""

from collections.abc import Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.flexible.layers import Singles

_TINY = np.float32(1e-10)  # added to gradients, since those of idle units would become subnormal


class Optimiser:
    """It changes `weights` in place. The first `n_layers` of them are layers.

    `average` follows them. A map is a small difference between two distributions, and the jitter
    of the last few steps would swamp it.
    """

    def __init__(self, weights: Sequence[Singles], n_layers: int) -> None:
        self.weights, self._n_layers, self._steps = weights, n_layers, 0
        self.average = [own.copy() for own in weights]
        self._means = [np.zeros_like(own) for own in weights]
        self._squares = [np.zeros_like(own) for own in weights]

    def step(self, gradients: Sequence[Singles], rate: float) -> None:
        self._steps += 1
        recent = (constants.RECENCY + 1) / (constants.RECENCY + self._steps)
        for index, (weights, gradient) in enumerate(zip(self.weights, gradients, strict=True)):
            gradient += _TINY
            mean, square = self._means[index], self._squares[index]
            if index < self._n_layers:
                mean += 0.05 * (gradient - mean)
                weights *= 1 - rate * constants.WEIGHT_DECAY
                weights -= (
                    constants.MUON_RATE * rate * _orthogonal(gradient + 0.95 * (mean - gradient))
                )
            else:
                mean += 0.1 * (gradient - mean)
                square += max(0.01, 1 / self._steps) * (gradient * gradient - square)
                weights -= rate * mean / (np.sqrt(square) + 100 * _TINY)
            self.average[index] += recent * (weights - self.average[index])


def _orthogonal(matrix: Singles) -> Singles:
    """Nearly the orthogonal factor of a matrix, by Muon's Newton-Schulz iteration."""
    x = matrix / np.linalg.norm(matrix)
    for _ in range(5):
        gram = x @ x.T
        factor = 2.0315 * (gram @ gram) - 4.775 * gram
        factor.flat[:: len(factor) + 1] += 3.4445
        x = factor @ x
    return np.asarray(x)
