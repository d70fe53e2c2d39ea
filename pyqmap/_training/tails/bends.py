"""How a distribution function curves between its outermost two levels: see docs/tails.md."""

from collections.abc import Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats, Marks, Sample
from pyqmap._weighted import effective_rows, weighted_quantiles


def fit_bends(samples: Sequence[Sample], marks: Sequence[Marks]) -> list[tuple[float, float]]:
    """Each sample's low and high bend. The samples share them as far as they agree."""
    ends = []
    for start in 0, len(Marks._fields) - 2:
        pairs = zip(samples, marks, strict=True)
        logs, precisions = np.transpose([_measured(s, *m[start : start + 2]) for s, m in pairs])
        common = logs @ precisions / (precisions.sum() + 1)  # the 1 is a prior on the logarithm
        chi2 = np.ptp(logs) ** 2 * precisions.prod() / (precisions.sum() or 1)
        kept = 1 - constants.BEND_CHI2 / max(chi2, constants.BEND_CHI2)
        ends.append(np.exp(common + kept * (logs - common)).tolist())
    return list(zip(*ends, strict=True))


def _measured(sample: Sample, lower: Floats, upper: Floats) -> tuple[float, float]:
    """The logarithm of the bend that halves the rows between two quantiles, and its precision."""
    lower, upper = np.clip(lower, *sample.support), np.clip(upper, *sample.support)
    inside = (lower < sample.values) & (sample.values < upper)
    if (rows := effective_rows(sample.weights[inside])) < constants.KNOT_ROWS:
        return 0.0, 0.0
    values = sample.values[inside]
    odds = (values - lower[inside]) / (upper[inside] - values)
    median = weighted_quantiles(odds, sample.weights[inside], 0.5)
    return float(np.log(median.clip(1 / constants.MAX_BEND, constants.MAX_BEND))), rows / 4
