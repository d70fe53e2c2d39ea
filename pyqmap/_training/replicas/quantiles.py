"""Replicas of the default fit's quantiles: the fit itself, plus a random error in each term."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pyqmap._model import Part, Side
from pyqmap._training.additive.export import combination, plus
from pyqmap._training.additive.pool import AllRows
from pyqmap._training.learner import QuantileFit
from pyqmap._training.replicas.base import BaseErrors
from pyqmap._training.replicas.functions import FunctionErrors
from pyqmap._training.shapes.quantile_function import QuantileFunction
from pyqmap._training.shapes.refinement import Refinement


class QuantileErrors:
    """No row is read until the first draw, so a fit without replicas pays nothing."""

    def __init__(
        self, model: QuantileFunction, refinement: Refinement, rows: AllRows, was_shrunk: bool
    ) -> None:
        self._model, self._refinement, self._rows = model, refinement, rows
        self._was_shrunk = was_shrunk

    def added_to(
        self, fit: QuantileFit, levels: Sequence[int], rng: np.random.Generator
    ) -> QuantileFit:
        """The `fit`, which holds the model at these of its `levels`, with a random error."""
        of_base, of_functions = self._errors
        parts: list[Part] = list(fit.parts)
        location, log_width, *shapes = (own.drawn(rng, parts, centred=True) for own in of_functions)
        base, basis = of_base.drawn(rng), self._refinement.modes.basis[2 : len(of_functions)]
        sides = []
        for index, side in enumerate(fit.sides):
            errors = (
                combination(index, base[index, k], list(zip(basis[:, k], shapes, strict=True)))
                for k in levels
            )
            drawn = Side(
                tuple(map(plus, side.levels, errors)),
                plus(side.location, location.sums[index]),
                plus(side.scale, log_width.sums[index]),
            )
            sides.append(drawn)
        return QuantileFit(parts, sides)

    @cached_property
    def _errors(self) -> tuple[BaseErrors, list[FunctionErrors]]:
        refinement, rows = self._refinement, self._rows
        functions = refinement.derivatives(rows)
        copies = functions[0][1].copies
        size = float((rows.sizes / copies).sum())
        of_base = BaseErrors(self._model, refinement.modes, rows, copies, self._was_shrunk)
        return of_base, [FunctionErrors(*own, size) for own in functions]
