"""The scales on which a target can be fitted. Quantiles carry over from any increasing one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyqmap._model import Link
from pyqmap._training.learner import Floats, Sample
from pyqmap._weighted import centre_and_width


@dataclass(frozen=True)
class Space:
    """A target's value is `origin + unit * link(sign * t)`, which increases with `t`."""

    link: Link
    origin: float
    unit: float

    @property
    def sign(self) -> float:
        return math.copysign(1.0, self.unit)

    def enter(self, values: Floats) -> Floats:
        ratios = (values - self.origin) / self.unit
        if self.link == "identity":
            return np.clip(ratios, -1e30, 1e30)
        logs = np.log(np.maximum(ratios, 1e-100))
        return (
            self.sign * logs if self.link == "exp" else logs - np.log(np.maximum(1 - ratios, 1e-16))
        )

    def leave(self, places: Floats) -> Floats:
        if self.link == "exp":
            places = np.exp(np.minimum(self.sign * places, 300))
        if self.link == "logistic":
            places = (1 + np.tanh(places / 2)) / 2
        return self.origin + self.unit * places

    def log_slopes(self, places: Floats) -> Floats:
        """The logarithm of `leave`'s derivative."""
        logs = np.full(len(places), math.log(abs(self.unit)))
        if self.link == "logistic":
            logs -= np.logaddexp(0, places) + np.logaddexp(0, -places)
        return logs + self.sign * places if self.link == "exp" else logs


def spaces(samples: Sequence[Sample]) -> list[Space]:
    """The target's own scale, then one that stretches each end of its support, or both."""
    found = [Space("identity", *centre_and_width(samples[0].values, samples[0].weights))]
    low, high = min(s.support[0] for s in samples), max(s.support[1] for s in samples)
    values = np.concatenate([sample.values for sample in samples])
    low, high = low - _margin(values, low), high + _margin(values, high)
    middle = float(np.median(values))
    if math.isfinite(low):
        found.append(Space("exp", low, middle - low))
    if math.isfinite(high):
        found.append(Space("exp", high, middle - high))
    if math.isfinite(high - low):
        found.append(Space("logistic", low, high - low))
    return found


def _margin(values: Floats, end: float) -> float:
    """Room beyond an end for values that lie on it, too little for a quantile to stray into."""
    if math.isinf(end):
        return 0.0
    nearest, typical = np.quantile(np.abs(values[values != end] - end), [0.001, 0.5])
    return float(max(np.clip(nearest / 2, 1e-6 * typical, 0.01 * typical), 4 * math.ulp(end)))
