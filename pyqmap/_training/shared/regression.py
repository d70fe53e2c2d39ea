"""Fit one additive function by Newton steps, choosing its effects on the way."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.boosting import TreeGrower
from pyqmap._training.shared.candidates import Candidates
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.edges import jump_chi_squares
from pyqmap._training.shared.effects import CONSTANT, Effect
from pyqmap._training.shared.factors import Edge
from pyqmap._training.shared.function import AdditiveFunction, Boost
from pyqmap._training.shared.pool import Chunk
from pyqmap._training.shared.posterior import Block, Posterior
from pyqmap._training.shared.shrinkage import Shrinkage


class Search(IntEnum):
    """Which new effects a step looks for."""

    NOTHING = 0
    MAIN_EFFECTS = 1
    INTERACTIONS = 2


class Regression:
    def __init__(
        self, candidates: Candidates, loadings: Floats, start: Floats, everywhere: bool = False
    ) -> None:
        self._candidates, self._loadings, self._everywhere = candidates, loadings, everywhere
        self._priors: dict[Block, Floats] = {}
        self.copies = np.ones(len(start))
        self._set({CONSTANT: np.linalg.solve(loadings, start)[:, None]}, ())
        self.remember()

    def _set(self, coefficients: dict[Effect, Floats], boosts: tuple[Boost, ...]) -> None:
        self._coefficients = coefficients
        tables = {effect: effect.table(own) for effect, own in coefficients.items()}
        self.function = AdditiveFunction(self._loadings, tables, boosts)

    def remember(self) -> None:
        self._earlier = self._coefficients, self.function.boosts

    def refresh(self) -> None:
        self._set(self._coefficients, self.function.boosts)

    def halve(self, kept: float = 0.5) -> None:
        earlier, boosts = self._earlier
        coefficients = {
            e: kept * self._coefficients.get(e, 0) + (1 - kept) * earlier.get(e, 0)
            for e in ({**self._coefficients, **earlier} if kept else earlier)
        }
        added = [b._replace(factor=kept * b.factor) for b in self.function.boosts[len(boosts) :]]
        self._set(coefficients, (*boosts, *added) if kept else boosts)

    def plan(self, search: Search) -> "Plan":
        active = list(self._coefficients)
        main = self._candidates.main_effects() if search else []
        others = []
        if search >= Search.INTERACTIONS:
            others = self._candidates.interactions(active, self._everywhere)
        fine = list(dict.fromkeys([*active, *main]))
        return Plan(fine, [e for e in others if e not in self._coefficients], search)

    def step(self, plan: "Plan", sums: Sequence[Floats], curvature: Curvature) -> float:
        by_group, squares, *histograms = sums
        grouped = np.square(by_group).sum(axis=1)
        self.copies = np.maximum(grouped / np.maximum(squares, 1e-300), 1)
        noise = np.maximum(squares * self.copies / curvature.totals, 1e-200)
        histograms = dict(zip([*plan.fine, *plan.coarse], histograms, strict=True))
        scores = {e: e.project(histograms[e], False) for e in plan.fine}
        scores |= {e: e.project(histograms[e], True) for e in plan.coarse}

        new = self._admitted(scores, curvature, noise)
        jumps = self._jumps(histograms, curvature, noise) if plan.search else {}
        scores |= jumps
        before = dict(self._coefficients)
        for effect in (*new, *jumps):
            before[effect] = np.zeros((len(noise), effect.size))
        effects = list(before)

        matrix = curvature.matrix(effects) / noise[:, None, None]
        size, loadings = matrix.shape[1], self._loadings
        information = np.einsum("sp,sq,sij->piqj", loadings, loadings, matrix, optimize=False)
        information = information.reshape(len(noise) * size, -1)
        old = np.hstack([before[effect] for effect in effects])
        old[:, 0] = 0  # the constants have no prior, so they are counted from where they are
        gradient = loadings.T @ (np.hstack([scores[e] for e in effects]) / noise[:, None])
        score = gradient.ravel() + information @ old.ravel()

        parts = range(len(noise))
        flat = {(CONSTANT, p): np.array([[1e6 / np.sqrt(information[p * size, p * size])]]) for p in parts}
        known = {block: prior for block, prior in self._priors.items() if block[0] in before}
        posterior = Posterior(effects, information, score, flat | known)
        for effect in (*new, *jumps):
            for part in parts:
                posterior.judge((effect, part), self._needed(effect))
        for effect in effects[1:]:
            for part in parts:
                needed = constants.EDGE_EVIDENCE if effect in jumps else self._needed(effect)
                if effect in jumps and any((effect, p) in posterior.priors for p in range(part)):
                    needed = self._needed(effect)
                posterior.judge((effect, part), needed)
        self._priors = {block: prior for block, prior in posterior.priors.items() if block[0].factors}
        mean = posterior.mean()
        move = mean - old.ravel()
        coefficients = {}
        for effect in effects:
            own = np.array([mean[posterior.spans[effect, part]] for part in parts])
            if not effect.factors:
                coefficients[effect] = own + before[effect]
            elif own.any():
                coefficients[effect] = own
        self._candidates.edges += [e.factors[0].edges[0] for e in jumps if e in coefficients]
        self._set(coefficients, self.function.boosts)
        return float(move @ information @ move)

    def _needed(self, effect: Effect) -> float:
        return constants.MAIN_EVIDENCE if len(effect.factors) == 1 else constants.INTERACTION_EVIDENCE

    def _admitted(self, scores: dict[Effect, Floats], curvature: Curvature, noise: Floats) -> list[Effect]:
        inactive = [effect for effect in scores if effect not in self._coefficients]
        evidence = {}
        mean_scores = scores[CONSTANT] / curvature.totals[:, None]
        pooled = float(noise @ curvature.totals / curvature.totals.sum())
        for effect, (block, overlap) in zip(inactive, curvature.own(inactive), strict=True):
            score = scores[effect] - overlap * mean_scores
            found = []
            for part, loading in enumerate(self._loadings.T):
                if (effect, part) not in curvature.screens:
                    centred = block - overlap[:, :, None] * overlap[:, None] / curvature.totals[:, None, None]
                    information = np.tensordot(loading**2, centred, 1)
                    rounding = 1e-10 * np.einsum("pik,pik->p", effect.priors[part], np.tensordot(loading**2, block, 1) @ effect.priors[part])[:, None]
                    curvature.screens[effect, part] = Shrinkage(effect.priors[part], information, rounding)
                spread = (loading**2 * curvature.totals) @ noise / (loading**2 @ curvature.totals)
                found.append(curvature.screens[effect, part].evidence(loading @ score / np.sqrt(spread)))
            evidence[effect] = max(found) - self._needed(effect)
        ranked = sorted((e for e in inactive if evidence[e] > 0), key=evidence.__getitem__, reverse=True)
        interactions = [effect for effect in ranked if len(effect.factors) > 1]
        return [e for e in ranked if len(e.factors) == 1] + interactions[: constants.NEW_INTERACTIONS]

    def _jumps(self, histograms: dict[Effect, Floats], curvature: Curvature, noise: Floats) -> dict[Effect, Floats]:
        candidates, found = self._candidates, {}
        curves = [candidates.effect(spline) for spline in candidates.curves.values()]
        for effect, weights in zip(curves, curvature.histograms(curves), strict=True):
            [spline] = effect.factors
            edges = [e.threshold for e in candidates.edges if e.feature == spline.feature]
            if len(edges) >= constants.MAX_EDGES:
                continue
            means = candidates.inputs[spline.feature].means
            known = np.searchsorted(means, edges, "right") - 1
            best, where = constants.EDGE_HINT, None
            for part, loading in enumerate(self._loadings.T):
                information, score = loading**2 / noise @ weights, loading / noise @ histograms[effect]
                prior = self._priors.get((effect, part))
                if prior is None:
                    prior = effect.priors[part][min(1, len(effect.priors[part]) - 1)]
                    prior = prior[:, :6] * np.sqrt(1e4 / information.sum())
                elif effect in self._coefficients:
                    score = score + information * self.function.tables[effect][part]
                chi_squares = jump_chi_squares(score, information, spline.basis @ prior, known)
                if chi_squares.max() > best:
                    best, where = chi_squares.max(), int(chi_squares.argmax())
            if where is not None:
                region = candidates.region(Edge(spline.feature, float(spline.thresholds[where])))
                inside = (np.arange(len(means)) > where) ^ region.has_lowest
                found[candidates.effect(region)] = histograms[effect][:, inside].sum(axis=1, keepdims=True)
        return found

    def boost(self, grower: TreeGrower, scores: Callable[[Chunk], Floats], curvature: Curvature) -> bool:
        added: list[Boost] = []
        for part, loading in enumerate(self._loadings.T):

            def by_row(chunk: Chunk) -> tuple[Floats, Floats]:
                weights, own = curvature.weights(chunk), loading[chunk.side]
                left = chunk.weights * scores(chunk)
                for trees, earlier, _ in added:
                    left = left - weights * self._loadings[chunk.side, earlier] * trees(chunk)
                return own * left, own**2 * weights

            grown = sum(len(b.trees.forest.tree_leaves) for b in self.function.boosts if b.part == part)
            if trees := grower.grow(by_row, constants.TREE_PRICE[part], grown):
                added.append(Boost(trees, part))
        if added:
            self._set(self._coefficients, (*self.function.boosts, *added))
        return bool(added)


class Plan(NamedTuple):
    fine: list[Effect]
    coarse: list[Effect]
    search: Search

    def sums(self, chunk: Chunk, scores: Floats) -> list[Floats]:
        weighted = chunk.weights * scores
        return [
            np.bincount(chunk.groups, weighted, constants.GROUPS),
            weighted @ weighted,
            *(effect.histogram(chunk, weighted, False) for effect in self.fine),
            *(effect.histogram(chunk, weighted, True) for effect in self.coarse),
        ]


def newton_step(regression: Regression, scores: Callable[[Chunk], Floats], curvature: Curvature, search: Search) -> float:
    plan = regression.plan(search)
    sums = curvature.pool.total(lambda chunk: plan.sums(chunk, scores(chunk)))
    return regression.step(plan, sums, curvature)
