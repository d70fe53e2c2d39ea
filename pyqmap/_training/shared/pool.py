"""The samples as one set of binned rows."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from pyqmap._training.bins import Bins
from pyqmap._training.learner import Floats, Sample
from pyqmap._training.shared.terms import Term, curve, sheet

_ROWS_PER_BIN = 8  # a bin tells the samples' difference only if it holds rows of both
_MAX_STRIDE = 1.5  # a Newton step that is twice too long would never settle


class Pool:
    """One sample's rows, or the simulation's followed by the data's.

    Each sample's `signed` weights add up to its effective number of rows. Regressions need
    positive `weights`, so the `signs` go with the residuals.
    """

    def __init__(self, samples: Sequence[Sample], max_bins: int, pause: Callable[[], None]) -> None:
        self.pause = pause  # raises once the fit is abandoned
        ends = np.cumsum([0, *(len(sample.values) for sample in samples)]).tolist()
        self.rows = [slice(*pair) for pair in pairwise(ends)]
        features = np.concatenate([sample.features for sample in samples])
        self.bins = Bins.of(features, min(max_bins, max(ends[-1] // _ROWS_PER_BIN, 4)))
        self.features = [index for index, cuts in enumerate(self.bins.thresholds) if len(cuts)]
        weights = [sample.weights for sample in samples]
        self.signed = np.concatenate([w * (w.sum() / np.square(w).sum()) for w in weights])
        self.weights = np.maximum(np.abs(self.signed), 1e-30)
        strides = [min(np.abs(w).sum() / w.sum(), _MAX_STRIDE) for w in weights]
        self.signs = np.sign(self.signed) * self.by_row(strides)
        self.total = float(self.weights.sum())
        self._terms: dict[tuple[int, ...], Term] = {}

    def term(self, features: tuple[int, ...]) -> Term:
        if features not in self._terms:
            self._terms[features] = (curve if len(features) == 1 else sheet)(self.bins, features)
        return self._terms[features]

    def by_row(self, by_sample: Sequence[float] | Floats) -> Floats:
        return np.repeat(np.asarray(by_sample, float), [r.stop - r.start for r in self.rows])

    def by_sample(self, by_row: Floats) -> Floats:
        """Each sample's sum."""
        return np.array([by_row[rows].sum() for rows in self.rows])

    def histograms(self, term: Term, by_row: Floats) -> Floats:
        """`[sample, cell]`: the sum in each cell of a term."""
        size = term.shape[0] * term.shape[1]
        return np.array([np.bincount(term.cells[rows], by_row[rows], size) for rows in self.rows])
