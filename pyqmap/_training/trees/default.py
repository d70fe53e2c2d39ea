"""The default fit of a target's quantiles. The steps are numbered as in docs/default-fit.md."""

import numpy as np

from pyqmap._model import ALPHAS
from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates
from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.pool import AllRows, Pool
from pyqmap._training.additive.regression import Scope
from pyqmap._training.additive.search import (
    adapt_to_rows,
    find_effects,
    find_trees,
    is_spent,
    settle_values,
)
from pyqmap._training.boosters.calls import Params
from pyqmap._training.flexible.boosting import TreeGrower
from pyqmap._training.flexible.training import fit_network
from pyqmap._training.learner import QuantileFit, Sources
from pyqmap._training.rows.batches import held_out, training_rows
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.run import Run
from pyqmap._training.start.trial import Trials
from pyqmap._training.trees.cancelling import without_cancelling
from pyqmap._training.trees.candidate import CandidateFit
from pyqmap._training.trees.judge import gain, is_safer, is_suspect

_WARNING = (
    "did worse than a simpler one on rows that it had set aside to test itself, so the simpler "
    "one is used; check whether events are repeated, whether a few weights dominate, or whether "
    "negative weights subtract nearly all events in some region"
)


def fit_quantiles(sources: Sources, alphas: Floats, user: Params, run: Run) -> QuantileFit:
    best = _best_candidate(without_cancelling(sources) or sources, alphas, user, run)
    if simpler := _fallback(best, run):
        return simpler.finished(alphas)._replace(warning=_WARNING)
    best.refine_on_all_rows()
    run.report(0.9)
    return best.finished(alphas)


def _best_candidate(sources: Sources, alphas: Floats, user: Params, run: Run) -> CandidateFit:
    """Steps 1 to 5."""
    # Default levels far from the user's are fitted too, which makes the user's more precise.
    lent = [usual for usual in ALPHAS if np.abs(alphas - usual).min() > constants.LEVEL_GAP]
    levels = np.union1d(alphas, lent)
    trials = Trials(sources, user.get("max_bin", constants.MAX_BINS), run)
    run.report(0.2)

    sources, trial = trials.best.applied_to(trials.sources), trials.best.model
    effects = trial.on(Pool.of(training_rows(sources), trial.pool.chunker.thresholds, run))
    adapt_to_rows(effects)
    if not is_spent(effects):
        find_effects(effects, Scope.ALL_PAIRS)
    settle_values(effects, AllRows(sources, effects.pool))
    run.report(0.3)

    first, explained = effects.on(effects.pool), 0.0
    hint = min(constants.NETWORK_PRICE, constants.NETWORK_HINT / sum(own.size for own in sources))
    if not is_spent(effects):
        held = Pool(held_out(sources), first.pool.chunker, run)
        grower = TreeGrower(first.pool, held, first.candidates, user)
        find_trees(first, grower, hint)  # a network will try to do the rest
        explained = grower.explained
    best = CandidateFit(trials, sources, first, levels)
    if not is_spent(effects):
        best.refinement.run(first.pool)
    run.report(0.4)

    is_complex = is_spent(first) or best.refinement.is_spent or trials.best.has_warp
    # Several effects of three factors (a region times a pair) may be a staircase that stands in for
    # a smooth product. Trees then find little left, so such effects call for a network themselves.
    # It starts without them, since it could not undo their steps.
    n_steps = sum(len(effect.factors) > 2 for effect in effects.location.function.tables)
    if is_complex or explained > hint or n_steps > 1:
        effects.location.keep(lambda effect: len(effect.factors) < 3)
        # A mixture of lines blurs a simple correction, so there a network first goes without.
        if not (is_complex and trials.can_warp):
            best = _with_network(best, effects, False, run.within(0.4, 0.6))
        if trials.can_warp:
            best = _with_network(best, effects, True, run.within(run.done, 0.8))
    return best


def _with_network(
    best: CandidateFit, effects: LocationScale, mixes: bool, run: Run
) -> CandidateFit:
    """Step 5: a network for all that the `effects` have left, if that is clearly better."""
    sources, pool = best.sources, effects.pool
    to_beat = best.losses(held_out(sources)) - constants.NETWORK_PRICE
    flexible = fit_network(sources, effects, mixes, to_beat, run)
    if flexible is None:
        return best
    if mixes:
        chunker = pool.chunker._replace(new_values=flexible.places)
        pool = Pool(training_rows(sources), chunker, pool.run)
    first = effects.on(pool, flexible.offsets)
    rival = CandidateFit(best.trials, sources, first, best.levels, flexible if mixes else None)
    if not mixes:
        rival.refinement.run(pool)
    return rival if gain(rival, best).is_clear(constants.NETWORK_PRICE) else best


def _fallback(fitted: CandidateFit, run: Run) -> CandidateFit | None:
    """Step 6: a fit of a few gentle effects, or of none, if it is clearly better."""
    if not is_suspect(fitted):
        return None
    best, trials, sources = fitted, fitted.trials, fitted.sources
    for steps in constants.MAIN_STEPS, 0:
        first = LocationScale.of(training_rows(sources), Candidates(trials.inputs, 0), run)
        find_effects(first, Scope.CURVES, steps)
        if steps:
            settle_values(first, AllRows(sources, first.pool))
        simpler = CandidateFit(trials, sources, first, fitted.levels)
        if is_safer(simpler, best):
            best = simpler
    return None if best is fitted else best
