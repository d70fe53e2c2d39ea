"""The share of events on an atom: a logistic regression on one additive function."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from pyqmap._model import Part
from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates, binned_inputs
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import CONSTANT
from pyqmap._training.additive.export import combination, export
from pyqmap._training.additive.function import AdditiveFunction, loadings_for
from pyqmap._training.additive.gradient import GradientSums, RowScores
from pyqmap._training.additive.pool import AllRows, Chunk, Pool
from pyqmap._training.additive.regression import Regression, Scope
from pyqmap._training.additive.search import (
    Objective,
    find_effects,
    find_trees,
    move_edges,
    settle_values,
)
from pyqmap._training.additive.shrinkage import shrunk
from pyqmap._training.boosters.calls import Params
from pyqmap._training.flexible.boosting import TreeGrower
from pyqmap._training.learner import ShareFit, Sources
from pyqmap._training.replicas.chance import Chance
from pyqmap._training.replicas.folding import folded, thresholds_of
from pyqmap._training.replicas.functions import FunctionErrors, WholeFit
from pyqmap._training.rows.batches import held_out, training_rows
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.run import Run
from pyqmap._training.values.step import Terms


def fit_shares(sources: Sources, user: Params, run: Run) -> ShareFit:
    model = _with_effects(sources, user.get("max_bin", constants.MAX_BINS), run)
    held = Pool(held_out(sources), model.pool.chunker, run)
    find_trees(model, TreeGrower(model.pool, held, model.candidates, user))
    return _finished(model, sources)


def shares_by_value(sources: Sources, run: Run) -> ShareFit | None:
    """For the other learners, the additive fit where a control's values need terms of their own."""
    if not sources[0].pilot.many:
        return None
    model = _with_effects(sources, constants.MAX_BINS, run)
    if model.logit.function.by_value or any(own.is_category for own in model.logit.many):
        return _finished(model, sources)
    return None


def _with_effects(sources: Sources, max_bins: int, run: Run) -> "_Logistic":
    model = _Logistic(sources, max_bins, run)
    find_effects(model, Scope.MAIN_EFFECTS)
    find_effects(model, Scope.ALL_PAIRS)
    settle_values(model, AllRows(sources, model.pool))
    return model


def _finished(model: "_Logistic", sources: Sources) -> ShareFit:
    all_rows = AllRows(sources, model.pool)
    _refine(model, all_rows)
    measured = model.logit.function.constants
    is_constant = not model.logit.function.difference_varies
    if len(sources) == 2 and is_constant:
        model.shrink_difference(all_rows.sizes / model.logit.copies)
    shrunk_by = measured - model.logit.function.constants
    parts: list[Part] = []
    logits = [(1.0, export(model.logit.function, model.curvature(), parts))]
    sums = [combination(side, 0, logits, "logistic") for side in range(len(sources))]
    errors = cache(lambda: _function_errors(model, all_rows, parts))  # only replicas need its pass

    def draw(rng: np.random.Generator) -> ShareFit:
        own_parts, chance = list(parts), Chance(rng)
        drawn = errors().drawn(chance, np.eye(len(sums)), centred=False)
        biases = (chance.sign * shrunk_by).tolist()
        biased = [replace(s, bias=s.bias + bias) for s, bias in zip(sums, biases, strict=True)]
        return ShareFit(
            own_parts, [folded(*own, own_parts) for own in zip(biased, drawn, strict=True)]
        )

    return ShareFit(parts, sums, draw)


def _function_errors(
    model: "_Logistic", all_rows: AllRows, parts: Sequence[Part]
) -> FunctionErrors:
    sums, curvature = model.logit.sums(Scope.MAIN_EFFECTS), model.curvature()
    _, *totals = all_rows.total(partial(_sums, sums, model.logit.function))
    gradient = sums.gradient(totals, curvature)
    read = model.logit.function.inputs_of(0) | model.logit.function.inputs_of(1)
    fit = WholeFit(all_rows.sizes, thresholds_of(parts))
    return FunctionErrors(model.logit, gradient, curvature, read, fit)


