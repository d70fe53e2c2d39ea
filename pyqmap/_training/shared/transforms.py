"""Increasing transforms of a target, under which it may be easier to fit. Quantiles carry over."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyqmap._model import Link
from pyqmap._training import constants
from pyqmap._training.learner import Floats, Sample
from pyqmap._weighted import Weighted, centre_and_width, weighted_quantiles


class Transform(NamedTuple):
    """A target's value is `origin + unit * link(sign * t)`, which increases with `t`."""

    link: Link
    origin: float
    unit: float

    @property
    def sign(self) -> float:
        return math.copysign(1.0, self.unit)

    def apply(self, values: Floats) -> Floats:
        """From values to `t`, which stays finite on a bound."""
        ratios = (values - self.origin) / self.unit
        if self.link == "identity":
            return np.clip(ratios, -1e30, 1e30)
        logs = np.log(np.maximum(ratios, 1e-100))
        return (
            self.sign * logs if self.link == "exp" else logs - np.log(np.maximum(1 - ratios, 1e-16))
        )

    def undo(self, places: Floats) -> Floats:
        if self.link == "exp":
            places = np.exp(np.minimum(self.sign * places, 300))
        if self.link == "logistic":
            places = (1 + np.tanh(places / 2)) / 2
        return self.origin + self.unit * places

    def log_slopes(self, places: Floats) -> Floats:
        """The logarithm of `undo`'s derivative."""
        logs = np.full(len(places), math.log(abs(self.unit)))
        if self.link == "logistic":
            logs -= np.logaddexp(0, places) + np.logaddexp(0, -places)
        return logs + self.sign * places if self.link == "exp" else logs


def transforms(samples: Sequence[Sample]) -> list[Transform]:
    """A change of units, then a transform that stretches each end of its support, or both."""
    found = [Transform("identity", *centre_and_width(samples[0].values, samples[0].weights))]
    low, high = min(s.support[0] for s in samples), max(s.support[1] for s in samples)
    values = np.concatenate([sample.values for sample in samples])
    pooled = Weighted(values, np.abs(np.concatenate([sample.weights for sample in samples])))
    low, high = low - _margin(pooled, low), high + _margin(pooled, high)
    middle = float(weighted_quantiles(*pooled, 0.5))
    if math.isfinite(low):
        found.append(Transform("exp", low, middle - low))
    if math.isfinite(high):
        found.append(Transform("exp", high, middle - high))
    if math.isfinite(high - low):
        found.append(Transform("logistic", low, high - low))
    return found


def _margin(sample: Weighted, end: float) -> float:
    """Room beyond an end for values that lie on it, too little for a quantile to stray into."""
    if math.isinf(end):
        return 0.0
    values, weights = sample.select(sample.values != end)
    # Half of the distance of the nearest values, so that those on the end are no outliers in a log.
    nearest, typical = weighted_quantiles(np.abs(values - end), weights, [0.001, 0.5])
    least, most = typical * np.array(constants.BOUND_MARGINS)
    return float(max(np.clip(nearest / 2, least, most), 4 * math.ulp(end)))
