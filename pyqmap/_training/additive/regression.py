"""One additive function under fit: its effects, their priors, and a Newton step on them all."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import partial
from itertools import chain, product
from typing import Literal

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import CONSTANT, Effect
from pyqmap._training.additive.factors import Edge
from pyqmap._training.additive.function import AdditiveFunction, Boost, Offset
from pyqmap._training.additive.gradient import Gradient, GradientSums, RowScores
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.additive.posterior import Block, Posterior
from pyqmap._training.additive.screening import promising
from pyqmap._training.flexible.boosting import TreeGrower
from pyqmap._training.rows.many import ManyValues
from pyqmap._training.rows.sample import Floats
from pyqmap._training.values.coupling import Coupling
from pyqmap._training.values.table import ValueTable

Role = Literal["location", "width", "shape", "share"]


class Scope(IntEnum):
    """Which new effects a step looks for."""

    CURVES = 0
    MAIN_EFFECTS = 1  # also jumps at new edges
    RELATED_PAIRS = 2  # also the interactions with at least one input that the function reads
    ALL_PAIRS = 3


class Regression:
    """`function` is the fit so far. It starts as a constant for each sample.

    An effect within a region needs `least_rows` there, and its difference so many of each sample.
    A curve there needs at least `ROWS_PER_SPLINE`. The `budget` is the number of coefficients
    that its interactions may have. The controls in `many` may get a term for each value.
    """

    def __init__(
        self,
        candidates: Candidates,
        loadings: Floats,
        start: Floats,
        least_rows: float = constants.JUMP_ROWS,
        budget: int = constants.LOCATION_BUDGET,
        role: Role = "shape",
    ) -> None:
        self._candidates, self._loadings, self._least_rows = candidates, loadings, least_rows
        self._budget, self.role, self.many = budget, role, candidates.many
        self.learns_values = bool(self.many)  # until all rows have settled their terms
        self._coupled: list[ValueTable] = []  # the table that moved with the latest step, before it
        self._steps = 0
        self.priors: dict[Block, Floats] = {}
        self.evidence: dict[Effect, float] = {}  # in the part that has the most
        self.copies = np.ones(len(start))  # as in the latest gradient
        self.function = AdditiveFunction(loadings, {})
        self._set({CONSTANT: np.asarray(np.linalg.solve(loadings, start[:, None]), np.float64)})
        self._before_step = self._coefficients

    @property
    def room(self) -> int:
        """What is left of the budget."""
        return self._budget - sum(e.size for e in self._coefficients if len(e.factors) > 1)

    def start_from(self, other: "Regression", offset: Offset | None = None) -> None:
        """Take over a fit of other rows, whose common part may be another mean of the samples."""
        change = np.linalg.solve(self._loadings, other._loadings)
        self.priors, self.evidence = other.priors, other.evidence
        self.learns_values = other.learns_values
        self.function = replace(self.function, offset=offset, by_value=other.function.by_value)
        self._set({effect: change @ own for effect, own in other._coefficients.items()})

    def sums(self, scope: Scope) -> GradientSums:
        """What the next step needs from a pass."""
        active = self._coefficients
        others = []
        if scope > Scope.MAIN_EFFECTS and self.room > 0:
            ranked = sorted(active, key=lambda effect: -self.evidence.get(effect, 0))
            others = self._candidates.interactions(ranked, scope == Scope.ALL_PAIRS)
        fine = list(dict.fromkeys([*active, *self._candidates.main_effects()]))
        coupled = list(self.function.by_value) if self.learns_values else []
        return GradientSums(fine, [effect for effect in others if effect not in active], coupled)

    def step(
        self,
        gradient: Gradient,
        curvature: Curvature,
        jumps: Mapping[Effect, Floats] = {},
        unseen: float = 0.0,
    ) -> float:
        """Move to the posterior mean under a quadratic loss, and return the χ² of that move.

        `jumps` has the scores of effects at edges that are not yet among the candidates. Each
        coefficient moves as if `unseen` more rows held it back, for a curvature that may lack them.
        """
        return self.prepared_step(gradient, curvature, jumps, unseen)()

    def prepared_step(
        self,
        gradient: Gradient,
        curvature: Curvature,
        jumps: Mapping[Effect, Floats] = {},
        unseen: float = 0.0,
    ) -> Callable[[], float]:
        """Choose the effects of a `step` and sum their curvature. The result takes that step.

        Functions that share a `curvature` must be prepared in a fixed order, since the last bits of
        its sums depend on who asks first. Their steps may then run side by side.
        """
        rivals = self._rivals_without_seams(gradient)
        tried = [*chain(*rivals.values()), *jumps, *self._worth_trying(gradient, curvature)]
        new = self._affordable(list(dict.fromkeys(tried)))
        tables = list(self.function.by_value.values()) if self.learns_values else []
        if tables:  # they take up the scores of any curve that they can follow, and so hide it
            possible = map(self._candidates.effect, self._candidates.curves.values())
            new += [e for e in possible if e not in new and e not in self._coefficients]
        before = self._coefficients | {e: np.zeros((len(self._loadings), e.size)) for e in new}
        scores = np.hstack([jumps[e] if e in jumps else gradient.scores[e] for e in before])

        information = self._information(list(before), gradient, curvature)
        self._steps += 1
        # Several tables take turns, since each alone can take up nearly all of the information.
        self._coupled = [tables[self._steps % len(tables)]] if tables else []
        couplings = [Coupling(table, list(before), curvature) for table in self._coupled]
        for coupling in couplings:
            information -= coupling.absorbed(self._loadings, gradient.dispersion)
            scores = scores - coupling.left_to_table(gradient.by_value[coupling.table.control])
        start, slope = _side_by_side(before), self._slope(scores, gradient)
        # A smooth interaction may have stood in for one at an edge, and a jump at a seam for a
        # band. So they have their turn after those.
        at_edges = {e.features for e in new if e.edges and len(e.factors) > 1}
        stand_ins = {e for e in before if not e.edges and e.features in at_edges} | set(rivals)
        priors = {
            (effect, part): own
            for (effect, part), own in self.priors.items()
            if effect in before and effect not in stand_ins
        }
        posterior = Posterior(
            list(before), information, slope + information @ start.ravel(), priors
        )

        def step() -> float:
            self._choose_priors(posterior, list(before), new, curvature)
            self._hold_back(posterior, start, unseen / curvature.pool.sizes, gradient, curvature)
            mean = posterior.mean()
            self.priors = {
                block: prior for block, prior in posterior.priors.items() if block[0].factors
            }
            after = posterior.by_effect(mean)
            after[CONSTANT] += before[CONSTANT]
            self._before_step, self.copies = self._coefficients, gradient.copies
            self._set(after)
            move = mean - start.ravel()
            for coupling in couplings:
                moved = coupling.after(self._loadings @ move.reshape(start.shape))
                self.set_table(moved.control, moved)
            return float(move @ information @ move)

        return step

    def posterior(
        self, gradient: Gradient, curvature: Curvature, sizes: Floats
    ) -> tuple[Posterior, list[Block]]:
        """That of the fit as it stands, and the differences between the samples that it left out.

        Those are a curve in any input, and the difference in each effect that it has. The
        `gradient` is that of `sizes` rows. A few more rows hold each coefficient where it is, lest
        one that no row measures be as uncertain as its prior, which can be vast.
        """
        sides, curves = len(self._loadings), self._candidates.curves.values()
        zeros = {e: np.zeros((sides, e.size)) for e in map(self._candidates.effect, curves)}
        held = self._coefficients | {
            e: own for e, own in zeros.items() if e not in self._coefficients
        }
        information = self._information(list(held), gradient, curvature)
        slope = self._slope(np.hstack([gradient.scores[effect] for effect in held]), gradient)
        score = slope + information @ _side_by_side(held).ravel()
        priors = {block: own for block, own in self.priors.items() if block[0] in held}
        left_out = [
            block
            for block in product(list(held)[1:], range(1, sides))
            if block not in priors and self._needed_evidence(curvature, block) < np.inf
        ]
        posterior, shares = (
            Posterior(list(held), information, score, priors),
            constants.ANCHOR_ROWS / sizes,
        )
        self._hold_back(posterior, _side_by_side(held), shares, gradient, curvature)
        return posterior, left_out

    def responses(
        self, scores: Mapping[Effect, Floats], gradient: Gradient, curvature: Curvature
    ) -> tuple[dict[Effect, Floats], dict[Effect, Floats]]:
        """How further `scores` would move the effects that it has, and how the `gradient` would."""
        effects, start = list(self._coefficients), _side_by_side(self._coefficients).ravel()
        information = self._information(effects, gradient, curvature)
        priors = {block: own for block, own in self.priors.items() if block[0] in effects}

        def response(own: Mapping[Effect, Floats], start: Floats) -> dict[Effect, Floats]:
            slope = self._slope(np.hstack([own[effect] for effect in effects]), gradient)
            posterior = Posterior(effects, information, slope + information @ start, priors)
            return posterior.by_effect(posterior.mean() - start)

        return response(scores, 0 * start), response(gradient.scores, start)

    def set_table(self, control: ManyValues, table: ValueTable | None) -> None:
        """Give the function these terms for the values of a control, or none."""
        tables = {**self.function.by_value, control: table}
        by_value = {key: own for key in self.many if (own := tables.get(key))}
        self.function = replace(self.function, by_value=by_value)

    def shorten_step(self, kept: float) -> None:
        """Keep only this share of the latest step."""
        after, before = self._coefficients, self._before_step
        between = {
            effect: kept * after.get(effect, 0) + (1 - kept) * np.asarray(before.get(effect, 0))
            for effect in after | before
        }
        self._set(between)
        for old in self._coupled:
            means = kept * self.function.by_value[old.control].means + (1 - kept) * old.means
            self.set_table(old.control, replace(old, means=means))

    def shift(self, effect: Effect, by_side: Floats) -> None:
        """Add `[side, coefficient]` to an effect that the function has."""
        moved = self._coefficients[effect] + np.linalg.solve(self._loadings, by_side)
        self._set(self._coefficients | {effect: moved})

    def follow_edges(self, edges: Collection[Edge]) -> None:
        """Take note that edges have moved, and drop the effects at any but these."""
        self.keep(lambda effect: set(effect.edges) <= set(edges))

    def keep(self, is_wanted: Callable[[Effect], bool]) -> None:
        kept = {effect: own for effect, own in self._coefficients.items() if is_wanted(effect)}
        self.priors = {block: prior for block, prior in self.priors.items() if block[0] in kept}
        self._set(kept)

    def boost(self, grower: TreeGrower, scores: RowScores, curvature: Curvature) -> bool:
        """Take a Newton step with trees, for each part in turn. Returns whether any helped."""
        added: list[Boost] = []
        for part in range(len(self._loadings)):

            def by_row(chunk: Chunk, part: int = part) -> tuple[Floats, Floats]:
                weights, loadings = curvature.weights(chunk), self._loadings[chunk.side]
                taken = sum(loadings[boost.part] * boost.trees(chunk) for boost in added)
                left = chunk.weights * scores(chunk) - weights * taken
                return loadings[part] * left, loadings[part] ** 2 * weights

            forests = (own.trees.forest for own in self.function.boosts if own.part == part)
            grown = sum(len(forest.tree_leaves) for forest in forests)
            if trees := grower.grow(by_row, part, grown):
                added.append(Boost(trees, part))
        if added:
            self.function = replace(self.function, boosts=(*self.function.boosts, *added))
        return bool(added)

    def _choose_priors(
        self, posterior: Posterior, effects: list[Effect], new: list[Effect], curvature: Curvature
    ) -> None:
        """Judge all `effects` but the first, which is the constant. The `new` ones go first."""
        needed_evidence = partial(self._needed_evidence, curvature)
        parts = range(len(self._loadings))
        found = posterior.judge(list(product(new, parts)), needed_evidence)
        # New effects are judged again with the old ones, since each changes the others' evidence.
        # An interaction of several coefficients that failed is costly, and waits for the next step.
        held = {effect for effect, _ in posterior.priors}
        waiting = {e for e in new if len(e.factors) > 1 and e.size > 1} - held
        again = [effect for effect in effects[1:] if effect not in waiting]
        # A jump could stand in for a weak slope, so it is judged first, and beside a free one.
        lone = [effect for effect in again if effect.edges and len(effect.factors) == 1]
        curves = [e for e in again if e.is_curve and e.features in [own.features for own in lone]]
        posterior.priors |= posterior.lines(list(product(curves, parts)))
        again = list(dict.fromkeys([*lone, *again]))
        curvature.pool.run.report()
        found |= posterior.judge(list(product(again, parts)), needed_evidence)
        kept = {block: own if block in posterior.priors else 0.0 for block, own in found.items()}
        self.evidence = {e: max(kept[e, part] for part in parts) for e in effects[1:]}
        # Slopes in correlated inputs can show together and not alone. So try all, and then prune.
        slopes = [(e, part) for e in effects for part in parts if e.is_curve]
        posterior.try_slopes(slopes, needed_evidence)

    def _hold_back(
        self,
        posterior: Posterior,
        start: Floats,
        shares: Floats,
        gradient: Gradient,
        curvature: Curvature,
    ) -> None:
        """Add a measurement of each coefficient at `start`, by these shares of all rows."""
        by_part = self._loadings.T**2 @ (shares * curvature.totals / gradient.dispersion)
        posterior.hold_back(np.repeat(by_part, start.shape[1]), start.ravel())

    def _information(
        self, effects: Sequence[Effect], gradient: Gradient, curvature: Curvature
    ) -> Floats:
        """That of both samples, on the coefficients numbered by part and effect."""
        by_side = curvature.matrix(effects).swapaxes(0, 1)  # [coefficient, side, coefficient]
        products = self._loadings.T[:, None] * self._loadings.T / gradient.dispersion
        size = len(by_side) * len(self._loadings)
        return np.asarray((products[:, None] @ by_side).reshape(size, size))

    def _slope(self, scores: Floats, gradient: Gradient) -> Floats:
        """That of the log likelihood in the same coefficients, from `[side, coefficient]`."""
        return np.asarray((self._loadings.T @ (scores / gradient.dispersion[:, None])).ravel())

    def _affordable(self, effects: Sequence[Effect]) -> list[Effect]:
        """The main effects, and the first interactions up to the one that exceeds the budget."""
        kept, room = [], self.room
        for effect in effects:
            if len(effect.factors) == 1 or room > 0:
                kept.append(effect)
            if len(effect.factors) > 1:
                room -= effect.size
        return kept

    def _rivals_without_seams(self, gradient: Gradient) -> dict[Effect, list[Effect]]:
        """For each effect that jumps at a seam, new ones that could do its work and do not."""
        inactive = gradient.scores.keys() - self._coefficients.keys()
        rivals = {
            effect: [own for own in self._candidates.closed(effect) if own in inactive]
            for effect in self._coefficients
        }
        return {effect: own for effect, own in rivals.items() if own}

    def _worth_trying(self, gradient: Gradient, curvature: Curvature) -> list[Effect]:
        inactive = [effect for effect in gradient.scores if effect not in self._coefficients]
        needed = self._candidates.needed_evidence
        return promising(inactive, gradient, curvature, self._loadings, needed)

    def _needed_evidence(self, curvature: Curvature, block: Block) -> float:
        """The evidence that keeps a block.

        It is infinite in a region of too few rows, where the loss is far from quadratic.
        """
        effect, part = block
        if effect.edges:
            rows = curvature.rows_within(effect)
            least = self._least_rows
            if effect.size > 1:
                least = max(least, constants.ROWS_PER_SPLINE)
            if (rows.min() if part else rows.sum()) < least:
                return np.inf
        return self._candidates.needed_evidence(effect)

    def _set(self, coefficients: dict[Effect, Floats]) -> None:
        self._coefficients: dict[Effect, Floats] = {
            effect: own for effect, own in coefficients.items() if own.any() or not effect.factors
        }
        tables = {effect: effect.table(own) for effect, own in self._coefficients.items()}
        self.function = replace(self.function, tables=tables)


def _side_by_side(coefficients: Mapping[Effect, Floats]) -> Floats:
    """`[part, coefficient]`. The constants have no prior, so they count from where they are."""
    joined = np.hstack(list(coefficients.values()))
    joined[:, 0] = 0
    return joined
