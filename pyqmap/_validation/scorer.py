"""Learn where one sample is denser than another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyqmap._map import QuantileMap
from pyqmap._model import Model, Side, Stage, Sum, Target, Term
from pyqmap._training.boosters.classifier import Labelled, fit_log_odds
from pyqmap._validation.samples import Sample
from pyqmap._validation.statistics import Floats, thinned
from pyqmap._weighted import effective_rows

TRAINING_ROWS = 100_000  # of each sample
_LEAST_SIGN = 0.05
_BLOCK = 32  # neighbouring rows, such as the objects of one event, stay on one side of a split


class Scorer:
    """The log of the odds that a row is of the second sample, learnt with positive weights.

    The trees are held as the median of a map, so that the fast kernels evaluate them.
    """

    def __init__(self, first: Sample, second: Sample, names: Sequence[str]) -> None:
        samples = first, second
        features = np.concatenate([np.column_stack([s.columns[n] for n in names]) for s in samples])
        labels = np.repeat([0.0, 1.0], [len(first), len(second)])
        weights = np.concatenate([first.weights, second.weights])
        weights *= effective_rows(weights) / (weights.sum() or 1)
        stops = np.concatenate([folds(len(sample), 4) == 0 for sample in samples])
        forest = fit_log_odds(
            *(Labelled(features[r], labels[r], weights[r]) for r in (~stops, stops))
        )
        self._names = {f"x{index}": name for index, name in enumerate(names)}
        parts = () if forest is None else (forest,)
        side = Side((Sum(0.0, (Term(0),) * len(parts)),))
        target = Target("score", bounds=None, atom=None, step=None)
        stage = Stage(target, parts, side, side, (0.0, 0.0))
        self._map = QuantileMap(Model(tuple(self._names), (0.5,), (stage,)))

    def __call__(self, sample: Sample) -> Floats:
        table = {control: sample.columns[name] for control, name in self._names.items()}
        return np.asarray(self._map.quantiles(table, "sim")["score"][:, 0])


def log_density_ratio(sim: Sample, data: Sample, names: Sequence[str]) -> Scorer:
    """Data over simulation."""
    sim, data = (_positive(s.select(thinned(len(s), TRAINING_ROWS)), names) for s in (sim, data))
    return Scorer(sim, data, names)


def _positive(sample: Sample, names: Sequence[str]) -> Sample:
    """The same distribution, with positive weights that add up to 1.

    With negative weights a classifier's loss has no minimum. So each weight's size is multiplied
    by the mean sign of the weights near its event, which trees learn first.
    """
    negative = sample.weights < 0
    sample = Sample(sample.columns, np.abs(sample.weights))
    if 0 < negative.sum() < len(sample):
        sign = Scorer(sample.select(negative), sample.select(~negative), names)
        sample = sample.times(np.maximum(np.tanh(sign(sample) / 2), _LEAST_SIGN))
    return Sample(sample.columns, sample.weights / (sample.weights.sum() or 1))


def folds(n_rows: int, n_folds: int) -> NDArray[np.uint8]:
    """Deal blocks of rows to folds of equal size."""
    block = int(np.clip(n_rows // 500, 1, _BLOCK))
    dealt = np.random.default_rng(n_folds).permutation(-(-n_rows // block)) % n_folds
    return np.repeat(dealt.astype(np.uint8), block)[:n_rows]
