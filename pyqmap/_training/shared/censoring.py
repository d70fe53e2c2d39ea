"""Let a fit see through a point mass on an end of the support.

Such a mass is no atom if it is small, or if atoms are turned off. Mapping clips quantiles to the
support, and the quantiles of a clipped variable are its clipped quantiles. So such rows may be put
anywhere beyond the end.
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
            opened = [_with_tail(sample, end, rng, seed) for sample in opened]
    return opened


def _needs_opening(sample: Sample, end: int, outermost: float) -> bool:
    """Opening an end rules out a logarithm there, so a small mass is left where it is harmless.

    It is not harmless at the `outermost` end, where a logarithm would make far outliers of it,
    unless the other values crowd towards that end too, as those of a score in float32 do.
    """
    on_end = sample.values == sample.support[end]
    if on_end.sum() < constants.MASS_ROWS:
        return False
    share = float(np.average(on_end, weights=sample.weights))
    if share >= constants.CENSORED_SHARE or sample.support[end] != outermost:
        return share >= constants.CENSORED_SHARE
    levels = np.array([max(share, constants.ATOM_SHARE), 0.25])
    near, far = np.quantile(np.abs(sample.values[~on_end] - outermost), levels) / levels
    return bool(near * constants.CROWDING > far)


def _with_tail(sample: Sample, end: int, rng: np.random.Generator, seed: int) -> Sample:
    """An exponential tail that starts at about the density just inside the end."""
    on_end, sizes = sample.values == sample.support[end], np.abs(sample.weights)
    distances = np.abs(sample.values[~on_end] - sample.support[end])
    # The tail is as long as the stretch that holds as much weight inside, up to the median.
    share = min(sizes[on_end].sum() / sizes[~on_end].sum(), 0.5)
    length = float(weighted_quantiles(distances, sizes[~on_end], share))
    return _opened(sample, end, length, rng).then(
        lambda rows, place: _opened(rows, end, length, np.random.default_rng([seed, 2, *place]))
    )


def _opened(sample: Sample, end: int, length: float, rng: np.random.Generator) -> Sample:
    values = sample.values.copy()
    on_end = values == sample.support[end]
    values[on_end] += (2 * end - 1) * rng.exponential(length, on_end.sum())
    low, high = sample.support
    return replace(sample, values=values, support=(low, math.inf) if end else (-math.inf, high))
