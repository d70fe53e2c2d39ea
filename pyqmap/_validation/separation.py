"""How well trees can tell simulation from data."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyqmap._validation.reweight import raked
from pyqmap._validation.samples import Sample, Samples
from pyqmap._validation.scorer import TRAINING_ROWS, folds, log_density_ratio
from pyqmap._validation.statistics import auc
from pyqmap._weighted import Weighted, effective_rows

_MIN_EVENTS = 4  # effective, in each half of each sample


class Separation(NamedTuple):
    """AUCs."""

    before: float
    after: float
    error: float  # if the samples have one distribution


_UNKNOWN = Separation(0.5, 0.5, 0.5)


def separation(samples: Samples, controls: Sequence[str], inputs: Sequence[str]) -> Separation:
    """Classifiers learn on one half of the rows and are scored on the other.

    Small samples take a second turn, with the halves swapped.
    """
    halves = [Samples(*(s.select(folds(len(s), 2) == half) for s in samples)) for half in (0, 1)]
    if min(effective_rows(sample.weights) for half in halves for sample in half) < _MIN_EVENTS:
        return _UNKNOWN
    large = min(map(len, halves[0])) >= TRAINING_ROWS / 2
    found = []
    for learning, scored in [halves] if large else [halves, halves[::-1]]:
        scored = _balanced(scored, learning, controls)
        sizes = [effective_rows(sample.weights) for sample in (scored.after, scored.data)]
        if min(sizes) < _MIN_EVENTS:
            return _UNKNOWN
        before = _auc((learning.before, learning.data), (scored.before, scored.data), inputs)
        after = _auc((learning.after, learning.data), (scored.after, scored.data), inputs)
        found.append([before, after, math.sqrt(sum(1 / size for size in sizes) / 12)])
    # Two turns are correlated, so they keep the error of one.
    return Separation(*np.mean(found, axis=0).clip(0, 1).tolist())


def _balanced(scored: Samples, learning: Samples, controls: Sequence[str]) -> Samples:
    """Take from a half what its controls would give away, which is not the map's fault.

    That is what the reweighting missed, which the other half reveals, and the half's own noise:
    the halves were balanced together, so an excess in one is a deficit in the other.
    """
    if not controls:
        return scored
    missed = log_density_ratio(learning.before, learning.data, controls)
    sim, data = scored.before, scored.data
    variables = [
        *([sim.columns[c], data.columns[c]] for c in controls),
        [missed(sim), missed(data)],
    ]
    return scored.weighted_as(*raked(sim, data, variables))


def _auc(learning: Sequence[Sample], scored: Sequence[Sample], names: Sequence[str]) -> float:
    score = log_density_ratio(learning[0], learning[1], names)
    return auc(*(Weighted(score(sample), sample.weights) for sample in scored))
