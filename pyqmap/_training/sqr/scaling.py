"""Bring inputs and targets to a size of order 1, in float64, before a network sees them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Network, Trunk
from pyqmap._model.limits import MAX_WIDTH
from pyqmap._training.learner import Floats
from pyqmap._training.sqr.batches import Batch
from pyqmap._weighted import centre_and_width, weighted_quantiles

_LOCAL_RAMPS = 8  # for each input
_LOCAL_GAIN = 0.4  # local ramps are faint, so that the network prefers smooth functions
_BROAD_REACH = 6  # in widths: a broad ramp is nearly straight over the bulk, and stops outliers
_STRAIGHT_REACH = 1e4  # in widths: this ramp is straight to float32's precision
_NARROWEST = 1e-300


class Ramps(NamedTuple):
    """The ramps of a `Trunk`. A network in training takes `(ramp - mean) * gain`."""

    feature: NDArray[np.uint8]
    centre: Floats
    slope: Floats
    gain: Floats
    mean: Floats

    @classmethod
    def of(cls, pilot: Batch, reach: float = _BROAD_REACH, local: int = _LOCAL_RAMPS) -> Self:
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
                    (feature, (low + high) / 2, (high - low) / 2, _LOCAL_GAIN)
                    for low, high in zip(knots, knots[2:], strict=False)
                ]
        index, centres, half_widths, gains = np.array(rows).reshape(-1, 4).T.copy()
        slopes = 1 / np.maximum(half_widths, _NARROWEST)
        raw = cls(index.astype(np.uint8), centres, slopes, np.ones(len(rows)), np.zeros(len(rows)))
        medians = [weighted_quantiles(ramp, sizes, 0.5) for ramp in raw.encode(features).T]
        return raw._replace(gain=gains, mean=np.array(medians))

    @property
    def is_broad(self) -> NDArray[np.bool_]:
        """Which ramps span a whole input: the first of each."""
        return np.diff(self.feature.astype(int), prepend=-1) > 0

    def encode(self, features: Floats) -> Floats:
        v = features[:, self.feature]  # a copy; working in place saves much of a step's time
        with np.errstate(over="ignore"):
            v -= self.centre
            v *= self.slope
        v.clip(-1, 1, out=v)
        ramps = -0.5 * v
        ramps *= v
        ramps += 1.5
        ramps *= v
        ramps -= self.mean
        ramps *= self.gain
        return np.asarray(ramps)

    def trunk(self, weights: list[Floats], biases: list[Floats]) -> Trunk:
        """Layers that were trained on `encode`."""
        first = weights[0] * self.gain
        weights, biases = (
            [first, *weights[1:]],
            [biases[0] - (first * self.mean).sum(1), *biases[1:]],
        )
        return Trunk(
            self.feature,
            self.centre,
            self.slope,
            tuple(np.ascontiguousarray(weight, np.float32) for weight in weights),
            tuple(bias.astype(np.float32) for bias in biases),
        )


class Scaling(NamedTuple):
    """For each sample, `value = centre + unit * plane(inputs) + width * standardised`.

    A target that follows its inputs closely, as a measured energy does the true one, is too narrow
    for a network to trace. So a plane is taken out first, where that leaves far less.
    """

    centres: Floats
    widths: Floats
    unit: float = 1.0
    ramps: Ramps | None = None  # straight ones, if there are planes
    planes: Floats = np.zeros((0, 0))  # [sample, ramp]

    @classmethod
    def of(cls, pilot: Batch) -> Self:
        samples = [pilot.take(pilot.sample == index) for index in np.unique(pilot.sample)]
        centres, widths = np.array([centre_and_width(s.values, s.weights) for s in samples]).T
        flat = cls(centres, _alike(widths))
        ramps, unit = Ramps.of(pilot, _STRAIGHT_REACH, local=0), float(widths.max())
        if min(len(s.values) for s in samples) < 10 * (len(ramps.feature) + 1):
            return flat
        planes, offsets, rests = zip(
            *(
                _plane(ramps.encode(s.features), (s.values - centre) / unit, np.abs(s.weights))
                for s, centre in zip(samples, centres, strict=True)
            ),
            strict=True,
        )
        narrowed = unit * np.maximum(rests, 1e-6)  # float32 cannot place a plane more finely
        if (narrowed > widths / 3).any():
            return flat
        return cls(
            centres + unit * np.array(offsets), _alike(narrowed), unit, ramps, np.array(planes)
        )

    def standardised(self, batch: Batch) -> Floats:
        rest = batch.values - self.centres[batch.sample]
        if self.ramps is not None:
            rest -= self.unit * (self.ramps.encode(batch.features) * self.planes[batch.sample]).sum(
                1
            )
        return np.asarray(rest / self.widths[batch.sample])

    def networks(self) -> list[Network]:
        """Each sample's plane, if any, as `rectified(t + 1/2) - rectified(1/2 - t)`, which is t."""
        if self.ramps is None:
            return []
        both_signs = np.concatenate([self.planes, -self.planes])
        trunk = self.ramps.trunk([both_signs], [np.zeros(len(both_signs))])
        shift = np.full(trunk.width, 0.5, np.float32)
        picks = np.eye(len(self.planes), dtype=np.float32)
        return [Network(trunk, shift, np.concatenate([pick, -pick])) for pick in picks]


def _knots(column: Floats, sizes: Floats, count: int) -> Floats:
    """Distinct quantiles, of which no value that repeats, such as a sentinel, takes many."""
    values, place = np.unique(column, return_inverse=True)
    repeats = np.bincount(place, sizes / sizes.mean())
    weights = np.minimum(repeats, max((len(column) - repeats.max()) / count, 1))
    return np.unique(weighted_quantiles(values, weights, np.linspace(0.002, 0.998, count)))


def _alike(widths: Floats) -> Floats:
    """One width for samples of similar widths, so that one network describes them all."""
    return np.full_like(widths, widths.mean()) if widths.max() < 2 * widths.min() else widths


def _plane(inputs: Floats, values: Floats, sizes: Floats) -> tuple[Floats, float, float]:
    """The slopes and offset of trimmed least squares, and the width of what is left."""
    design = np.column_stack([inputs, np.ones(len(values))])
    bulk = kept = (np.abs(inputs) < 10).all(axis=1) & (np.abs(values) < 10)
    for _ in range(3):
        rows = design[kept]  # einsum, since the bits of a BLAS product depend on its threads
        scaled = rows * sizes[kept, None]
        gram, moments = np.einsum("ni,nj", scaled, rows), np.einsum("ni,n", scaled, values[kept])
        solution = np.linalg.lstsq(gram, moments, rcond=1e-10)[0]
        rest = np.abs(values - np.einsum("ni,i", design, solution))
        width = float(weighted_quantiles(rest, sizes, 0.68))
        kept = bulk & (rest <= 4 * width)
    return solution[:-1], float(solution[-1]), width
