"""Choose a target's transform by a quick fit under each, on its first rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyqmap._model import ALPHAS, Side
from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates, binned_inputs
from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.additive.regression import Scope
from pyqmap._training.additive.search import find_effects, find_large_interactions
from pyqmap._training.learner import Sources
from pyqmap._training.rows.sample import Floats, StageRows, is_held_out
from pyqmap._training.rows.source import RowSource
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import side_by_side
from pyqmap._training.shapes.base import without_shapes
from pyqmap._training.start.censoring import blurred, uncensored
from pyqmap._training.start.limits import find_limits
from pyqmap._training.start.transforms import BrokenLine, Formula, Transform, formulas
from pyqmap._training.start.warps import Marginal, MeasuredLine, completed, differ, line_through
from pyqmap._weighted import effective_rows, even_points


@dataclass(frozen=True, eq=False)
class Trial:
    """A location and a width, fitted to the first rows under a transform for each sample."""

    transforms: Sequence[Transform]
    model: LocationScale

    @property
    def has_warp(self) -> bool:
        return isinstance(self.transforms[0], BrokenLine)

    def applied_to(self, sources: Sources) -> Sources:
        steps = (partial(_transformed, transform) for transform in self.transforms)
        return blurred(list(map(RowSource.then, sources, steps)))

    def losses(self, samples: Sequence[StageRows]) -> Floats:
        """Each row's `-log density`, for transformed rows of each sample."""
        alphas, chunker = np.array(ALPHAS), self.model.pool.chunker
        model = without_shapes(self.model, alphas)
        return np.concatenate([model.losses(chunker(*own), alphas) for own in enumerate(samples)])

    def cost(self) -> float:
        """The mean `-log density` of its own rows, in the target's units."""
        alphas, pool = np.array(ALPHAS), self.model.pool
        model = without_shapes(self.model, alphas)

        def sums(chunk: Chunk) -> list[Floats]:
            log_slopes = self.transforms[chunk.side].log_slopes(chunk.values)
            return [chunk.weights @ (model.losses(chunk, alphas) + log_slopes)]

        return float(pool.total(sums)[0].sum() / pool.sizes.sum())

    def undone(self, sides: Sequence[Side]) -> list[Side]:
        return [own.undone(side) for own, side in zip(self.transforms, sides, strict=True)]


