"""Let a fit see through a point mass on an end of the support.

Only one value can be the atom, but a score may saturate at both ends, and an isolation with a
sentinel still sits at zero. Mapping clips quantiles to the support, and the quantiles of a clipped
variable are its clipped quantiles. So such rows may be put anywhere beyond the end.
As a tail they are easy to fit, and the levels among them come out exactly on the end.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Sample
from pyqmap._weighted import weighted_quantiles


def uncensored(samples: Sequence[Sample], seed: int) -> list[Sample]:
    """The samples with each crowded end of their support opened into a tail."""
    rng, opened = np.random.default_rng([seed, 2]), list(samples)
    for end in range(2):
        outermost = (min, max)[end](sample.support[end] for sample in samples)
        if any(_needs_opening(sample, end, outermost) for sample in samples):
            opened = [_opened(sample, end, rng) for sample in opened]
    return opened


def _needs_opening(sample: Sample, end: int, outermost: float) -> bool:
    """Opening an end rules out a logarithm there, so a small mass is left where it is harmless.

    It is not harmless at the `outermost` end, where a logarithm would make far outliers of it.
    """
    on_end = sample.values == sample.support[end]
    is_large = np.average(on_end, weights=sample.weights) >= constants.CENSORED_SHARE
    is_mass = on_end.sum() >= constants.MASS_ROWS
    return bool(is_mass and (is_large or sample.support[end] == outermost))


def _opened(sample: Sample, end: int, rng: np.random.Generator) -> Sample:
    """An exponential tail that starts at about the density just inside the end."""
    outward, values = 2 * end - 1, sample.values.copy()
    on_end = values == sample.support[end]
    if on_end.any():
        distances = np.abs(values[~on_end] - sample.support[end])
        sizes = np.abs(sample.weights)
        # The tail is as long as the stretch that holds as much weight inside, up to the median.
        share = min(sizes[on_end].sum() / sizes[~on_end].sum(), 0.5)
        length = weighted_quantiles(distances, sizes[~on_end], share)
        values[on_end] += outward * rng.exponential(length, on_end.sum())
    low, high = sample.support
    return replace(sample, values=values, support=(low, math.inf) if end else (-math.inf, high))
