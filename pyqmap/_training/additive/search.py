"""Find a model's effects, edges and trees, by Newton steps on each of its functions in turn."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.factors import Edge
from pyqmap._training.additive.gradient import RowScores
from pyqmap._training.additive.pool import AllRows, ChunkedRows, Pool
from pyqmap._training.additive.regression import Regression, Scope
from pyqmap._training.edges.jumps import propose_jumps
from pyqmap._training.edges.placing import place_edges
from pyqmap._training.flexible.boosting import TreeGrower
from pyqmap._training.values.step import RowTerms, step_values


class Objective(NamedTuple):
    """One function, and the derivatives of the loss in it."""

    regression: Regression
    scores: RowScores  # at the model as it is when called
    loss: RowScores  # likewise
    curvature: Curvature
    widest: Scope
    terms: Callable[[], RowTerms]  # at the model as it is when called
    leap: Callable[[], bool] = lambda: False  # as in `edges/leaps.py`; says whether it moved


class Searchable(Protocol):
    pool: Pool
    candidates: Candidates
    regressions: Sequence[Regression]

    def objectives(self) -> Iterator[Objective]:
        """One for each regression."""

    @property
    def loss(self) -> RowScores:
        """Each row's negative log likelihood under the model so far, by which edges are placed."""


def is_spent(model: Searchable) -> bool:
    """Whether some function has used up its budget. The edges count against the first one's."""
    first, *others = (fitted.room for fitted in model.regressions)
    n_edges = len(model.candidates.edges) - len(model.candidates.flags)
    return min([first - constants.EDGE_COST * n_edges, *others]) <= 0


def find_effects(model: Searchable, scope: Scope, most_steps: int = constants.MAX_STEPS) -> None:
    """Take steps until the model hardly moves, or has spent its budget."""
    for _ in range(most_steps):
        moved = sum(_step(model, objective, scope) for objective in model.objectives())
        if moved < _settled(model) or is_spent(model):
            break


def find_large_interactions(model: Searchable) -> None:
    """Find the large interactions of the first function.

    The other functions take a step only once it hardly moves, or they would fit its errors. If
    they then move far, the search goes on, even on a spent budget: a model that was so far off
    holds false effects, which later steps will drop.
    """
    large = constants.LARGE_MOVE * model.pool.sizes.sum()
    for _ in range(constants.MAX_STEPS):
        objectives = model.objectives()
        if _step(model, next(objectives), Scope.ALL_PAIRS) < large or is_spent(model):
            moved = sum(_step(model, other, Scope.MAIN_EFFECTS) for other in objectives)
            is_far_off = moved > constants.FAR_OFF * model.pool.sizes.sum()
            if not is_far_off:
                break


def adapt_to_rows(model: Searchable) -> None:
    """Refit the edges and effects of the first function, which a trial found on fewer rows.

    No interaction is sought yet, since the errors of the trial would pass for some.
    """
    move_edges(model)
    _step(model, next(model.objectives()), Scope.MAIN_EFFECTS)


def find_trees(model: Searchable, grower: TreeGrower, enough: float = math.inf) -> None:
    """Add trees while they help, or until they explain `enough`. The effects adjust to them."""
    for _ in range(constants.MAX_STEPS):
        grown = [o.regression.boost(grower, o.scores, o.curvature) for o in model.objectives()]
        if not any(grown):
            break
        for objective in model.objectives():
            _step(model, objective, Scope.RELATED_PAIRS)
        if grower.explained > enough:
            break


def move_edges(model: Searchable, all_rows: AllRows | None = None) -> None:
    """Move the edges to the best gaps between the pool's rows, or between `all_rows` if given."""
    place_edges(model.candidates, model.pool, all_rows or model.pool, model.loss)
    for fitted in model.regressions:
        fitted.follow_edges(model.candidates.edges)


def settle_values(model: Searchable, all_rows: AllRows) -> None:
    """Fit the terms for each value to all rows. Later steps on the pool leave them as they are."""
    for _ in range(constants.MAX_STEPS if model.candidates.many else 0):
        moved = sum(_step_values(objective, all_rows) for objective in model.objectives())
        if moved < max(constants.SEARCH_SETTLED * all_rows.sizes.sum(), constants.SETTLED_CHI2):
            break
    for fitted in model.regressions:
        fitted.learns_values = False


def _step_values(objective: Objective, rows: ChunkedRows) -> float:
    regression = objective.regression
    return sum(step_values([regression], own, objective.terms(), rows) for own in regression.many)


def _settled(model: Searchable) -> float:
    """A χ² that is too small to matter."""
    return float(max(constants.SEARCH_SETTLED * model.pool.sizes.sum(), constants.SETTLED_CHI2))


def _step(model: Searchable, objective: Objective, scope: Scope) -> float:
    """One Newton step of one function. Returns how much it gained, as a χ²."""
    if objective.regression.learns_values:
        return _step_values(objective, model.pool) + _step_effects(model, objective, scope)
    return _step_effects(model, objective, scope)


def _step_effects(model: Searchable, objective: Objective, scope: Scope) -> float:
    regression, scores, loss, curvature, widest, _, leap = objective
    curvature.forget_all_but(model.candidates.edges)
    sums = regression.sums(min(scope, widest))
    before, *totals = model.pool.total(lambda c: [c.weights @ loss(c), *sums.of(c, scores(c))])
    gradient = sums.gradient(totals, curvature)
    candidates = model.candidates
    jumps = {}
    if scope > Scope.CURVES:
        jumps = propose_jumps(
            regression.function, regression.priors, gradient, curvature, candidates
        )

    def fall() -> float:
        """How far the loss has fallen since before the step, as a χ²."""
        [after] = model.pool.total(lambda chunk: [chunk.weights @ loss(chunk)])
        return float(2 * (before - after) @ (1 / gradient.dispersion))

    moved = regression.step(gradient, curvature, jumps)
    for _ in range(constants.HALVINGS):  # lest the steps diverge
        if fall() > -_settled(model):
            break
        regression.shorten_step(0.5)
    for _ in range(constants.MAX_STEPS):
        if not leap():
            break
        moved = math.inf
    if not (jumps or candidates.edges):
        return moved
    _keep_proven_edges(model, [edge for effect in jumps for edge in effect.edges])
    move_edges(model)
    if moved == math.inf:  # a leap always calls for another step
        return moved
    # Edges that come and go can undo each other's steps for ever, so only a lasting gain counts.
    return min(moved, max(fall(), 0))


def _keep_proven_edges(model: Searchable, new: Sequence[Edge]) -> None:
    proven = {
        edge
        for fitted in model.regressions
        for effect, evidence in fitted.evidence.items()
        for edge in effect.edges
        if evidence > constants.EDGE_EVIDENCE
    }
    candidates = model.candidates
    known = dict.fromkeys([*candidates.edges, *new])
    candidates.edges = [edge for edge in known if edge in proven or edge in candidates.flags]
    for fitted in model.regressions:
        fitted.follow_edges(candidates.edges)
