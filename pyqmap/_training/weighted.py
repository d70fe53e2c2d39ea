"""Statistics of values with signed weights."""

import numpy as np
from numpy.typing import ArrayLike

from pyqmap._training.learner import Floats


def weighted_quantiles(values: Floats, weights: Floats, alphas: ArrayLike) -> Floats:
    """Quantiles, where negative weights count with their sign.

    Such weights make the empirical distribution function wander up and down, so it is put in
    increasing order (Chernozhukov, Fernández-Val and Galichon, 2010) before it is inverted.
    """
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    places = np.searchsorted(np.sort(cumulative), np.asarray(alphas) * cumulative[-1])
    return np.asarray(values[order[np.minimum(places, len(order) - 1)]])


def centre_and_width(values: Floats) -> tuple[float, float]:
    """A centre and a positive width that outliers and point masses do not upset."""
    centre = float(np.median(values))
    distances = np.abs(values - centre)
    distances = distances[distances > 0]
    return centre, float(np.quantile(distances, 0.68)) if len(distances) else 1.0
