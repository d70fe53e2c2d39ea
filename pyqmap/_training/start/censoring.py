"""Let a fit see through point masses that are no atoms, because they are small or atoms are off.

Mapping clips quantiles to the support, and the quantiles of a clipped variable are its clipped
quantiles. So rows on an end of the support may be put anywhere beyond it. As a tail they are easy
to fit, and the levels among them come out exactly on the end.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Sources
from pyqmap._training.rows.sample import Floats, StageRows, draws
from pyqmap._training.rows.source import RowSource
from pyqmap._weighted import centre_and_width, weighted_quantiles


def uncensored(sources: Sources) -> Sources:
    """The samples with each crowded end of their support opened into a tail."""
    for end in range(2):
        limits = [source.pilot.support[end] for source in sources]
        outermost = max(limits) if end else min(limits)
        if any(_needs_opening(source.pilot, end, outermost) for source in sources):
            sources = [_with_tail(source, end) for source in sources]
    return sources


def blurred(sources: Sources) -> Sources:
    """The samples with each point mass slightly spread, lest a width shrink to nothing there."""
    firsts = [source.pilot.select(slice(constants.TRIAL_ROWS)) for source in sources]
    masses = list(map(_masses, firsts))
    if not any(map(len, masses)):
        return sources
    blur = constants.BLUR * min(centre_and_width(own.values, own.weights)[1] for own in firsts)
    return [s.then(partial(_blurred, own, blur)) for s, own in zip(sources, masses, strict=True)]


def _masses(sample: StageRows) -> Floats:
    values, place, counts = np.unique(sample.values, return_inverse=True, return_counts=True)
    shares = np.bincount(place, np.abs(sample.weights)) / np.abs(sample.weights).sum()
    return np.asarray(values[(shares > constants.POINT_MASS) & (counts >= constants.MASS_ROWS)])


def _blurred(masses: Floats, blur: float, rows: StageRows) -> StageRows:
    moves = blur * math.sqrt(12) * (draws(rows.ids, 5) - 0.5)
    return replace(rows, values=rows.values + moves * np.isin(rows.values, masses))


def _needs_opening(sample: StageRows, end: int, outermost: float) -> bool:
    """Whether the rows on this end of the support should be spread into a tail beyond it.

    A large share always is. Opening an end rules out a logarithm there, so a small share is opened
    only where a logarithm would make far outliers of it. That is so if no sample's support goes
    beyond this one's, which is then the `outermost`, and the other values do not crowd towards
    that end, as those of a score in float32 do.
    """
    on_end = sample.values == sample.support[end]
    if on_end.sum() < constants.MASS_ROWS:
        return False
    share = float(np.average(on_end, weights=sample.weights))
    if share >= constants.CENSORED_SHARE:
        return True
    if sample.support[end] != outermost:
        return False
    levels = np.array([max(share, constants.ATOM_SHARE), 0.25])
    near, far = np.quantile(np.abs(sample.values[~on_end] - outermost), levels) / levels
    return bool(near * constants.CROWDING > far)


def _with_tail(source: RowSource[StageRows], end: int) -> RowSource[StageRows]:
    """An exponential tail that starts at about the density just inside the end."""
    sample = source.pilot
    on_end, sizes = sample.values == sample.support[end], np.abs(sample.weights)
    distances = np.abs(sample.values[~on_end] - sample.support[end])
    # The tail is as long as the stretch that holds as much weight inside, up to the median.
    share = min(sizes[on_end].sum() / sizes[~on_end].sum(), 0.5)
    length = float(weighted_quantiles(distances, sizes[~on_end], share))
    return source.then(partial(_opened, end, length))


def _opened(end: int, length: float, rows: StageRows) -> StageRows:
    values, (low, high) = rows.values.copy(), rows.support
    on_end = values == rows.support[end]
    values[on_end] -= (2 * end - 1) * length * np.log(draws(rows.ids[on_end], 4))
    return replace(rows, values=values, support=(low, math.inf) if end else (-math.inf, high))
