"""Replicas of the default fit's quantiles: the fit itself, plus a random error in each term."""

from collections.abc import Sequence

import numpy as np

from pyqmap._model import Part, Side
from pyqmap._training.additive.export import combination, plus
from pyqmap._training.additive.pool import AllRows
from pyqmap._training.learner import QuantileFit
from pyqmap._training.replicas.functions import FunctionErrors
from pyqmap._training.shapes.measured import MeasuredBase
from pyqmap._training.shapes.refinement import Refinement


class QuantileErrors:
    """No row is read until the first draw, so a fit without replicas pays nothing."""

    def __init__(self, base: MeasuredBase, refinement: Refinement, rows: AllRows) -> None:
        self._base, self._refinement, self._rows = base, refinement, rows
        self._of_functions: list[FunctionErrors] = []

    def added_to(
        self, fit: QuantileFit, levels: Sequence[int], rng: np.random.Generator
    ) -> QuantileFit:
        """The `fit`, which holds the model at these of its `levels`, with a random error."""
        self._of_functions = self._of_functions or self._function_errors()
        parts: list[Part] = list(fit.parts)
        sign = rng.choice([-1, 1])
        location, log_width, *shapes = (
            own.drawn(rng, sign, parts, centred=True) for own in self._of_functions
        )
        base, basis = self._base.error(rng, sign), self._refinement.modes.basis[2:][: len(shapes)]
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

    def _function_errors(self) -> list[FunctionErrors]:
        """An input matters to the location and the width if any function reads it.

        Shapes differ more rarely, so to those it matters only if the samples differ along it.
        """
        found = self._refinement.derivatives(self._rows)
        functions = [regression.function for regression, _, _ in found]
        read = set().union(*(own.inputs_of(0) | own.inputs_of(1) for own in functions))
        differing = set().union(*(own.inputs_of(1) for own in functions))
        return [
            FunctionErrors(*own, self._rows.sizes, differing if own[0].role == "shape" else read)
            for own in found
        ]
