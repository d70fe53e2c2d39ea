"""One additive function under fit: its effects, their priors, and a Newton step on them all."""

from collections.abc import Collection, Mapping
from enum import IntEnum
from functools import partial
from itertools import product

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.boosting import TreeGrower
from pyqmap._training.shared.candidates import Candidates
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.effects import CONSTANT, Effect
from pyqmap._training.shared.factors import Edge
from pyqmap._training.shared.function import AdditiveFunction, Boost
from pyqmap._training.shared.gradient import Gradient, GradientSums, RowScores
from pyqmap._training.shared.pool import Chunk
from pyqmap._training.shared.posterior import Block, Posterior
from pyqmap._training.shared.screening import promising


class Scope(IntEnum):
    """Which new effects a step looks for."""

    MAIN_EFFECTS = 1
    RELATED_PAIRS = 2  # also the interactions with at least one input that the function reads
    ALL_PAIRS = 3


class Regression:
    """`function` is the fit so far. It starts as a constant for each sample.

    An effect within a region needs `least_rows` there, and its difference so many of each sample.
    A curve there needs at least `ROWS_PER_SPLINE`.
    """

    def __init__(
        self,
        candidates: Candidates,
        loadings: Floats,
        start: Floats,
        least_rows: float = constants.JUMP_ROWS,
    ) -> None:
        self._candidates, self._loadings, self._least_rows = candidates, loadings, least_rows
        self.priors: dict[Block, Floats] = {}
        self.evidence: dict[Effect, float] = {}  # in the part that has the most
        self.copies = np.ones(len(start))  # as in the latest gradient
        self._set({CONSTANT: np.asarray(np.linalg.solve(loadings, start[:, None]), np.float64)}, ())
        self._before_step = self._coefficients
        self._tried: set[Effect] = set()

    def start_from(self, other: "Regression") -> None:
        """Take over a fit of other rows, whose common part may be another mean of the samples."""
        change = np.linalg.solve(self._loadings, other._loadings)
        self.priors = other.priors
        self._set({effect: change @ own for effect, own in other._coefficients.items()}, ())

    def sums(self, scope: Scope) -> GradientSums:
        """What the next step needs from a pass."""
        active = self._coefficients
        others = []
        if scope > Scope.MAIN_EFFECTS:
            others = self._candidates.interactions(active, scope == Scope.ALL_PAIRS)
        fine = list(dict.fromkeys([*active, *self._candidates.main_effects()]))
        return GradientSums(fine, [effect for effect in others if effect not in active])

    def step(
        self, gradient: Gradient, curvature: Curvature, jumps: Mapping[Effect, Floats] = {}
    ) -> float:
        """Move to the posterior mean under a quadratic loss, and return the χ² of that move.

        `jumps` has the scores of effects at edges that are not yet among the candidates.
        """
        new = [*jumps, *self._worth_trying(gradient, curvature)]
        needed_evidence = partial(self._needed_evidence, curvature)
        parts = range(len(self._loadings))
        before = self._coefficients | {e: np.zeros((len(parts), e.size)) for e in new}
        scores = np.hstack([jumps[e] if e in jumps else gradient.scores[e] for e in before])

        by_side = curvature.matrix(list(before)).swapaxes(0, 1)  # [coefficient, side, coefficient]
        products = self._loadings.T[:, None] * self._loadings.T / gradient.dispersion
        information = (products[:, None] @ by_side).reshape(scores.size, scores.size)
        start = np.hstack(list(before.values()))
        start[:, 0] = 0  # the constants have no prior, so they are counted from where they are
        slope = (self._loadings.T @ (scores / gradient.dispersion[:, None])).ravel()
        # A smooth interaction may have stood in for one at an edge, so it has its turn after that.
        at_edges = {e.features for e in new if e.edges and len(e.factors) > 1}
        priors = {
            b: own for b, own in self.priors.items() if b[0].edges or b[0].features not in at_edges
        }
        posterior = Posterior(
            list(before), information, slope + information @ start.ravel(), priors
        )
        found = posterior.judge(list(product(new, parts)), needed_evidence)
        # New effects go twice, as each changes the others. A large one that failed can wait.
        held = {effect for effect, _ in posterior.priors}
        waiting = {e for e in new if len(e.factors) > 1 and e.size > 1} - held
        again = [effect for effect in list(before)[1:] if effect not in waiting]
        curvature.pool.progress.report()
        found |= posterior.judge(list(product(again, parts)), needed_evidence)
        kept = {block: found[block] * (block in posterior.priors) for block in found}
        self.evidence = {e: max(kept[e, part] for part in parts) for e in list(before)[1:]}
        # Slopes in correlated inputs can show together and not alone. So try all, and then prune.
        slopes = [(e, part) for e in before for part in parts if e.is_curve]
        posterior.try_slopes(slopes, needed_evidence)

        mean = posterior.mean()
        self.priors = {
            block: prior for block, prior in posterior.priors.items() if block[0].factors
        }
        after = {e: np.array([mean[posterior.spans[e, part]] for part in parts]) for e in before}
        after[CONSTANT] += before[CONSTANT]
        self._before_step, self.copies = self._coefficients, gradient.copies
        self._set(after, self.function.boosts)
        move = mean - start.ravel()
        moved = float(move @ information @ move)
        if moved < constants.LARGE_MOVE * curvature.pool.sizes.sum():  # or it was no fair turn
            self._tried.update(new)
        return moved

    def shorten_step(self, kept: float) -> None:
        """Keep only this share of the latest step."""
        after, before = self._coefficients, self._before_step
        between = {
            effect: kept * after.get(effect, 0) + (1 - kept) * np.asarray(before.get(effect, 0))
            for effect in after | before
        }
        self._set(between, self.function.boosts)

    def shift(self, effect: Effect, by_side: Floats) -> None:
        """Add `[side, coefficient]` to an effect that the function has."""
        moved = self._coefficients[effect] + np.linalg.solve(self._loadings, by_side)
        self._set(self._coefficients | {effect: moved}, self.function.boosts)

    def follow_edges(self, edges: Collection[Edge]) -> None:
        """Take note that edges have moved, and drop the effects at any but these."""
        kept = {e: own for e, own in self._coefficients.items() if set(e.edges) <= set(edges)}
        self.priors = {block: prior for block, prior in self.priors.items() if block[0] in kept}
        self._set(kept, self.function.boosts)

    def boost(self, grower: TreeGrower, scores: RowScores, curvature: Curvature) -> bool:
        """Take a Newton step with trees, for each part in turn. Returns whether any helped."""
        added: list[Boost] = []
        for part in range(len(self._loadings)):

            def by_row(chunk: Chunk, part: int = part) -> tuple[Floats, Floats]:
                weights, loadings = curvature.weights(chunk), self._loadings[chunk.side]
                taken = sum(loadings[boost.part] * boost.trees(chunk) for boost in added)
                left = chunk.weights * scores(chunk) - weights * taken
                return loadings[part] * left, loadings[part] ** 2 * weights

            earlier = (boost.trees for boost in self.function.boosts if boost.part == part)
            grown = sum(len(trees.forest.tree_leaves) for trees in earlier)
            if trees := grower.grow(by_row, part, grown):
                added.append(Boost(trees, part))
        if added:
            self._set(self._coefficients, (*self.function.boosts, *added))
        return bool(added)

    def _worth_trying(self, gradient: Gradient, curvature: Curvature) -> list[Effect]:
        inactive = [effect for effect in gradient.scores if effect not in self._coefficients]
        candidates = self._candidates
        new = promising(inactive, gradient, curvature, self._loadings, candidates.needed_evidence)
        # In correlated inputs, the others hide a sibling from the screen. So each gets one turn.
        untried = set(inactive) - self._tried - set(new)
        return new + [e for e in candidates.siblings(self._coefficients) if e in untried]

    def _needed_evidence(self, curvature: Curvature, block: Block) -> float:
        """None is enough on a few rows, where the loss is far from quadratic."""
        effect, part = block
        if effect.edges:
            rows = curvature.rows_within(effect)
            least = max(self._least_rows, constants.ROWS_PER_SPLINE * (effect.size > 1))
            if (rows.min() if part else rows.sum()) < least:
                return np.inf
        return self._candidates.needed_evidence(effect)

    def _set(self, coefficients: dict[Effect, Floats], boosts: tuple[Boost, ...]) -> None:
        self._coefficients: dict[Effect, Floats] = {
            effect: own for effect, own in coefficients.items() if own.any() or not effect.factors
        }
        tables = {effect: effect.table(own) for effect, own in self._coefficients.items()}
        self.function = AdditiveFunction(self._loadings, tables, boosts)
