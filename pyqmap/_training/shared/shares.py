"""The share of events on an atom: a logistic regression, by Newton steps on one surface."""

from collections.abc import Sequence

import numpy as np

from pyqmap._model import Forest
from pyqmap._training.boosters import Params, max_bins
from pyqmap._training.learner import Run, Sample, Shares
from pyqmap._training.shared.boosting import Booster
from pyqmap._training.shared.export import combination, export
from pyqmap._training.shared.pool import Pool
from pyqmap._training.shared.regression import Regression
from pyqmap._training.shared.surface import Surface

_MAX_STEPS = 14
_MAX_STEP = 3.0  # in log odds
_CURVES_ALONE = 2  # steps
_SETTLED = 2e-5  # the gain in log likelihood for each row


def fit_shares(samples: Sequence[Sample], user: Params, run: Run) -> Shares:
    pool = Pool(samples, max_bins(user), lambda: run.report(0))
    booster = Booster(pool, user, run.seed)
    flags = np.concatenate([sample.values for sample in samples])
    means = np.array([np.average(sample.values, weights=sample.weights) for sample in samples])
    logits = Surface(pool, np.log(means / (1 - means)))
    floor = 0.02 * pool.by_row(means * (1 - means))
    for step in range(_MAX_STEPS):
        shares = (1 + np.tanh(logits.values / 2)) / 2
        # No row may ask for a long step, or come to weigh nothing, however sure the fit is of it.
        curvature = np.maximum(shares * (1 - shares), np.abs(flags - shares) / _MAX_STEP) + floor
        regression, before = Regression(pool, curvature), logits.values.copy()
        full = step >= _CURVES_ALONE
        regression.step(logits, (flags - shares) / curvature, full, booster if full else None)
        moved = np.einsum("i,i", regression.weights, (logits.values - before) ** 2) / pool.total
        if full and moved < _SETTLED:
            break
    parts: list[Forest] = []
    exported = [(1.0, export(logits, 4 * regression.weights, parts))]
    return Shares(parts, [combination(s, 0.0, exported, "logistic") for s in range(len(samples))])