class Trials:
    """Tries each formula, and a warp if the samples call for one.

    `best` is the winning trial. Its transforms apply to `sources`, which are the given samples
    with any point mass on a bound opened into a tail.
    """

    def __init__(self, sources: Sources, max_bins: int, run: Run) -> None:
        self.sources, self._run = uncensored(sources), run
        pilots = [source.pilot for source in self.sources]
        self._firsts = [RowSource(_first_rows(pilot)) for pilot in pilots]
        self.inputs = binned_inputs(pilots, max_bins)
        rows = sum(effective_rows(pilot.weights) for pilot in pilots)
        self._candidates = Candidates(self.inputs, int(rows) // constants.ROWS_PER_SPLINE)
        tried = formulas(pilots)
        found = side_by_side(lambda own: self._tried([own] * len(pilots)), tried)
        trials = dict(zip(tried, found, strict=True))
        self._formula = _best_of(trials)
        self.best = self._smooth = trials[self._formula]
        self._ends = np.array([pilot.support for pilot in pilots])
        lines = self._lines(constants.WARP_ROWS)
        self.can_warp = bool(lines)  # false for a target with few distinct values
        if lines:
            self._try_warp(min(line.price for line in lines))

    def line_of(self, side: int) -> BrokenLine:
        """The best transform as a broken line."""
        transform = self.best.transforms[side]
        if isinstance(transform, BrokenLine):
            return transform
        values, (low, high) = np.sort(self.sources[side].pilot.values), self._ends[side]
        values = values[(low < values) & (values < high)]
        count = 2 if transform.link == "identity" else constants.WARP_CELLS
        values = np.unique(even_points(values[constants.MASS_ROWS : -constants.MASS_ROWS], count))
        return self._completed(side, MeasuredLine(values, transform.apply(values), np.ones(2), 1.0))

    def _completed(self, side: int, line: MeasuredLine) -> BrokenLine:
        width = float(np.exp(self._smooth.model.log_width.function.constants.min()))
        return completed(line, self._formula, self._ends[side], width)

    def _try_warp(self, price: float) -> None:
        """Make a warp the `best` if the target has a hard limit, or if the warp gains its `price`.

        A sharp change of the density is not enough, since it may come from the inputs.
        """
        limits = find_limits(self.sources, self._widths, self.best.model.location.copies, self._run)
        has_limit = np.isfinite(limits).any()
        self._ends = np.where(np.isnan(limits), self._ends, limits)
        if not has_limit and price == np.inf:
            return
        lines = self._lines(None)
        if not lines:
            return
        # Too few rows lie near the ends to tell the samples' slopes apart. The tails do that.
        stretches = np.exp(np.log([line.stretches for line in lines]).mean(axis=0))
        lines = [line._replace(stretches=stretches) for line in lines]
        warped = self._tried([self._completed(*own) for own in enumerate(lines)])
        find_large_interactions(warped.model)
        if has_limit or warped.cost() + price < self.best.cost():
            self.best = warped

    def _lines(self, most_rows: int | None) -> list[MeasuredLine]:
        """A line for each sample from its first rows, or `[]` if one has too few distinct values.

        Both samples get the same line, unless their distributions differ.
        """
        model = self._smooth.model

        def marginal(side: int) -> Marginal:
            sample = self.sources[side].pilot.select(slice(most_rows))
            chunk = model.pool.chunker(side, sample)
            functions = model.location.function(chunk), model.log_width.function.exp(chunk)
            return Marginal.of(sample, *functions, model.location.copies[side])

        marginals = side_by_side(marginal, range(len(self.sources)))
        ends, pooled = self._ends, Marginal.pooled(marginals)
        if len(marginals) == 2 and not differ(*marginals):
            inner = np.array([ends[:, 0].max(), ends[:, 1].min()])
            lines = [line_through(pooled, pooled, self._formula, inner)] * 2
        else:
            pairs = zip(marginals, ends, strict=True)
            lines = [line_through(own, pooled, self._formula, own_ends) for own, own_ends in pairs]
        return [line for line in lines if line] if all(lines) else []

    def _widths(self, side: int, rows: StageRows) -> Floats:
        """The width at each row under the best formula, in the target's own units."""
        model = self._smooth.model
        widths = model.log_width.function.exp(model.pool.chunker(side, rows))
        return widths * np.exp(self._formula.log_slopes(self._formula.apply(rows.values)))

    def _tried(self, transforms: Sequence[Transform]) -> Trial:
        steps = (partial(_transformed, transform) for transform in transforms)
        firsts = [own.pilot for own in blurred(list(map(RowSource.then, self._firsts, steps)))]
        model = LocationScale.of(firsts, self._candidates.anew(), self._run)
        find_effects(model, Scope.MAIN_EFFECTS, constants.MAIN_STEPS)
        return Trial(transforms, model)


def _best_of(trials: Mapping[Formula, Trial]) -> Formula:
    """The formula whose trial costs least. That trial is then given its large interactions."""

    def cost(formula: Formula) -> float:
        return trials[formula].cost() + (0 if formula.link == "identity" else constants.LINK_GAIN)

    costs = {formula: cost(formula) for formula in trials}
    best, *others = sorted(costs, key=costs.__getitem__)
    rivals = [best]
    if (
        best.link == "identity"
        and others
        and costs[others[0]] < costs[best] + constants.TRIAL_CLOSE
    ):
        rivals.append(others[0])  # a link may have lost only for want of an interaction
    for formula in rivals:
        find_large_interactions(trials[formula].model)
    return min(rivals, key=cost) if len(rivals) > 1 else best


def _transformed(transform: Transform, rows: StageRows) -> StageRows:
    return replace(rows, values=transform.apply(rows.values), support=(-np.inf, np.inf))


def _first_rows(pilot: StageRows) -> StageRows:
    per_effective_row = len(pilot) / max(effective_rows(pilot.weights), 1)
    training = np.flatnonzero(~is_held_out(pilot))
    first = training[: round(constants.TRIAL_ROWS * per_effective_row)]
    return pilot.select(first if pilot.weights[first].sum() > 0 else training)
