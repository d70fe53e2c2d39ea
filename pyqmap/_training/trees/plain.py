"""The plain recipe: an independent LightGBM model for each sample and level."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import lightgbm
import numpy as np

from pyqmap._model import Forest, Part, Side, Sum, Term
from pyqmap._training import constants
from pyqmap._training.boosters.calls import (
    Params,
    as_features,
    dataset,
    settings,
)
from pyqmap._training.boosters.columns import TreeColumns
from pyqmap._training.learner import QuantileFit, ShareFit, Sources
from pyqmap._training.rows.bins import Codes, bin_thresholds
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import side_by_side, streamed
from pyqmap._training.start.trial import Trials
from pyqmap._training.trees.shares import shares_by_value
from pyqmap._training.values.standardised import Standardised
from pyqmap._weighted import centre_and_width, weighted_quantiles

_DEFAULTS = {"num_iterations": 100, "learning_rate": 0.1, "metric": "none"}
_FLOAT32_SAFE = 1e30

Pause = Callable[..., None]  # called after each tree; raises once the fit is abandoned


class Bins(NamedTuple):
    columns: TreeColumns
    codes: Codes

    @classmethod
    def of(cls, sample: StageRows, max_bins: int) -> Self:
        first = sample.select(slice(constants.PILOT_ROWS))  # the rows are in random order
        thresholds = [bin_thresholds(c, first.weights, max_bins) for c in first.features.T]
        columns = TreeColumns(thresholds, sample.circles)
        return cls(columns, columns.codes(sample.features))

    @property
    def can_split(self) -> bool:
        return any(map(len, self.columns.thresholds))


def fit_quantiles(sources: Sources, alphas: Floats, user: Params, run: Run) -> QuantileFit:
    """Fit the target's own values, unless it needs a warp or a term for each of many values."""
    trials = Trials(sources, constants.MAX_BINS, run)
    trial, fit = trials.best, partial(_fit_levels, alphas, settings(_DEFAULTS, user, run.seed), run)
    if residuals := Standardised.of(trial.applied_to(trials.sources), trial.model, run):
        parts, sides = residuals.undone(*fit(residuals.sources))
    elif trial.has_warp:
        parts, sides = fit(trial.applied_to(sources))
    else:
        return QuantileFit(*fit(sources))
    return QuantileFit(parts, trial.undone(sides))


def _fit_levels(
    alphas: Floats, params: Params, run: Run, sources: Sources
) -> tuple[list[Part], list[Side]]:
    """A forest for each sample and level."""
    samples = [own.pilot for own in sources]
    parts: list[Part] = []
    sides, done = [], 0

    def pause(*_: object) -> None:
        run.report(done / len(samples) / len(alphas))

    for sample in samples:
        centre, width = centre_and_width(sample.values, sample.weights)
        labels = np.clip((sample.values - centre) / width, -_FLOAT32_SAFE, _FLOAT32_SAFE)
        bins = Bins.of(sample, params["max_bin"])
        fit_level = partial(_fit_level, bins, labels, sample.weights, params, pause)
        levels: list[Sum] = []
        for bias, forest in streamed(fit_level, alphas.tolist()):
            levels.append(Sum(bias, _added(forest, parts)))
            done += 1
        sides.append(Side(tuple(levels), Sum(centre), Sum(width)))
    return parts, sides


def fit_shares(sources: Sources, user: Params, run: Run) -> ShareFit:
    if by_value := shares_by_value(sources, run):
        return by_value
    params = settings(_DEFAULTS, user, run.seed)
    parts: list[Part] = []
    sums = []
    fit_share = partial(_fit_share, params, run.report)
    for bias, forest in side_by_side(fit_share, [own.pilot for own in sources]):
        sums.append(Sum(bias, _added(forest, parts), "logistic"))
    return ShareFit(parts, sums)


def _added(forest: Forest | None, parts: list[Part]) -> tuple[Term, ...]:
    """Append a forest to the parts, if there is one, and return the terms that name it."""
    if not forest:
        return ()
    parts.append(forest)
    return (Term(len(parts) - 1),)


def _fit_share(params: Params, pause: Pause, sample: StageRows) -> tuple[float, Forest | None]:
    """LightGBM's binary objective, with a curvature that stays positive under any weights."""
    mean = float(np.average(sample.values, weights=sample.weights))
    bias = float(np.log(mean / (1 - mean)))
    bins = Bins.of(sample, params["max_bin"])
    if not bins.can_split:
        return bias, None

    def objective(scores: Floats, _: lightgbm.Dataset) -> tuple[Floats, Floats]:
        pause()
        share = (1 + np.tanh((bias + scores) / 2)) / 2
        curvature = np.maximum(share * (1 - share), 0.01)
        return sample.weights * (share - sample.values), np.abs(sample.weights) * curvature

    rows = dataset(bins.codes, sample.values, None, params)
    return bias, bins.columns.forest(_train({**params, "objective": objective}, rows))


def _fit_level(
    bins: Bins, labels: Floats, weights: Floats, params: Params, pause: Pause, alpha: float
) -> tuple[float, Forest | None]:
    """The bias and the forest whose sum is the quantile at `alpha`."""
    if not bins.can_split or (weights < 0).any():
        return _fit_signed_level(bins, labels, weights, params, pause, alpha)
    params = {**params, "objective": "quantile", "alpha": alpha}
    rows = dataset(bins.codes, labels, weights if np.ptp(weights) else None, params)
    booster = _train(params, rows, callbacks=[pause])
    return 0.0, bins.columns.forest(booster)


def _fit_signed_level(
    bins: Bins, labels: Floats, weights: Floats, params: Params, pause: Pause, alpha: float
) -> tuple[float, Forest | None]:
    """LightGBM's quantile boosting, with leaves set here: its own need positive weights."""
    bias = float(weighted_quantiles(labels, weights, alpha))
    scores = np.full(len(labels), bias)
    if not bins.can_split:
        return bias, None
    if params.get("boosting") in ("dart", "rf", "random_forest"):
        raise ValueError(
            f"boosting={params['boosting']!r} rescales its trees, which cannot be done with "
            "negative weights; leave it out"
        )
    params = {**params, "objective": "none"}
    rows = dataset(bins.codes, labels, None, params)
    booster, features = lightgbm.Booster(params, rows), as_features(bins.codes)
    for tree in range(params["num_iterations"]):
        pause()
        if booster.update(fobj=lambda *_: (weights * ((labels < scores) - alpha), np.abs(weights))):
            break
        leaves = np.ravel(booster.predict(features, tree, 1, pred_leaf=True, num_threads=1))
        for leaf in range(leaves.max() + 1):
            inside = np.flatnonzero(leaves == leaf)
            own, step = weights[inside], 0.0
            if own.sum() > 2 * np.sqrt(np.square(own).sum()):  # clearly positive
                residuals = labels[inside] - scores[inside]
                step = params["learning_rate"] * float(weighted_quantiles(residuals, own, alpha))
            booster.set_leaf_output(tree, leaf, step)
            scores[inside] += step
    return bias, bins.columns.forest(booster)


def _train(params: Params, rows: lightgbm.Dataset, **options: Any) -> lightgbm.Booster:
    others = dict(params)  # older versions warn if the number of trees is among the parameters
    return lightgbm.train(others, rows, others.pop("num_iterations"), **options)
