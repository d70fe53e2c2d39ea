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
        """For each input that varies, one ramp over all of it, and some between its quantiles.

        A periodic input gets a ring of local ramps instead, whose last is its first again.
        """
        features, sizes = pilot.features, np.abs(pilot.weights)
        as_many = features.shape[1] + (constants.RING_RAMPS - 1) * len(pilot.circles)
        local = min(local, int(MAX_WIDTH / max(as_many, 1)) - 1)
        rows: list[tuple[int, float, float, float]] = []
        for feature, column in enumerate(features.T):
            if np.ptp(column) == 0:
                continue
            if feature in pilot.circles:
                circle, count = pilot.circles[feature], int(constants.RING_RAMPS * local)
                if count:
                    centres, step = np.linspace(circle.seam, circle.end, count + 1, retstep=True)
                    rows += [(feature, centre, step, constants.LOCAL_GAIN) for centre in centres]
            else:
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

    def readings(self, pilot: Batch) -> tuple[Floats, Floats]:
        """What a first layer reads, as two sets of sums of `encode` and a one: `[sum, ramp + 1]`.

        The first set is smooth: each input's normal score, or its cosine and sine if it is
        periodic. The second is the ramps themselves, with each ring made to close on itself.
        """
        encoded, size = self.encode(pilot.features), len(self.feature) + 1
        smooth, local = [], np.eye(size)
        for feature in np.unique(self.feature).tolist():
            own = np.flatnonzero(self.feature == feature)
            if feature in pilot.circles:
                waves, local[np.ix_(own, own)] = _around_ring(len(own) - 1)
                rows = np.zeros((2, size))
                rows[:, own], rows[:, -1] = waves, -waves @ encoded[:, own].mean(axis=0)
            else:
                rows = np.zeros((1, size))
                rows[0, own] = _to_normal_score(pilot.features[:, feature], encoded[:, own])
            smooth.append(rows)
        return np.vstack(smooth), local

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


def _to_normal_score(column: Floats, ramps: NDArray[np.float32]) -> Floats:
    """The weights of the sum of an input's `ramps` that comes closest to its normal score."""
    levels, ordered = (np.arange(256) + 0.5) / 256, np.sort(column)
    ranks = (ordered.searchsorted(column) + ordered.searchsorted(column, "right")) / 2
    scores = np.interp(ranks / len(column), levels, normal_scores(levels))
    ramps = ramps - ramps.mean(axis=0)
    ridge = constants.SCORE_RIDGE * len(ramps) * np.eye(ramps.shape[1])
    return np.linalg.solve(ramps.T @ ramps + ridge, scores @ ramps)


def _around_ring(count: int) -> tuple[Floats, Floats]:
    """The weights of a cosine and a sine on a ring of `count + 1` ramps, and of each ramp alone.

    A sum is continuous across the seam if its first and last weights are equal, and if they add up
    to zero once round. So a ramp alone is followed by a gentle way back, around the whole ring.
    """
    places = np.arange(count + 1) % count
    step = 2 * np.pi / count
    slopes = np.array([-np.sin(step * places), np.cos(step * places)])
    waves = np.sqrt(2) * slopes * step / (2 * constants.LOCAL_GAIN)  # with a variance of 1
    return waves, (places[:, None] == places) - 1 / count


def _knots(column: Floats, sizes: Floats, count: int) -> Floats:
    """Up to `count` distinct quantiles. A repeated value, such as a sentinel, takes few."""
    values, place = np.unique(column, return_inverse=True)
    repeats = np.bincount(place, sizes / sizes.mean())
    weights = np.minimum(repeats, max((len(column) - repeats.max()) / count, 1))
    return np.unique(weighted_quantiles(values, weights, np.linspace(0.002, 0.998, count)))
