"""Statistics of values whose weights may be negative."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.floating[Any]]

_ONE_SIGMA = 0.68  # the share of a normal distribution within one standard deviation


class Weighted(NamedTuple):
    values: Numbers
    weights: Numbers

    def select(self, rows: NDArray[Any] | slice) -> "Weighted":
        return Weighted(self.values[rows], self.weights[rows])


def effective_rows(weights: Numbers) -> float:
    """How many rows of equal weight would be as precise; 0 unless the total is positive."""
    total = float(weights.sum())
    return total**2 / float(np.square(weights).sum()) if total > 0 else 0.0


def counting(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights, scaled to add up to the effective number of rows."""
    return np.asarray(weights * (weights.sum() / np.square(weights).sum()))


def in_order(values: Numbers, weights: Numbers) -> Weighted:
    """The values and their weights, sorted by value."""
    if (weights == weights[:1]).all():  # a plain sort is several times as fast
        return Weighted(np.sort(values), weights)
    return Weighted(values, weights).select(np.argsort(values))


def weighted_quantiles(values: Numbers, weights: Numbers, alphas: ArrayLike) -> NDArray[np.float64]:
    """Quantiles, where negative weights count with their sign. NaN unless the total is positive.

    Such weights make the empirical distribution function wander up and down, so it is put in
    increasing order (Chernozhukov, Fernández-Val and Galichon, 2010) before it is inverted.
    """
    if not weights.sum() > 0:
        return np.full(np.shape(alphas), np.nan)
    values, weights = in_order(values, weights)
    cumulative = np.cumsum(weights)
    rising = np.sort(cumulative) if weights.min() < 0 else cumulative
    places = np.searchsorted(rising, np.asarray(alphas) * cumulative[-1])
    return np.asarray(values[np.minimum(places, len(values) - 1)], np.float64)


def centre_and_width(values: Numbers, weights: Numbers) -> tuple[float, float]:
    """The median, and a positive width that outliers and point masses do not upset.

    The width is the 68% quantile of the distance from the median, among the values that differ from
    it, or 1 if none does. Both use the absolute weights, whose total is never near zero.
    """
    sizes = np.abs(weights)
    centre = float(weighted_quantiles(values, sizes, 0.5))
    apart = values != centre
    if not apart.any():
        return centre, 1.0
    distances = np.abs(values[apart] - centre)
    return centre, float(weighted_quantiles(distances, sizes[apart], _ONE_SIGMA))


def normal_scores(levels: ArrayLike) -> NDArray[np.float64]:
    """The quantiles of a standard normal distribution."""
    return np.asarray(np.vectorize(NormalDist().inv_cdf, otypes=[float])(levels))


def even_points(ordered: Numbers, count: int) -> NDArray[np.float64]:
    """`count` points from the first of the sorted values to the last, denser where they are dense.

    A value's rank and its position within the range are each scaled to [0, 1], and the points are
    evenly spaced in their sum. So a narrow peak gets points, and so does a sparse tail.
    """
    marks = np.linspace(0, 1, len(ordered)) + (ordered - ordered[0]) / (np.ptp(ordered) or 1)
    return np.interp(np.linspace(0, marks[-1], count), marks, ordered)


def pinball_losses(values: Numbers, quantiles: Numbers, alphas: Numbers) -> NDArray[np.float64]:
    """For each of `n` values, the mean loss of its `(n, k)` quantiles at the `k` levels."""
    residuals = values[:, None] - quantiles
    return np.asarray(np.mean(residuals * (alphas - (residuals < 0)), axis=1))
