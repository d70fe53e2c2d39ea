"""One whole fit of a target's quantiles. The default fit may make several, and keep the best."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pyqmap._model import Part, Side
from pyqmap._training.additive.export import combination, export, export_location_and_width
from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.pool import AllRows, Chunk, Pool
from pyqmap._training.additive.search import move_edges
from pyqmap._training.flexible.network import Flexible
from pyqmap._training.learner import QuantileFit, Sources
from pyqmap._training.replicas.quantiles import QuantileErrors
from pyqmap._training.rows.batches import some_training_rows
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.running.team import side_by_side
from pyqmap._training.shapes.base import exact_base
from pyqmap._training.shapes.measured import MeasuredBase
from pyqmap._training.shapes.principal import principal_shapes
from pyqmap._training.shapes.quantile_function import QuantileFunction
from pyqmap._training.shapes.refinement import Refinement
from pyqmap._training.start.trial import Trials
from pyqmap._weighted import pinball_losses


class CandidateFit:
    """A location and a width, with the `refinement` that adds shapes to them.

    `sources` have been through the trial's transforms, and `levels` are the alphas to fit.
    """

    def __init__(
        self,
        trials: Trials,
        sources: Sources,
        first: LocationScale,
        levels: Floats,
        flexible: Flexible | None = None,
    ) -> None:
        self.trials, self.sources, self.first, self._flexible = trials, sources, first, flexible
        self.levels = levels
        self.refinement = Refinement(first, levels, sources[0].pilot.grid is not None)

    def losses(self, samples: list[StageRows]) -> Floats:
        """Each row's `-log density`, for rows of the `sources`.

        It is in the units of the trial's transforms, which all fits of one target share.
        """
        model = self._judged

        def of_sample(side: int) -> Floats:
            chunk, log_slopes = self._in_own_places(side, samples[side])
            return model.losses(chunk, self.levels) - log_slopes

        return np.concatenate(side_by_side(of_sample, range(len(samples))))

    def pinball_losses(self, samples: list[StageRows]) -> Floats:
        """Each row's pinball loss, as a mean over the levels."""
        model, found = self._judged, []
        for side, rows in enumerate(samples):
            chunk, _ = self._in_own_places(side, rows)
            quantiles = np.column_stack([model(chunk, k) for k in range(len(self.levels))])
            found.append(pinball_losses(chunk.values, quantiles, self.levels))
        return np.concatenate(found)

    def _in_own_places(self, side: int, rows: StageRows) -> tuple[Chunk, Floats | float]:
        """The rows after any mixture of lines, and the logarithms of its slopes."""
        chunk = self.first.pool.chunker._replace(new_values=None)(side, rows)
        if self._flexible is None:
            return chunk, 0.0
        return replace(chunk, values=self._flexible.places(chunk)), self._flexible.log_slopes(chunk)

    @cached_property
    def _judged(self) -> QuantileFunction:
        """The model when it is first judged, without the bias that the rounded loss leaves."""
        model, whole = self.refinement.model, self.first.pool
        pool = Pool(some_training_rows(self.sources), whole.chunker, whole.run)
        shares = np.tile(self.levels, (pool.sides, 1))
        return replace(model, base=exact_base(pool, model, shares))

    def refine_on_all_rows(self) -> None:
        """Place the edges among all rows, and go on with the refinement on them."""
        all_rows = AllRows(self.sources, self.first.pool)
        if not self._flexible:  # a mixture of lines has learnt the shapes itself, and from all rows
            move_edges(self.first, all_rows)
            self.refinement.run(all_rows)
            self.refinement.refine_shift(all_rows)
        self.refinement.refine_values(all_rows)

    def finished(self, alphas: Floats) -> QuantileFit:
        """Write the functions as parts of a map, and then set the base on all rows."""
        first, refinement, parts = self.first, self.refinement, list[Part]()
        model = principal_shapes(first.pool, refinement.model)
        curvatures = refinement.location_curvature, first.unit_curvature
        exported = [*export_location_and_width(model.location, model.log_width, curvatures, parts)]
        exported += [export(shape, first.unit_curvature, parts) for shape in model.shapes]
        location, log_width, *shapes = (own.function for own in exported)
        model = replace(model, location=location, log_width=log_width, shapes=shapes)

        all_rows, levels = AllRows(self.sources, first.pool), refinement.modes.alphas
        # On a grid, shrinking would blur the corners of the distribution function.
        on_grid = self.sources[0].pilot.grid is not None
        shrinks = first.pool.sides == 2 and not on_grid
        base = MeasuredBase(model, refinement.modes, all_rows, first.location.copies, shrinks)
        model = replace(model, base=base.best)

        wanted, sides = np.searchsorted(levels, alphas).tolist(), []
        for index in range(first.pool.sides):
            sums = tuple(
                combination(
                    index,
                    model.base[index, level],
                    list(zip(model.basis[:, level], exported[2:], strict=True)),
                )
                for level in wanted
            )
            scale = replace(exported[1].sums[index], link="exp")
            sides.append(Side(sums, exported[0].sums[index], scale))
        if self._flexible:
            for index, side in enumerate(sides):
                warp = self._flexible.warp(index, self.trials.line_of(index), parts)
                sides[index] = replace(side, warp=warp)
        fit = QuantileFit(parts, sides)
        errors = QuantileErrors(fit, wanted, base, refinement, all_rows, first)
        return self._undone(fit)._replace(draw=lambda rng: self._undone(errors.drawn(rng)))

    def _undone(self, fit: QuantileFit) -> QuantileFit:
        """The fit for the target's own values. A mixture's warp holds the transform already."""
        if self._flexible:
            return fit
        pairs = zip(self.trials.best.transforms, fit.sides, strict=True)
        return fit._replace(sides=[transform.undone(side) for transform, side in pairs])
