"""KS distances, rank correlations and the AUC, for weights that may be negative."""

import math
from typing import NamedTuple

import numpy as np

from pyqmap._validation.samples.bins import BinWeights
from pyqmap._weighted import Numbers, Weighted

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
    cdf = np.clip((first + second) / 2, 0, 1)
    variance = sum(
        ((1 - cdf) ** 2 * b.squares + cdf**2 * (total.squares - b.squares)) / total.weights**2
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


def rank_correlations(columns: list[Numbers], weights: Numbers) -> Numbers:
    """Spearman's matrix, with 0 for a constant column."""
    centred = np.array([_ranks(Weighted(column, weights)) - 0.5 for column in columns])
    covariance = (centred * weights) @ centred.T / weights.sum()
    variance = np.diag(covariance)
    width = np.sqrt(np.where(variance > 1e-20, variance, np.inf))  # ranks have no units
    return np.asarray(np.clip(covariance / np.outer(width, width), -1, 1))


def auc(first: Weighted, second: Weighted) -> float:
    """The chance that a value of `second` exceeds one of `first`, where a tie counts half."""
    values, sums = _running(first)
    ordered = second.select(np.argsort(second.values))
    below = sums.weights[np.searchsorted(values, ordered.values, side="left")]
    up_to = sums.weights[np.searchsorted(values, ordered.values, side="right")]
    return float(np.average(below + up_to, weights=ordered.weights) / (2 * sums.weights[-1]))