class _Logistic:
    """The chance that a value is 1 is `p = 1 / (1 + exp(-logit(x)))`."""

    def __init__(self, sources: Sources, max_bins: int, run: Run) -> None:
        pilots = [source.pilot for source in sources]
        inputs, training = binned_inputs(pilots, max_bins), training_rows(sources)
        self.pool = Pool.of(training, [binned.thresholds for binned in inputs], run)
        self.candidates = Candidates(
            inputs, int(self.pool.sizes.sum()) // constants.ROWS_PER_SPLINE
        )
        means = np.array([np.average(pilot.values, weights=pilot.weights) for pilot in pilots])
        self._variances = means * (1 - means)
        loadings = loadings_for(self.pool.sizes * self._variances)
        self.logit = Regression(
            self.candidates, loadings, np.log(means / (1 - means)), role="share"
        )
        self.regressions: Sequence[Regression] = [self.logit]

    def objectives(self) -> Iterator[Objective]:
        def scores(chunk: Chunk) -> Floats:
            return _errors(self.logit.function, chunk)

        yield Objective(
            self.logit,
            scores,
            loss=lambda chunk: self.loss(chunk),
            curvature=self.curvature(),
            widest=Scope.ALL_PAIRS,
            terms=lambda: partial(_terms, self.logit.function, self._variances),
        )

    def curvature(self) -> Curvature:
        return Curvature(self.pool, partial(_curvatures, self.logit.function, self._variances))

    def shrink_difference(self, sizes: Floats) -> None:
        """Take the noise out of a constant difference, for so many independent rows a side."""
        variances = 1 / (sizes * self._variances)
        gap = np.diff(self.logit.function.constants)
        noise = gap - shrunk(gap, np.array([[variances.sum()]]), np.ones((1, 1, 1)))
        self.logit.shift(CONSTANT, np.outer(variances * [1, -1] / variances.sum(), noise))

    @property
    def loss(self) -> RowScores:
        return partial(_losses, self.logit.function)


def _refine(model: _Logistic, all_rows: AllRows) -> None:
    """Steps on all rows. Where `p` is near 0 or 1 a step can do harm, and is then taken back."""
    move_edges(model, all_rows)
    settled = max(constants.REFINED * all_rows.sizes.sum(), constants.SETTLED_CHI2)
    least, moved = np.inf, np.inf
    for step in range(constants.MAX_STEPS + 1):
        sums = model.logit.sums(Scope.ALL_PAIRS)
        losses, *totals = all_rows.total(partial(_sums, sums, model.logit.function))
        if 2 * (losses.sum() - least) > constants.SETTLED_CHI2:
            model.logit.shorten_step(0)
            return
        if moved < settled or step == constants.MAX_STEPS:
            return
        least, curvature = losses.sum(), model.curvature()
        gradient = sums.gradient(totals, curvature)
        moved = model.logit.step(gradient, curvature, unseen=all_rows.unseen)


def _sums(sums: GradientSums, logit: AdditiveFunction, chunk: Chunk) -> list[Floats]:
    return [chunk.weights @ _losses(logit, chunk), *sums.of(chunk, _errors(logit, chunk))]


def _curvatures(logit: AdditiveFunction, variances: Floats, chunk: Chunk) -> Floats:
    """`p (1 - p)`, raised where it would let a step run away as `p` nears 0 or 1."""
    errors = np.abs(_errors(logit, chunk))
    bounded = errors * np.maximum(1 - errors, 1 / constants.MAX_LOGIT_STEP)
    return np.asarray(bounded + constants.MIN_CURVATURE * variances[chunk.side])


def _terms(logit: AdditiveFunction, variances: Floats, chunk: Chunk) -> Terms:
    return [(_errors(logit, chunk), _curvatures(logit, variances, chunk))]


def _losses(logit: AdditiveFunction, chunk: Chunk) -> Floats:
    return np.asarray(np.logaddexp(0, (1 - 2 * chunk.values) * logit(chunk)))


def _errors(logit: AdditiveFunction, chunk: Chunk) -> Floats:
    return np.asarray(chunk.values - (1 + np.tanh(logit(chunk) / 2)) / 2)
