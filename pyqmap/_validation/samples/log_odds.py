"""Learn with boosted trees where one sample is denser than another."""

from collections.abc import Sequence

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._model import Model, Side, Stage, Sum, Target, Term, plain_controls
from pyqmap._training.boosters.classifier import Labelled, fit_log_odds
from pyqmap._validation.samples.subsets import folds, spaced_rows
from pyqmap._validation.samples.table import WeightedTable
from pyqmap._weighted import Numbers, effective_rows

TRAINING_ROWS = 100_000  # of each sample
_LEAST_SIGN = 0.05  # a floor on the mean sign, where negative weights outweigh the positive ones


class LogOdds:
    """The log of the odds that a row is of the second sample, learnt with positive weights.

    The trees are held as the median of a map, so that the fast kernels evaluate them.
    """

    def __init__(self, first: WeightedTable, second: WeightedTable, names: Sequence[str]) -> None:
        samples = first, second
        features = np.concatenate([np.column_stack([s.columns[n] for n in names]) for s in samples])
        labels = np.repeat([0.0, 1.0], [len(first), len(second)])
        weights = np.concatenate([first.weights, second.weights])
        weights *= effective_rows(weights) / (weights.sum() or 1)
        # A quarter of the rows is held out, to tell when to stop adding trees.
        held_out = np.concatenate([folds(len(sample), 4) == 0 for sample in samples])
        forest = fit_log_odds(
            Labelled(features[~held_out], labels[~held_out], weights[~held_out]),
            Labelled(features[held_out], labels[held_out], weights[held_out]),
        )
        self._names = {f"x{index}": name for index, name in enumerate(names)}
        parts = () if forest is None else (forest,)
        terms = () if forest is None else (Term(0),)
        side = Side((Sum(0.0, terms),))
        target = Target("score", bounds=None, atom=None, step=None)
        stage = Stage(target, parts, side, side, (0.0, 0.0))
        self._map = QuantileMap(Model(plain_controls(*self._names), (0.5,), (stage,)))

    def __call__(self, sample: WeightedTable) -> Numbers:
        table = {control: sample.columns[name] for control, name in self._names.items()}
        return np.asarray(self._map.quantiles(table, "sim")["score"][:, 0])


def log_density_ratio(sim: WeightedTable, data: WeightedTable, names: Sequence[str]) -> LogOdds:
    """The log of the data's density over the simulation's, as a function of the named columns."""
    sim, data = (
        _positive(s.select(spaced_rows(len(s), TRAINING_ROWS)), names) for s in (sim, data)
    )
    return LogOdds(sim, data, names)


def _positive(sample: WeightedTable, names: Sequence[str]) -> WeightedTable:
    """The same distribution, with positive weights that add up to 1.

    With negative weights a classifier's loss has no minimum. So each weight's size is multiplied
    by the mean sign of the weights near its event, which trees learn first.
    """
    negative = sample.weights < 0
    sample = WeightedTable(sample.columns, np.abs(sample.weights))
    if 0 < negative.sum() < len(sample):
        sign = LogOdds(sample.select(negative), sample.select(~negative), names)
        sample = sample.times(np.maximum(np.tanh(sign(sample) / 2), _LEAST_SIGN))
    return WeightedTable(sample.columns, sample.weights / (sample.weights.sum() or 1))
