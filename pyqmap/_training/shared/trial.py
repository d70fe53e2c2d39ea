"""Choose a target's transform, by a quick fit of main effects under each."""

from collections.abc import Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats, Sample
from pyqmap._training.shared.base import residual_quantiles
from pyqmap._training.shared.location_scale import LocationScale
from pyqmap._training.shared.pool import Chunk, Progress
from pyqmap._training.shared.regression import Scope
from pyqmap._training.shared.search import find_effects
from pyqmap._training.shared.transforms import Transform, transforms

_LEVELS = np.linspace(0.005, 0.995, 100)
_FINEST = 1e-3  # in widths: a point mass counts as this wide, and so has a finite density
_PROBED_ROWS = 500  # of a chunk, whose quantiles are compared with the bounds


def best_transform(samples: Sequence[Sample], progress: Progress) -> Transform:
    candidates = transforms(samples)
    if len(candidates) == 1:
        return candidates[0]
    firsts = [sample.select(slice(constants.TRIAL_ROWS)) for sample in samples]
    firsts = [f if f.weights.sum() > 0 else s for f, s in zip(firsts, samples, strict=True)]
    costs = np.array([_cost(firsts, transform, progress) for transform in candidates])
    costs[0] -= constants.TRANSFORM_GAIN
    return candidates[int(np.argmin(costs))]


def _cost(samples: Sequence[Sample], transform: Transform, progress: Progress) -> float:
    """The mean of `-log density` of the values, plus a price on the share beyond their bounds."""
    model = LocationScale.of(samples, transform, constants.TRIAL_BINS, progress)
    find_effects(model, Scope.MAIN_EFFECTS)
    residuals = residual_quantiles(model, _LEVELS)

    def sums(chunk: Chunk) -> list[Floats]:
        locations, log_widths = model.location.function(chunk), model.log_width.function(chunk)
        some = slice(_PROBED_ROWS)
        spreads = np.outer(residuals[chunk.side], np.exp(log_widths[some]))
        quantiles = transform.undo(locations[some] + spreads)
        beyond = np.mean(quantiles != np.clip(quantiles, *samples[chunk.side].support), axis=0)
        price = constants.BOUND_PRICE * np.average(beyond, weights=np.abs(chunk.weights[some]))
        return [chunk.weights @ (log_widths + transform.log_slopes(chunk.values) + price)]

    entropies = np.log(np.diff(residuals, axis=1) + _FINEST).mean(axis=1)  # but for a constant
    sizes = model.pool.sizes
    return float((model.pool.total(sums)[0] + sizes * entropies).sum() / sizes.sum())
