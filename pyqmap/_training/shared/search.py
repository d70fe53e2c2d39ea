"""Find a model's effects, edges and trees, by Newton steps on each of its functions in turn."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.boosting import TreeGrower
from pyqmap._training.shared.candidates import Candidates
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.edges import place_edge, place_on_all_rows
from pyqmap._training.shared.gradient import RowScores
from pyqmap._training.shared.jumps import propose_jumps
from pyqmap._training.shared.pool import Chunk, Pool
from pyqmap._training.shared.regression import Regression, Scope
from pyqmap._training.shared.whole import WholePool


class Objective(NamedTuple):
    """One function, and the derivatives of the loss in it."""

    regression: Regression
    scores: RowScores  # at the model as it is when called
    loss: RowScores  # likewise
    curvature: Curvature
    widest: Scope
    leap: Callable[[], bool] = lambda: False  # goes where steps would be slow, and says if it did


class Searchable(Protocol):
    pool: Pool
    candidates: Candidates
    regressions: Sequence[Regression]

    def objectives(self) -> Iterator[Objective]:
        """One for each regression."""

    def loss(self, chunk: Chunk) -> Floats:
        """Each row's negative log likelihood, by which edges are placed."""


def find_effects(model: Searchable, scope: Scope, most_steps: int = constants.MAX_STEPS) -> None:
    """Take steps until the model hardly moves."""
    for _ in range(most_steps):
        moved = sum(_step(model, objective, scope) for objective in model.objectives())
        if moved < _settled(model):
            break


def find_large_interactions(model: Searchable) -> None:
    """Of the first function. The others wait until it has them, or they would fit its errors."""
    objective = next(model.objectives())
    for _ in range(constants.MAX_STEPS):
        if _step(model, objective, Scope.ALL_PAIRS) < constants.LARGE_MOVE * model.pool.sizes.sum():
            break
    find_effects(model, Scope.MAIN_EFFECTS, 1)


def refit(model: Searchable) -> None:
    """A first function that comes from other rows, whose errors would pass for interactions."""
    place_edges(model)
    _step(model, next(model.objectives()), Scope.MAIN_EFFECTS)


def find_trees(model: Searchable, grower: TreeGrower) -> None:
    """Add trees while they help. The effects then adjust to them."""
    for _ in range(constants.MAX_STEPS):
        grown = [o.regression.boost(grower, o.scores, o.curvature) for o in model.objectives()]
        if not any(grown):
            break
        for objective in model.objectives():
            _step(model, objective, Scope.RELATED_PAIRS)


def place_edges(model: Searchable, whole: WholePool | None = None) -> None:
    """On the pool's rows, or on all rows of large samples."""
    candidates = model.candidates
    if whole:
        place_on_all_rows(model.pool, whole, candidates, model.loss)
    else:
        for edge in candidates.edges:
            if edge not in candidates.flags:
                place_edge(edge, model.pool, candidates, model.loss)
    for fitted in model.regressions:
        fitted.follow_edges(candidates.edges)


def _settled(model: Searchable) -> float:
    """A χ² that is too small to matter."""
    return float(max(constants.SEARCH_SETTLED * model.pool.sizes.sum(), constants.SETTLED_CHI2))


def _step(model: Searchable, objective: Objective, scope: Scope) -> float:
    regression, scores, loss, curvature, widest, leap = objective
    sums = regression.sums(min(scope, widest))
    before, *totals = model.pool.total(lambda c: [c.weights @ loss(c), *sums.of(c, scores(c))])
    gradient = sums.gradient(totals, curvature)
    candidates = model.candidates
    jumps = propose_jumps(regression.function, regression.priors, gradient, curvature, candidates)

    moved = regression.step(gradient, curvature, jumps)
    for _ in range(constants.HALVINGS):  # lest the steps diverge
        [after] = model.pool.total(lambda chunk: [chunk.weights @ loss(chunk)])
        if 2 * (after - before) @ (1 / gradient.dispersion) < _settled(model):  # as a χ²
            break
        regression.shorten_step(0.5)
    for _ in range(constants.MAX_STEPS):
        if not leap():
            break
        moved = math.inf

    proven = {
        edge: None
        for fitted in model.regressions
        for effect, evidence in fitted.evidence.items()
        for edge in effect.edges
        if evidence > constants.EDGE_EVIDENCE
    }
    known = [*candidates.edges, *(edge for effect in jumps for edge in effect.edges)]
    edges = [edge for edge in dict.fromkeys(known) if edge in proven or edge in candidates.flags]
    if known:
        candidates.edges = edges
        for fitted in model.regressions:
            fitted.follow_edges(edges)
        place_edges(model)
    return moved
