"""Choose a target's transform by a quick fit under each. The whole fit starts from the best."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats, Sample
from pyqmap._training.shared.base import residual_quantiles
from pyqmap._training.shared.candidates import Candidates, binned_inputs
from pyqmap._training.shared.location_scale import LocationScale
from pyqmap._training.shared.pool import Chunk, Progress
from pyqmap._training.shared.regression import Scope
from pyqmap._training.shared.search import find_effects, find_large_interactions, refit
from pyqmap._training.shared.transforms import Transform, transforms
from pyqmap._weighted import effective_rows

_LEVELS = np.linspace(0.005, 0.995, 100)
_FINEST = 1e-3  # in widths: a point mass counts as this wide, and so has a finite density
_PROBED_ROWS = 500  # of a chunk, whose quantiles are compared with the bounds


def best_start(
    samples: Sequence[Sample], max_bins: int, progress: Progress
) -> tuple[Transform, LocationScale]:
    """The best transform, and a model of all rows that has its trial's effects and edges."""
    inputs, firsts = binned_inputs(samples, max_bins), list(map(_first_rows, samples))
    candidates = Candidates(inputs, sum(effective_rows(sample.weights) for sample in samples))
    trials = {
        transform: LocationScale.of(firsts, transform, candidates.anew(), progress)
        for transform in transforms(samples)
    }
    transform = _best(firsts, trials)
    find_large_interactions(trials[transform])
    model = LocationScale.of(samples, transform, trials[transform].candidates, progress)
    for fitted, tried in zip(model.regressions, trials[transform].regressions, strict=True):
        fitted.start_from(tried)
    refit(model)
    return transform, model


def _first_rows(sample: Sample) -> Sample:
    per_effective_row = len(sample.values) / max(effective_rows(sample.weights), 1)
    first = sample.select(slice(round(constants.TRIAL_ROWS * per_effective_row)))
    return first if first.weights.sum() > 0 else sample


def _best(firsts: Sequence[Sample], models: Mapping[Transform, LocationScale]) -> Transform:
    for model in models.values():
        find_effects(model, Scope.MAIN_EFFECTS, constants.MAIN_STEPS)
    if len(models) == 1:
        return next(iter(models))
    costs = {t: _cost(firsts, t, model) for t, model in models.items()}
    close = [t for t in costs if costs[t] < min(costs.values()) + constants.TRIAL_CLOSE]
    # A link may be losing only because it leaves an interaction, which the whole fit would find.
    if len(close) > 1 and min(costs, key=costs.__getitem__).link == "identity":
        for transform in close:
            _add_strong_interactions(models[transform])
        costs = {t: _cost(firsts, t, models[t]) + _noise_fitted(models[t]) for t in close}
    return min(costs, key=costs.__getitem__)


def _add_strong_interactions(model: LocationScale) -> None:
    evidence = model.location.evidence
    ranked = sorted(evidence, key=evidence.__getitem__, reverse=True)
    features = list(dict.fromkeys(effect.factors[0].feature for effect in ranked))
    model.candidates.interacting = set(features[: constants.TRIAL_INPUTS])
    find_effects(model, Scope.ALL_PAIRS, constants.TRIAL_STEPS)
    model.candidates.interacting = set(range(len(model.candidates.inputs)))


def _noise_fitted(model: LocationScale) -> float:
    """Each free coefficient gains about half a unit of log likelihood from noise alone."""
    free = sum(prior.shape[1] for fitted in model.regressions for prior in fitted.priors.values())
    return float(free / 2 / model.pool.sizes.sum())


def _cost(samples: Sequence[Sample], transform: Transform, model: LocationScale) -> float:
    """The mean of `-log density` of the values, plus prices on a link and on crossing a bound."""
    residuals = residual_quantiles(model, _LEVELS)

    def sums(chunk: Chunk) -> list[Floats]:
        locations, log_widths = model.location.function(chunk), model.log_width.function(chunk)
        some = slice(_PROBED_ROWS)
        spreads = np.outer(residuals[chunk.side], np.exp(log_widths[some]))
        quantiles = transform.undo(locations[some] + spreads)
        beyond = np.mean(quantiles != np.clip(quantiles, *samples[chunk.side].support), axis=0)
        price = constants.BOUND_PRICE * np.average(beyond, weights=np.abs(chunk.weights[some]))
        return [chunk.weights @ (log_widths + transform.log_slopes(chunk.values) + price)]

    entropies = np.log(np.diff(residuals, axis=1) + _FINEST).mean(axis=1)  # but for a constant
    sizes = model.pool.sizes
    cost = float((model.pool.total(sums)[0] + sizes * entropies).sum() / sizes.sum())
    return cost + constants.TRANSFORM_GAIN * (transform.link != "identity")
