"""KS distances, rank correlations and the AUC, for weights that may be negative."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pyqmap._validation.samples.bins import BinWeights
from pyqmap._validation.samples.noise import mean_variance, share_variance
from pyqmap._weighted import Numbers, Weighted, counting

_PIECE = 1 << 18  # points at which the CDFs are compared at once


class KSDistance(NamedTuple):
    """A Kolmogorov-Smirnov distance, and its `scale`: `sqrt(1/n + 1/m)` without weights or ties."""

    value: float
    scale: float

    def noise(self, chance: float = 0.05) -> float:
        """The distance that two samples of one distribution exceed with at most this chance."""
        return self.scale * math.sqrt(-math.log(chance / 2) / 2)


def ks_distance(first: Weighted, second: Weighted) -> KSDistance:
    """The exact distance between two samples, in memory that is a few times theirs."""
    points = np.unique(np.concatenate([first.values, second.values]))
    running = [_running(sample) for sample in (first, second)]
    totals = [BinWeights(sums.weights[-1], sums.squares[-1]) for _, sums in running]
    pieces = []
    for start in range(0, len(points), _PIECE):
        below = []
        for values, sums in running:
            count = np.searchsorted(values, points[start : start + _PIECE], side="right")
            below.append(BinWeights(sums.weights[count], sums.squares[count]))
        pieces.append(_distance(below, totals))
    return KSDistance(*map(float, np.max(pieces, axis=0)))


def binned_ks_distance(first: BinWeights, second: BinWeights) -> KSDistance:
    """The largest difference between two histograms' CDFs, at the edges of their bins."""
    below = [BinWeights(np.cumsum(s.weights), np.cumsum(s.squares)) for s in (first, second)]
    return _distance(below, [BinWeights(b.weights[-1], b.squares[-1]) for b in below])


def _distance(below: list[BinWeights], totals: list[BinWeights]) -> KSDistance:
    """The distance, from each sample's weights up to some points and its total weights.

    The scale is twice the largest error of the difference between the two CDFs. So it allows for
    ties, and for large weights that gather in one tail, where the effective size alone
    would promise too little noise.
    """
    first, second = (b.weights / total.weights for b, total in zip(below, totals, strict=True))
    precisions = [total.weights**2 / total.squares for total in totals]
    cdf = np.clip(np.average([first, second], axis=0, weights=precisions), 0, 1)
    variance = sum(
        share_variance(cdf, b.squares, total.squares - b.squares) / total.weights**2
        for b, total in zip(below, totals, strict=True)
    )
    return KSDistance(float(np.abs(first - second).max()), 2 * math.sqrt(np.max(variance)))


def _running(sample: Weighted) -> tuple[Numbers, BinWeights]:
    """The values in order, and the sums over the first 0, 1, ..., n of them."""
    order = np.argsort(sample.values)
    weights = np.concatenate([[0.0], sample.weights[order]])
    return sample.values[order], BinWeights(np.cumsum(weights), np.cumsum(np.square(weights)))


def _ranks(sample: Weighted) -> Numbers:
    """For each value, the share of the weight below it, with half of the weight that ties."""
    distinct, place = np.unique(sample.values, return_inverse=True)
    shares = np.bincount(place, sample.weights, len(distinct)) / sample.weights.sum()
    return np.asarray((np.cumsum(shares) - shares / 2)[place])


def rank_correlations(columns: list[Numbers], weights: Numbers) -> tuple[Numbers, Numbers]:
    """Spearman's matrix, with 0 for a constant column, and about the variance of each entry.

    The variance is that of Pearson's correlation of the ranks, as if these were exact.
    """
    centred = np.array([_ranks(Weighted(column, weights)) - 0.5 for column in columns])
    variance = np.square(centred) @ weights / weights.sum()
    scores = centred / np.sqrt(np.where(variance > 1e-20, variance, np.inf))[:, None]  # no units
    matrix = np.clip((scores * weights) @ scores.T / weights.sum(), -1, 1)
    variances = np.zeros_like(matrix)
    for i, j in combinations(range(len(columns)), 2):
        deviations = scores[i] * scores[j] - matrix[i, j] * (scores[i] ** 2 + scores[j] ** 2) / 2
        variances[i, j] = variances[j, i] = mean_variance(deviations, weights)
    return matrix, variances


def auc(first: Weighted, second: Weighted) -> float:
    """The chance that a value of `second` exceeds one of `first`, where a tie counts half."""
    values, sums = _running(first)
    ordered = second.select(np.argsort(second.values))
    below = sums.weights[np.searchsorted(values, ordered.values, side="left")]
    up_to = sums.weights[np.searchsorted(values, ordered.values, side="right")]
    return float(np.average(below + up_to, weights=ordered.weights) / (2 * sums.weights[-1]))


def auc_error(first: Weighted, second: Weighted) -> float:
    """The standard error of `auc`, for two samples of one distribution.

    The AUC is a mean of ranks. So weights that gather at the lowest or the highest values give up
    to three times the variance of the same weights spread evenly.
    """
    weights = [counting(sample.weights.astype(np.float64)) for sample in (first, second)]
    pooled = Weighted(np.concatenate([first.values, second.values]), np.concatenate(weights))
    deviations = np.split(np.clip(_ranks(pooled), 0, 1) - 0.5, [len(first.values)])
    return math.sqrt(sum(map(mean_variance, deviations, weights)))
