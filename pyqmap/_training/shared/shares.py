"""The share of events on an atom: a logistic regression, by Newton steps on one function."""

from collections.abc import Sequence

import numpy as np

from pyqmap._model import Forest
from pyqmap._training import constants
from pyqmap._training.boosters import Params
from pyqmap._training.learner import Run, Sample, Shares
from pyqmap._training.shared.boosting import TreeGrower
from pyqmap._training.shared.candidates import Candidates, binned_inputs
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.edges import place_edge
from pyqmap._training.shared.export import combination, export
from pyqmap._training.shared.function import loadings_for
from pyqmap._training.shared.pool import Pool
from pyqmap._training.shared.regression import Regression, Search, newton_step
from pyqmap._training.shared.start import describe


def fit_shares(samples: Sequence[Sample], user: Params, run: Run) -> Shares:
    inputs = binned_inputs(samples, user.get("max_bin", constants.MAX_BINS))
    pool = Pool(samples, [b.thresholds for b in inputs], run.threads, lambda: run.report(0))
    candidates = Candidates(inputs, pool.sizes.sum())
    means = np.array([np.average(sample.values, weights=sample.weights) for sample in samples])
    variances = means * (1 - means)
    logits = Regression(candidates, loadings_for(pool.sizes * variances), np.log(means / (1 - means)), everywhere=True)
    grower = TreeGrower(pool, candidates, user, run.seed)
    settled = max(constants.SETTLED * pool.sizes.sum(), constants.SETTLED_CHI2)

    def scores(chunk):
        return chunk.values - (1 + np.tanh(function(chunk) / 2)) / 2

    def precision(chunk):
        errors = np.abs(scores(chunk))
        return np.maximum(errors * (1 - errors), errors / constants.MAX_LOGIT_STEP) + 0.02 * variances[chunk.side]

    def loss(chunk):
        return np.logaddexp(0, (1 - 2 * chunk.values) * logits.function(chunk))

    for search, trees in (Search.MAIN_EFFECTS, False), (Search.INTERACTIONS, False), (Search.INTERACTIONS, True):
        for step in range(constants.MAX_STEPS):
            function = logits.function
            curvature = Curvature(pool, precision)
            if trees:
                if not logits.boost(grower, scores, curvature):
                    break
                function = logits.function
            moved = newton_step(logits, scores, curvature, search)
            if constants.DEBUG: print("share", search, moved, describe(logits))
            if not trees:
                for edge in candidates.edges:
                    place_edge(edge, pool, candidates, loss)
                logits.refresh()
                if moved < settled:
                    break
    parts: list[Forest] = []
    exported = [(1.0, export(logits.function, Curvature(pool, lambda c: 4 * precision(c)), parts))]
    return Shares(parts, [combination(s, 0.0, exported, "logistic") for s in range(len(samples))])
