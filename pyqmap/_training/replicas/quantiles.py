"""Replicas of the default fit's quantiles: the fit itself, plus a random error in each term.

A map depends only on how the data's quantiles lie against the simulation's. So an error in the
simulation's can be replaced by the opposite one in the data's, times the map's slope. The simulated
side of a replica is then the map's own, and need be evaluated only once for all replicas.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pyqmap._model import Part, Side, Sum, Term
from pyqmap._training import constants
from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.pool import AllRows, Chunk
from pyqmap._training.additive.search import is_spent
from pyqmap._training.learner import QuantileFit
from pyqmap._training.replicas.chance import Chance
from pyqmap._training.replicas.folding import folded, thresholds_of
from pyqmap._training.replicas.functions import FunctionErrors, WholeFit
from pyqmap._training.rows.sample import Floats
from pyqmap._training.shapes.measured import MeasuredBase
from pyqmap._training.shapes.refinement import Refinement


class QuantileErrors:
    """The errors of a `fit`, which holds the `refinement`'s model at some of its `levels`.

    No row is read until the first draw, so a fit without replicas pays nothing.
    """

    def __init__(
        self,
        fit: QuantileFit,
        levels: Sequence[int],
        base: MeasuredBase,
        refinement: Refinement,
        rows: AllRows,
        first: LocationScale,
    ) -> None:
        self._fit, self._levels, self._base = fit, levels, base
        self._refinement, self._rows, self._pool = refinement, rows, first.pool
        self._is_spent = is_spent(first) or refinement.is_spent

    def drawn(self, rng: np.random.Generator) -> QuantileFit:
        """The fit with a random error."""
        parts, sides = list[Part](self._fit.parts), list(self._fit.sides)
        chance = Chance(rng)
        base = self._base.error(rng, chance.sign)
        if ratio := self._ratio_of_widths:
            changed = [1]
            in_widths, of_location = np.array([[-1.0, 1.0]]), np.array([[-ratio, 1.0]])
            base = base[1:] - base[:1] * self._base.slopes[1] / self._base.slopes[0]
        else:
            changed = list(range(len(sides)))
            in_widths = of_location = np.eye(len(sides))
        locations = self._of_functions[0].drawn(chance, of_location, centred=True)
        log_widths, *shapes = (
            own.drawn(chance, in_widths, centred=True) for own in self._of_functions[1:]
        )
        for row, index in enumerate(changed):
            side = sides[index]
            of_shapes = [folded(Sum(), shape[row], parts) for shape in shapes]
            sides[index] = replace(
                side,
                levels=self._with_errors(side, base[row], of_shapes),
                location=folded(side.location, locations[row], parts),
                scale=folded(side.scale, log_widths[row], parts),
            )
        return QuantileFit(parts, sides)

    def _with_errors(self, side: Side, base: Floats, shapes: Sequence[Sum]) -> tuple[Sum, ...]:
        """The side's levels, with an error in the base and in each shape."""
        found = []
        for total, level in zip(side.levels, self._levels, strict=True):
            bias, terms = total.bias + base[level], list(total.terms)
            for shape, factor in zip(shapes, self._refinement.modes.basis[2:, level], strict=False):
                bias += factor * shape.bias
                terms += [Term(term.part, float(factor)) for term in shape.terms]
            found.append(Sum(float(bias), tuple(terms)))
        return tuple(found)

    @cached_property
    def _ratio_of_widths(self) -> float | None:
        """The data's typical width over the simulation's.

        It is `None` if the map's slope varies too much with the inputs or the level for one number
        to describe it. Each side then keeps its own errors.
        """
        if self._pool.sides == 1:
            return None
        log_width, modes = self._refinement.model.log_width, self._refinement.modes

        def moments(chunk: Chunk) -> list[Floats]:
            sim, data = (log_width(chunk.as_if_of(side)) for side in (0, 1))
            return [(data - sim) ** np.c_[:3] @ self._pool.positive_weights(chunk)]

        total, first, second = self._pool.total(moments)[0].sum(axis=0)
        by_level = np.log(self._base.slopes[1] / self._base.slopes[0])
        of_levels = modes.loss_weights * modes.densities @ by_level**2
        variance = second / total - (first / total) ** 2 + of_levels
        return float(np.exp(first / total)) if variance < constants.EVEN_SLOPE**2 else None

    @cached_property
    def _of_functions(self) -> list[FunctionErrors]:
        """An input matters to the location and the width if any function reads it.

        Shapes differ more rarely, so to those it matters only if the samples differ along it.
        """
        found = self._refinement.derivatives(self._rows)
        functions = [regression.function for regression, _, _ in found]
        read = set().union(*(own.inputs_of(0) | own.inputs_of(1) for own in functions))
        differing = set().union(*(own.inputs_of(1) for own in functions))
        thresholds, network = thresholds_of(self._fit.parts), functions[0].offset
        fit = WholeFit(self._rows.sizes, thresholds, self._is_spent, network)
        return [
            FunctionErrors(*own, differing if own[0].role == "shape" else read, fit)
            for own in found
        ]
