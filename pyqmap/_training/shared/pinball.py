"""All quantiles of all samples at once, and Newton steps on their pinball loss."""

from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.base import QuantileModel, exact_base
from pyqmap._training.shared.boosting import TreeGrower
from pyqmap._training.shared.function import loadings_for
from pyqmap._training.shared.modes import Modes, neighbours
from pyqmap._training.shared.pool import Chunk
from pyqmap._training.shared.regression import Regression, Search
from pyqmap._training.shared.start import LocationScale, describe, widths

_BLOCK = 4096


class Derivatives(NamedTuple):
    loss: Floats  # [row]
    by_level: Floats  # [level]: Σ w ψ
    near: Floats  # [level]: the weight within the bandwidth
    scores: Floats  # [mode, row]


class PinballFit:
    def __init__(self, start: LocationScale, alphas: Floats) -> None:
        self.pool = pool = start.pool
        self._candidates = start.candidates
        self._first = start.location.function, start.log_width.function
        flat = QuantileModel(*self._first, {}, np.zeros((pool.sides, 1)), np.zeros((0, 1)))
        levels = neighbours(alphas)
        quantiles = exact_base(pool, flat, np.tile(levels.ravel(), (pool.sides, 1, 1)))
        quantiles = quantiles.reshape(pool.sides, *levels.shape)
        self.base = quantiles[:, 1]
        self.modes = Modes(alphas, np.average(quantiles, axis=0, weights=pool.sizes))
        loadings, zeros = loadings_for(pool.sizes), np.zeros(pool.sides)
        shapes = [Regression(start.candidates, loadings, zeros) for _ in range(2, constants.MODES)]
        self.regressions = [start.location, start.log_width, *shapes]
        self.curvatures = [start.location_curvature()] + [start.even] * (constants.MODES - 1)
        self._densities = np.tile(self.modes.densities, (pool.sides, 1))
        self._loss = np.inf
        self._earlier_base = self.base

    @property
    def model(self) -> QuantileModel:
        location, log_width, *shapes = (regression.function for regression in self.regressions)
        base = self.base.copy()
        varying = {}
        for mode, shape in enumerate(shapes, start=2):
            if shape.varies:
                varying[mode] = shape
            else:
                base += np.outer(shape.constants, self.modes.basis[mode])
        return QuantileModel(location, log_width, varying, base, self.modes.basis)

    def derivatives(self, model: QuantileModel, count: int, chunk: Chunk) -> Derivatives:
        modes, single = self.modes, np.float32
        first_widths, own = widths(self._first[1], chunk), widths(model.log_width, chunk)
        first_location = self._first[0](chunk)
        reach = 1e4 * first_widths
        values = np.clip(chunk.values, first_location - reach, first_location + reach)
        residuals = ((values - model.location(chunk)) / own).astype(single)
        ratios = (own / first_widths).astype(single)
        shapes = np.array([np.ones(len(chunk)), *(s(chunk) for s in model.shapes.values()), residuals], single)
        design = np.vstack([-model.base[chunk.side], -modes.basis[list(model.shapes)], np.ones(len(modes.alphas))])
        design = (design / modes.bandwidths).T.astype(single)
        shapes *= ratios
        weights = chunk.weights.astype(single)
        sizes = self.pool.positive_weights(chunk).astype(single)
        tilt = modes.alphas - 0.5
        by_loss = (modes.loss_weights * modes.bandwidths)
        linear, curved = (by_loss * tilt).astype(single), (by_loss / 2).astype(single)
        projection = modes.basis[:count] * modes.loss_weights
        offsets, projection = projection @ tilt, (projection / 2).astype(single)
        loss, scores = np.empty(len(chunk)), np.empty((count, len(chunk)))
        by_level, near = np.zeros((2, len(tilt)))
        for first in range(0, len(chunk), _BLOCK):
            rows = slice(first, first + _BLOCK)
            gaps = design @ shapes[:, rows]
            clipped = np.clip(gaps, -1, 1)
            near += (clipped == gaps).astype(single) @ sizes[rows]
            by_level += clipped @ weights[rows]
            scores[:, rows] = projection @ clipped
            total = linear @ gaps
            gaps -= 0.5 * clipped
            gaps *= clipped
            loss[rows] = total + curved @ gaps
        scores += offsets[:, None]
        stiffness = (modes.basis[:count] ** 2 * modes.loss_weights) @ self._densities[chunk.side]
        scores /= stiffness[:, None]
        scores[1] /= modes.stretch
        scores[0] = (scores[0] - modes.shift * scores[1]) / first_widths
        return Derivatives(loss, tilt * chunk.weights.sum() + by_level / 2, near, scores)

    def step(self, search: Search) -> float:
        count = min(max(self.model.shapes, default=1) + constants.LOOKAHEAD + 1, constants.MODES)
        regressions = self.regressions[:count]
        for halving in range(constants.HALVINGS + 2):
            model = self.model
            plans = [r.plan(search if r.function.varies or k < 3 else min(search, Search.MAIN_EFFECTS)) for k, r in enumerate(regressions)]

            def sums(chunk: Chunk) -> list[Floats]:
                found = self.derivatives(model, count, chunk)
                by_plan = (s for plan, own in zip(plans, found.scores) for s in plan.sums(chunk, own))
                return [found.loss @ chunk.weights, found.by_level, found.near, *by_plan]

            loss, by_level, near, *rest = self.pool.total(sums)
            if constants.DEBUG: print("   loss", loss.sum() - self._loss)
            if loss.sum() <= self._loss + constants.SLACK or halving > constants.HALVINGS:
                break
            kept = 0.5 if halving < constants.HALVINGS else 0.0
            self.base = kept * self.base + (1 - kept) * self._earlier_base
            for regression in self.regressions:
                regression.halve(kept)
        self._loss, self._earlier_base = loss.sum(), self.base
        for regression in self.regressions:
            regression.remember()
        sizes, modes = self.pool.sizes[:, None], self.modes
        self._densities = np.maximum(near / sizes / (2 * modes.bandwidths), 0.5 * modes.densities)
        move = by_level / sizes / self._densities
        self.base = self.base + move - (move @ modes.duals[:count].T) @ modes.basis[:count]
        moved = 0.0
        for regression, plan, curvature in zip(regressions, plans, self.curvatures):
            size = 2 + len(plan.fine) + len(plan.coarse)
            moved += regression.step(plan, rest[:size], curvature)
            rest = rest[size:]
        if constants.DEBUG: print("pin", search, moved, *map(describe, regressions))
        return moved

    def boost(self, grower: TreeGrower) -> bool:
        model = self.model
        modes = [0, 1, *model.shapes]
        count = max(modes) + 1
        class Key: pass
        key = Key()
        grown = False
        for mode in modes:
            def scores(chunk: Chunk) -> Floats:
                return chunk.memo(key, lambda c: self.derivatives(model, count, c).scores)[mode]
            grown |= self.regressions[mode].boost(grower, scores, self.curvatures[mode])
        return grown

    def settle(self, grower: TreeGrower) -> None:
        settled = max(constants.SETTLED * self.pool.sizes.sum(), constants.SETTLED_CHI2)
        for _ in range(constants.MAX_STEPS):
            if self.step(Search.INTERACTIONS) < settled:
                break
        for _ in range(constants.TREE_ROUNDS):
            if not self.boost(grower):
                break
            self.step(Search.INTERACTIONS)
            self.step(Search.NOTHING)
