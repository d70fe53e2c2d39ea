"""Bring the inputs to a size of order 1, in float64, before a network sees them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Trunk
from pyqmap._model.limits import MAX_WIDTH
from pyqmap._training import constants
from pyqmap._training.rows.batches import Batch
from pyqmap._training.rows.sample import Floats
from pyqmap._weighted import centre_and_width, normal_scores, weighted_quantiles


class Ramps(NamedTuple):
    """The ramps of a `Trunk`. A network in training takes `(ramp - mean) * gain`."""

    feature: NDArray[np.uint8]
    centre: Floats
    slope: Floats
    gain: Floats
    mean: Floats

    @classmethod
    def of(
        cls, pilot: Batch, reach: float = constants.BROAD_REACH, local: int = constants.LOCAL_RAMPS
    ) -> Self:
        """For each input that varies, one ramp over all of it, and some between its quantiles."""
        features, sizes = pilot.features, np.abs(pilot.weights)
        local = min(local, MAX_WIDTH // max(features.shape[1], 1) - 1)
        rows = []
        for feature, column in enumerate(features.T):
            if np.ptp(column) > 0:
                centre, width = centre_and_width(column, sizes)
                rows.append((feature, centre, reach * width, reach / 1.5))
                knots = _knots(column, sizes, local + 2)
                rows += [
                    (feature, (low + high) / 2, (high - low) / 2, constants.LOCAL_GAIN)
                    for low, high in zip(knots, knots[2:], strict=False)
                ]
        index, centres, half_widths, gains = np.array(rows).reshape(-1, 4).T.copy()
        slopes = 1 / np.maximum(half_widths, 1e-300)
        raw = cls(index.astype(np.uint8), centres, slopes, np.ones(len(rows)), np.zeros(len(rows)))
        medians = [weighted_quantiles(ramp, sizes, 0.5) for ramp in raw.encode(features).T]
        return raw._replace(gain=gains, mean=np.array(medians))

    @property
    def is_broad(self) -> NDArray[np.bool_]:
        """Which ramps span a whole input: the first of each."""
        return np.diff(self.feature.astype(int), prepend=-1) > 0

    def encode(self, features: Floats) -> NDArray[np.float32]:
        """`[row, ramp]`. The steps run along the rows and in place, which is far faster."""
        offsets = np.ascontiguousarray(features.T)[self.feature]
        with np.errstate(over="ignore"):
            offsets -= self.centre[:, None]
            offsets *= self.slope[:, None]
            v = offsets.astype(np.float32)
        v.clip(-1, 1, out=v)
        ramps = v * v
        ramps -= 3
        ramps *= v
        ramps += 2 * self.mean.astype(np.float32)[:, None]
        ramps *= -0.5 * self.gain.astype(np.float32)[:, None]
        return ramps.T

    def to_scores(self, pilot: Batch) -> Floats:
        """`[input, ramp]`: the sums of `encode` that come closest to the inputs' normal scores."""
        encoded, rows = self.encode(pilot.features), []
        levels = (np.arange(256) + 0.5) / 256
        for feature in self.feature[self.is_broad]:
            column, is_own = pilot.features[:, feature], self.feature == feature
            ordered = np.sort(column)
            ranks = (ordered.searchsorted(column) + ordered.searchsorted(column, "right")) / 2
            scores = np.interp(ranks / len(column), levels, normal_scores(levels))
            own = encoded[:, is_own] - encoded[:, is_own].mean(axis=0)
            rows.append(np.zeros(len(is_own)))
            ridge = constants.SCORE_RIDGE * len(own) * np.eye(is_own.sum())
            rows[-1][is_own] = np.linalg.solve(own.T @ own + ridge, scores @ own)
        return np.array(rows)

    def trunk(self, weights: list[Floats], biases: list[Floats]) -> Trunk:
        """The `Trunk` of layers that were trained on `encode`, with gain and mean folded in."""
        first = weights[0] * self.gain
        weights = [first, *weights[1:]]
        biases = [biases[0] - (first * self.mean).sum(1), *biases[1:]]
        return Trunk(
            self.feature,
            self.centre,
            self.slope,
            tuple(np.ascontiguousarray(weight, np.float32) for weight in weights),
            tuple(bias.astype(np.float32) for bias in biases),
        )


def _knots(column: Floats, sizes: Floats, count: int) -> Floats:
    """Up to `count` distinct quantiles. A repeated value, such as a sentinel, takes few."""
    values, place = np.unique(column, return_inverse=True)
    repeats = np.bincount(place, sizes / sizes.mean())
    weights = np.minimum(repeats, max((len(column) - repeats.max()) / count, 1))
    return np.unique(weighted_quantiles(values, weights, np.linspace(0.002, 0.998, count)))
