"""The first derivatives of a loss in the coefficients of effects, and how noisy they are.

A row's *score* `s` is minus the derivative of its loss in the function's value there. An effect's
score is `Σ w s B` over the rows, for each of its basis functions `B`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import Effect
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.rows.groups import copies_in
from pyqmap._training.rows.many import ManyValues
from pyqmap._training.rows.sample import Floats
from pyqmap._training.values.table import sums_by_value

RowScores = Callable[[Chunk], Floats]


class Gradient(NamedTuple):
    scores: dict[Effect, Floats]  # [side, coefficient]
    histograms: dict[Effect, Floats]  # [side, fine cell]: Σ w s, for the effects on fine cells
    dispersion: Floats  # [side]: the variance of any score, over its curvature
    copies: Floats  # [side]: the factor in `dispersion` that is due to near copies of rows
    by_value: Mapping[ManyValues, Floats] = {}  # [side, slot]: Σ w s


class GradientSums(NamedTuple):
    """What one pass must add up for a step of one function."""

    fine: list[Effect]
    coarse: list[Effect]  # interactions that are only being screened
    many: Sequence[ManyValues] = ()

    @property
    def length(self) -> int:
        """The number of arrays from `of`."""
        return 2 + len(self.many) + len(self.fine) + len(self.coarse)

    def of(self, chunk: Chunk, scores: Floats) -> list[Floats]:
        weighted = chunk.weights * scores
        return [
            np.asarray(np.bincount(chunk.groups, weighted, constants.GROUPS)),
            weighted @ weighted,
            *(sums_by_value(control, chunk, weighted) for control in self.many),
            *(effect.histogram(chunk, weighted, coarse=False) for effect in self.fine),
            *(effect.histogram(chunk, weighted, coarse=True) for effect in self.coarse),
        ]

    def gradient(self, totals: Sequence[Floats], curvature: Curvature) -> Gradient:
        """The gradient, from the totals of `of` over all chunks.

        Near copies share a group, so the squares of the groups' sums give the true variance.
        """
        by_group, squares, *histograms = totals
        by_value = {control: histograms.pop(0) for control in self.many}
        tiny = 1e-200  # for a function that fits every row exactly
        copies = copies_in(by_group, squares)
        fine = dict(zip(self.fine, histograms[: len(self.fine)], strict=True))
        coarse = zip(self.coarse, histograms[len(self.fine) :], strict=True)
        scores = {effect: effect.project(sums, coarse=False) for effect, sums in fine.items()}
        scores |= {effect: effect.project(sums, coarse=True) for effect, sums in coarse}
        dispersion = np.maximum(squares * copies / curvature.totals, tiny)
        return Gradient(scores, fine, dispersion, copies, by_value)
