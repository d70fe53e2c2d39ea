"""How a distribution function curves between its outermost two levels: see docs/tails.md."""

from collections.abc import Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.fitted import Marks
from pyqmap._training.rows.sample import StageRows
from pyqmap._training.tails.counts import ValueCounts
from pyqmap._weighted import Weighted, weighted_quantiles


def odds_between_levels(end: int, index: int, sample: StageRows, marks: Marks) -> Weighted:
    """`t / (1 - t)` for the rows at the fraction `t` of the interval. Their median is its bend."""
    lower, upper = (np.clip(q, *sample.support) for q in (marks[-2:] if end else marks[:2]))
    inside = (lower < sample.values) & (sample.values < upper)
    values = sample.values[inside]
    return Weighted((values - lower[inside]) / (upper[inside] - values), sample.weights[inside])


def bend_of_each(odds: Sequence[ValueCounts]) -> list[float]:
    """Each sample's bend, shrunk towards their common one as far as they agree within the noise."""
    logs, precisions = np.transpose(list(map(_measured, odds)))
    common = logs @ precisions / (precisions.sum() + 1)  # the 1 is a prior on the logarithm
    chi2 = np.ptp(logs) ** 2 * precisions.prod() / (precisions.sum() or 1)
    kept = 1 - constants.BEND_CHI2 / max(chi2, constants.BEND_CHI2)
    return list(map(float, np.exp(common + kept * (logs - common))))


def _measured(odds: ValueCounts) -> tuple[float, float]:
    """The logarithm of the bend, and its precision."""
    if (rows := odds.effective_rows) < constants.KNOT_ROWS:
        return 0.0, 0.0
    median = weighted_quantiles(odds.values, odds.weights, 0.5)
    return float(np.log(median.clip(1 / constants.MAX_BEND, constants.MAX_BEND))), rows / 4
