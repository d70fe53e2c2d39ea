"""Terms for each value, for the learners that have no additive model of their own.

Neither LightGBM nor a network can learn thousands of values, and both would take labels in their
order. So for a category, and for integers whose values differ, the default fit's location `μ` and
width `σ` are fitted first, and the learner gets `(t - μ) / σ`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

from pyqmap._model import Part, Side, Sum, Term
from pyqmap._training.additive.export import export_location_and_width
from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.pool import AllRows, Chunker, Pool
from pyqmap._training.additive.regression import Scope
from pyqmap._training.additive.search import adapt_to_rows, find_effects, settle_values
from pyqmap._training.learner import Sources
from pyqmap._training.rows.batches import training_rows
from pyqmap._training.rows.sample import StageRows
from pyqmap._training.running.run import Run


class Standardised(NamedTuple):
    """Samples of residuals, in which the controls whose values have their own terms are 0."""

    sources: Sources
    parts: list[Part]
    locations: Sequence[Sum]  # for each sample
    log_widths: Sequence[Sum]

    @classmethod
    def of(cls, sources: Sources, trial: LocationScale, run: Run) -> Self | None:
        """From transformed samples and their trial; `None` if the learner needs no such help."""
        inputs = trial.candidates.inputs
        has_labels = any(own.is_category and len(own.means) > 2 for own in inputs)
        if not (has_labels or trial.candidates.many):
            return None
        model = trial.on(Pool.of(training_rows(sources), trial.pool.chunker.thresholds, run))
        adapt_to_rows(model)
        find_effects(model, Scope.ALL_PAIRS)
        settle_values(model, AllRows(sources, model.pool))
        hidden = [
            control.feature
            for control in trial.candidates.many
            if control.is_category or any(control in r.function.by_value for r in model.regressions)
        ]
        if not (has_labels or hidden):
            return None
        parts: list[Part] = []
        location, log_width = export_location_and_width(
            model.location.function,
            model.log_width.function,
            (model.location_curvature(), model.unit_curvature),
            parts,
        )
        step = partial(
            _residuals, model.pool.chunker, location.function, log_width.function, hidden
        )
        residuals = [own.then(partial(step, side)) for side, own in enumerate(sources)]
        return cls(residuals, parts, location.sums, log_width.sums)

    def undone(self, parts: Sequence[Part], sides: Sequence[Side]) -> tuple[list[Part], list[Side]]:
        """From a fit of the residuals, whose scale must be constant, to one of the samples."""

        def later(total: Sum) -> Sum:
            terms = tuple(Term(len(parts) + part, factor) for part, factor in total.terms)
            return replace(total, terms=terms)

        undone = [
            Side(_whole_levels(side), later(location), replace(later(log_width), link="exp"))
            for side, location, log_width in zip(
                sides, self.locations, self.log_widths, strict=True
            )
        ]
        return [*parts, *self.parts], undone


def _residuals(
    chunker: Chunker,
    location: AdditiveFunction,
    log_width: AdditiveFunction,
    hidden: Sequence[int],
    side: int,
    rows: StageRows,
) -> StageRows:
    chunk, features = chunker(side, rows), rows.features.copy(order="F")
    features[:, hidden] = 0
    values = (rows.values - location(chunk)) / log_width.exp(chunk)
    return replace(rows, features=features, values=values, many=())


def _whole_levels(side: Side) -> tuple[Sum, ...]:
    """`location + scale * level` as one sum for each level."""
    location, scale = side.location, side.scale.bias
    return tuple(
        Sum(
            location.bias + scale * level.bias,
            (*location.terms, *(Term(part, scale * factor) for part, factor in level.terms)),
        )
        for level in side.levels
    )
