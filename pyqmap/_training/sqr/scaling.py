"""Bring the target to a size of order 1, in float64, before a network sees it."""

from typing import NamedTuple, Self

import numpy as np

from pyqmap._model import Network
from pyqmap._training.flexible.ramps import Ramps
from pyqmap._training.rows.batches import Batch
from pyqmap._training.rows.sample import Floats
from pyqmap._weighted import centre_and_width, weighted_quantiles

_STRAIGHT_REACH = 1e4  # in widths: this ramp is straight to float32's precision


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
        if not 0 < len(ramps.feature) <= min(len(s.values) for s in samples) / 10 - 1:
            return flat
        fitted = []
        for sample, centre in zip(samples, centres, strict=True):
            inputs = ramps.encode(sample.features).astype(float)
            fitted.append(_plane(inputs, (sample.values - centre) / unit, np.abs(sample.weights)))
        planes, offsets, rests = zip(*fitted, strict=True)
        narrowed = unit * np.maximum(rests, 1e-6)  # float32 cannot place a plane more finely
        if (narrowed > widths / 3).any():
            return flat
        return cls(
            centres + unit * np.array(offsets), _alike(narrowed), unit, ramps, np.array(planes)
        )

    def standardised(self, batch: Batch) -> Floats:
        rest = batch.values - self.centres[batch.sample]
        if self.ramps is not None:
            terms = self.ramps.encode(batch.features) * self.planes[batch.sample]
            rest -= self.unit * terms.sum(axis=1)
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
