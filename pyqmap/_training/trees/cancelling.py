"""Give less weight to the inputs at which positive and negative weights cancel.

Where only a subtracted background lies, the rows hold much noise and no signal. A fit can lower
its loss there without limit, by describing the rows of negative weight badly. So each weight is
multiplied by the local `Σw / Σw²`, which makes the noise the same for each unit of net weight.
That factor depends on the inputs alone, and so leaves the distribution at given inputs as it is.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Sources
from pyqmap._training.rows.sample import Floats, StageRows


class _Factors(NamedTuple):
    """For one input: the limits between its intervals, and a factor from 0 to 1 in each."""

    limits: Floats
    factors: Floats


def without_cancelling(sources: Sources) -> Sources | None:
    """The sources with those factors on their weights, or `None` if no weights cancel."""
    found = []
    for source in sources:
        pilot = source.pilot
        if (pilot.weights < 0).any():
            by_input = [_factors(column, pilot.weights) for column in pilot.features.T]
            step = partial(_reweighted, by_input)
            if 0 < step(pilot).weights.sum() != pilot.weights.sum():
                source = source.then(step)
        found.append(source)
    is_changed = any(new is not old for new, old in zip(found, sources, strict=True))
    return found if is_changed else None


def _factors(column: Floats, weights: Floats) -> _Factors:
    count = max(min(len(column) // constants.CANCELLING_ROWS, constants.CANCELLING_BINS), 1)
    limits = np.unique(np.quantile(column, np.arange(1, count) / count, method="lower"))
    bins = np.searchsorted(limits, column)
    net, squares = (np.bincount(bins, own, len(limits) + 1) for own in (weights, weights**2))
    total = np.bincount(bins, np.abs(weights), len(limits) + 1)
    is_cancelled = net < constants.CANCELLED_SHARE * total * weights.sum() / total.sum()
    # Only net weight beyond its own noise counts, so an interval of pure background gets none.
    proven = (net - constants.CLEAR_SIGMAS * np.sqrt(squares)).clip(0)
    usual = weights.sum() / (weights @ weights)
    factors = np.ones(len(net))
    factors[is_cancelled] = proven[is_cancelled] / squares[is_cancelled] / usual
    return _Factors(limits, factors.clip(0, 1))


def _reweighted(by_input: Sequence[_Factors], rows: StageRows) -> StageRows:
    least = np.ones(len(rows))
    for own, column in zip(by_input, rows.features.T, strict=True):
        least = np.minimum(least, own.factors[np.searchsorted(own.limits, column)])
    return replace(rows, weights=rows.weights * least).select(least > 0)
