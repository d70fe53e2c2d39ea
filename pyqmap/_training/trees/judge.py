"""Compare fits by the density that they give to rows that neither has seen."""

from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.rows.batches import held_out, some_training_rows
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.trees.candidate import CandidateFit


class Gain(NamedTuple):
    """A mean gain in log likelihood per row, and its standard error."""

    mean: float
    error: float

    def is_clear(self, least: float) -> bool:
        return self.mean > max(least, constants.CLEAR_SIGMAS * self.error)


def gain(new: CandidateFit, old: CandidateFit) -> Gain:
    held = held_out(new.sources)
    gains = old.losses(held_out(old.sources)) - new.losses(held)
    return _mean(gains.clip(-constants.MOST_GAIN, constants.MOST_GAIN), held)


def is_safer(simpler: CandidateFit, fitted: CandidateFit) -> bool:
    """Whether the simpler fit has a clearly better density on held-out rows, and closer quantiles.

    The density alone would mislead: on point masses, a constant has the best one.
    """
    held = held_out(fitted.sources)
    is_closer = _mean(fitted.pinball_losses(held) - simpler.pinball_losses(held), held).mean > 0
    return is_closer and gain(simpler, fitted).is_clear(constants.FALLBACK_GAIN)


def is_suspect(fitted: CandidateFit) -> bool:
    """Whether it does far worse on held-out rows than on its training rows, or than its trial."""
    held = held_out(fitted.sources)
    if not sum(map(len, held)):
        return False
    seen = some_training_rows(fitted.sources)
    least = min(
        _mean(fitted.losses(seen), seen).mean,
        _mean(fitted.trials.best.losses(held), held).mean,
    )
    return not _mean(fitted.losses(held), held).mean < least + constants.FALLBACK_GAIN


def _mean(by_row: Floats, samples: list[StageRows]) -> Gain:
    """The weighted mean and its error, which comes from the groups' sums because of near copies."""
    weights = np.concatenate([sample.weights for sample in samples])
    if not weights.sum() > 0:
        return Gain(0.0, np.inf)
    groups = np.concatenate([sample.groups for sample in samples])
    mean = float(np.average(by_row, weights=weights))
    by_group = np.bincount(groups, weights * (by_row - mean))
    return Gain(mean, float(np.linalg.norm(by_group) / weights.sum()))
