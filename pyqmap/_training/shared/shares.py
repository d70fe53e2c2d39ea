"""The share of events on an atom: a logistic regression on one additive function."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pyqmap._model import Forest
from pyqmap._training import constants
from pyqmap._training.boosters import Params
from pyqmap._training.learner import Floats, Run, Sample, Shares
from pyqmap._training.shared.boosting import TreeGrower
from pyqmap._training.shared.candidates import Candidates, binned_inputs
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.export import combination, export
from pyqmap._training.shared.function import AdditiveFunction, loadings_for
from pyqmap._training.shared.gradient import GradientSums
from pyqmap._training.shared.pool import Chunk, Pool, Progress
from pyqmap._training.shared.regression import Regression, Scope
from pyqmap._training.shared.search import Objective, find_effects, find_trees, place_edges
from pyqmap._training.shared.whole import WholePool


def fit_shares(samples: Sequence[Sample], user: Params, run: Run) -> Shares:
    model = _Logistic(samples, user.get("max_bin", constants.MAX_BINS), Progress(run))
    find_effects(model, Scope.MAIN_EFFECTS)
    find_effects(model, Scope.ALL_PAIRS)
    find_trees(model, TreeGrower(model.pool, model.candidates, user, run.seed))
    if samples[0].whole:
        thresholds = [binned.thresholds for binned in model.candidates.inputs]
        _refine(model, WholePool(model.pool, samples, thresholds))
    parts: list[Forest] = []
    logits = [(1.0, export(model.logit.function, model.curvature(), parts))]
    return Shares(parts, [combination(side, 0, logits, "logistic") for side in range(len(samples))])


class _Logistic:
    """The chance that a value is 1 is `p = 1 / (1 + exp(-logit(x)))`."""

    def __init__(self, samples: Sequence[Sample], max_bins: int, progress: Progress) -> None:
        inputs = binned_inputs(samples, max_bins)
        self.pool = Pool(samples, [binned.thresholds for binned in inputs], progress)
        self.candidates = Candidates(inputs, self.pool.sizes.sum())
        means = np.array([np.average(sample.values, weights=sample.weights) for sample in samples])
        self._variances = means * (1 - means)
        loadings = loadings_for(self.pool.sizes * self._variances)
        self.logit = Regression(self.candidates, loadings, np.log(means / (1 - means)))
        self.regressions: Sequence[Regression] = [self.logit]

    def objectives(self) -> Iterator[Objective]:
        def scores(chunk: Chunk) -> Floats:
            return _errors(self.logit.function, chunk)

        yield Objective(self.logit, scores, self.loss, self.curvature(), Scope.ALL_PAIRS)

    def curvature(self) -> Curvature:
        """`p (1 - p)`, raised where it would let a step run away as `p` nears 0 or 1."""
        logit = self.logit.function

        def by_row(chunk: Chunk) -> Floats:
            errors = np.abs(_errors(logit, chunk))
            bounded = errors * np.maximum(1 - errors, 1 / constants.MAX_LOGIT_STEP)
            return np.asarray(bounded + constants.MIN_CURVATURE * self._variances[chunk.side])

        return Curvature(self.pool, by_row)

    def loss(self, chunk: Chunk) -> Floats:
        return np.asarray(np.logaddexp(0, (1 - 2 * chunk.values) * self.logit.function(chunk)))


def _refine(model: _Logistic, whole: WholePool) -> None:
    """Newton steps on all rows of large samples."""
    place_edges(model, whole)
    settled = max(constants.WHOLE_REFINED * whole.sizes.sum(), constants.SETTLED_CHI2)
    for _ in range(constants.MAX_STEPS):
        sums, curvature = model.logit.sums(Scope.ALL_PAIRS), model.curvature()
        curvature.stand_for_more_rows()
        totals = whole.total(partial(_score_sums, sums, model.logit.function))
        if model.logit.step(sums.gradient(totals, curvature), curvature) < settled:
            break


def _score_sums(sums: GradientSums, logit: AdditiveFunction, chunk: Chunk) -> list[Floats]:
    return sums.of(chunk, _errors(logit, chunk))


def _errors(logit: AdditiveFunction, chunk: Chunk) -> Floats:
    return np.asarray(chunk.values - (1 + np.tanh(logit(chunk) / 2)) / 2)
