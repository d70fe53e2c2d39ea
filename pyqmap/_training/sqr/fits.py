"""Train the default networks, and hand them back as the parts of a model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._model import Side, Sum
from pyqmap._training import constants
from pyqmap._training.flexible.training import fit_network
from pyqmap._training.learner import History, QuantileFit, ShareFit, Sources
from pyqmap._training.rows.batches import held_out
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.run import Run
from pyqmap._training.sqr.descent import Settings, descend, training_mode
from pyqmap._training.sqr.networks import JUDGED_LEVELS, QuantileNetwork, ShareNetwork
from pyqmap._training.sqr.supply import Supply
from pyqmap._training.start.transforms import Formula
from pyqmap._training.start.trial import Trials
from pyqmap._training.trees import shares
from pyqmap._training.values.standardised import Standardised
from pyqmap._weighted import pinball_losses, weighted_quantiles


def fit_quantiles(
    sources: Sources, alphas: Floats, hidden: Sequence[int], settings: Settings, run: Run
) -> QuantileFit:
    """The network fits the target under the transform that the default fit would start from.

    A map keeps too few levels to hold a narrow peak whose share follows the inputs. So where its
    target needs a warp, it gets the default fit's mixture of lines too.
    """
    rng, trials = np.random.default_rng(run.seed), Trials(sources, constants.MAX_BINS, run)
    trial, flexible = trials.best, None
    placed = trial.applied_to(trials.sources)
    if trial.has_warp and len(sources) > 1:
        to_beat = trial.losses(held_out(placed)) - constants.NETWORK_PRICE
        flexible = fit_network(placed, trial.model, True, to_beat, run.within(0, 0.3))
    if flexible:
        placed = [own.then(partial(flexible.moved, side)) for side, own in enumerate(placed)]
    transforms, residuals = trial.transforms, Standardised.of(placed, trial.model, run)
    if residuals:
        placed, transforms = residuals.sources, [Formula("identity", 0.0, 1.0)] * len(sources)

    supply = Supply.of(placed, settings.batch_size, rng, run)
    if supply.can_train:
        with training_mode(settings.device):
            network = QuantileNetwork(supply, transforms, hidden, rng, has_scale=not residuals)
            report = run.within(run.done, 1).report
            network, history = descend(network.to(settings.device), supply, settings, rng, report)
        parts, sides = network.export(alphas)
    elif residuals:
        parts, (sides, history) = [], _unconditional(placed, alphas)
    else:
        sides, history = _unconditional(sources, alphas)
        return QuantileFit((), sides, history=history)
    if residuals:
        parts, sides = residuals.undone(parts, sides)
    if not flexible:
        return QuantileFit(parts, trial.undone(sides), history=history)
    warps = [flexible.warp(side, trials.line_of(side), parts) for side in range(len(sides))]
    return QuantileFit(parts, [replace(own, warp=w) for own, w in zip(sides, warps, strict=True)])


def fit_shares(sources: Sources, settings: Settings, run: Run) -> ShareFit:
    if by_value := shares.shares_by_value(sources, run):
        return by_value
    varies = [np.ptp(own.pilot.features, axis=0) > 0 for own in sources]
    if (varies[-1] & ~varies[0]).any():
        # A constant simulation needs a copy of each trunk, and a map has too few for all atoms.
        return shares.fit_shares(sources, {}, run)
    rng = np.random.default_rng(run.seed)
    supply = Supply.of(sources, settings.batch_size, rng, run)
    means = np.array([np.average(own.pilot.values, weights=own.pilot.weights) for own in sources])
    if not supply.can_train:
        return ShareFit((), list(map(Sum, means.tolist())))
    with training_mode(settings.device):
        network = ShareNetwork(supply, np.log(means / (1 - means)), rng)
        network, _ = descend(network.to(settings.device), supply, settings, rng, run.report)
    return ShareFit(*network.export())


def _unconditional(sources: Sources, alphas: Floats) -> tuple[list[Side], History]:
    """Each sample's own quantiles."""
    samples = [(source.pilot.values, source.pilot.weights) for source in sources]
    sides = [Side(tuple(map(Sum, weighted_quantiles(*own, alphas).tolist()))) for own in samples]
    values, weights = samples[0]
    judged = weighted_quantiles(values, weights, JUDGED_LEVELS)
    loss = np.average(pinball_losses(values, judged, JUDGED_LEVELS), weights=weights)
    return sides, History([0], [float(loss)])
