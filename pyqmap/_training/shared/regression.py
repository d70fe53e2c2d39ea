"""One weighted least-squares step: refit a surface's tables, then add trees for what is left."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from pyqmap._training.learner import Floats
from pyqmap._training.shared.boosting import Booster, Growth
from pyqmap._training.shared.pool import Pool
from pyqmap._training.shared.smoother import Smoother
from pyqmap._training.shared.surface import COMMON, DIFFERENCE, Surface
from pyqmap._training.shared.terms import Term

_GROWTH = (
    Growth({"learning_rate": 0.4, "num_leaves": 16}, price=2e-5),
    Growth({"learning_rate": 0.3, "num_leaves": 6}, price=2e-6),
)
_MIN_EVIDENCE = {1: 1.0, 2: 2.5}  # the log Bayes factor that a curve or a sheet needs
_SHEET_FEATURES = 6  # sheets are tried among this many features, those with the strongest curves
_MAX_PASSES = 12
_SETTLED_CHI_SQUARE = 40.0
_SETTLED = 0.0005  # the share of the residuals' mean square that a last pass may still explain


class _Fitter(NamedTuple):
    """A term under one set of weights."""

    term: Term
    weights: Floats  # [sample, cell]
    contrast: Floats  # [sample, cell]: turns totals into those of the difference
    smoothers: list[Smoother]  # COMMON, and DIFFERENCE if there are two samples


class Regression:
    """Steps under one `precision`, which is 1 / width² for residuals in the target's units."""

    def __init__(self, pool: Pool, precision: Floats | float = 1.0) -> None:
        self.pool, self.weights = pool, pool.weights * precision
        self._variances = self.weights * pool.weights  # of a weighted residual, up to a factor
        self._totals = pool.by_sample(self.weights)
        self._fitters: dict[tuple[int, ...], _Fitter] = {}

    def step(
        self, surface: Surface, residuals: Floats, sheets: bool, booster: Booster | None = None
    ) -> None:
        """Move `surface` towards `surface + residuals`. New sheets and trees are optional."""
        surface.repivot(float(self._totals[1:].sum() / self._totals.sum()))
        left = residuals * self.pool.signs
        surface.values += left
        self._backfit(surface, left, [(feature,) for feature in self.pool.features])
        if sheets:
            self._backfit(surface, left, self._sheets(surface))
        if booster:
            for part in range(len(self.pool.rows)):
                self._boost(surface, left, booster, part)
        surface.values -= left

    def _backfit(self, surface: Surface, left: Floats, first: list[tuple[int, ...]]) -> None:
        """Refit each table in turn to what the others leave (Hastie and Tibshirani, 1986)."""
        terms = first
        for number in range(_MAX_PASSES):
            shifts = self.pool.by_sample(self.weights * left) / self._totals
            surface.constants += shifts
            for rows, shift in zip(self.pool.rows, shifts, strict=True):
                left[rows] -= shift
            weighted = self.weights * left
            squares = float(np.einsum("i,i", weighted, left))
            noise = max(float(np.einsum("i,i", weighted, weighted) / self._variances.sum()), 1e-100)
            earlier = (surface.copy(), left.copy()) if number % 3 == 1 else None
            moved = sum(self._refit(surface, features, left, weighted, noise) for features in terms)
            if moved <= max(_SETTLED * squares, _SETTLED_CHI_SQUARE * noise):
                break
            if earlier:
                self._extrapolate(surface, left, *earlier, noise)
            terms = sorted({*surface.tables, *(f for f in first if len(f) == 1)})

    def _extrapolate(
        self, surface: Surface, left: Floats, earlier: Surface, was_left: Floats, noise: float
    ) -> None:
        """Go on as the last pass went. With correlated features, each goes only part of the way."""
        moves = was_left - left
        pull, size = (float(np.einsum("i,i,i", self.weights, moves, v)) for v in (left, moves))
        if pull > 0 and pull**2 > _SETTLED_CHI_SQUARE * noise * size:
            surface.move_back(earlier, -pull / size)
            left -= pull / size * moves

    def _refit(
        self, surface: Surface, key: tuple[int, ...], left: Floats, weighted: Floats, noise: float
    ) -> float:
        """Refit one table, update `left` and `weighted`, and return the squares that moved.

        The difference comes first, from a comparison within each cell. So it does not depend on
        how well the common part fits, nor on how the samples are spread over the cells.
        """
        self.pool.pause()
        term, weights, contrast, smoothers = self._fitter(key)
        was_active = key in surface.tables
        new = np.zeros((2, weights.shape[1]))
        old = surface.by_sample(surface.tables.pop(key, new))
        totals = self.pool.histograms(term, weighted) + weights * old
        shifts, levers = np.zeros(len(totals)), surface.levers
        if len(totals) == 2:
            gaps = (contrast * totals).sum(axis=0)
            new[DIFFERENCE] = smoothers[DIFFERENCE].fit(gaps, noise, _MIN_EVIDENCE[len(key)])
            shifts = levers * self._mean_gap(gaps, contrast[1] * weights[1], old[1] - old[0])
            totals -= weights * (levers[:, None] * new[DIFFERENCE] + shifts[:, None])
        new[COMMON] = smoothers[COMMON].fit(totals.sum(axis=0), noise, _MIN_EVIDENCE[len(key)])
        if new.any():
            surface.tables[key] = new
        elif not was_active:
            return 0.0
        shifts += totals.sum() / weights.sum()
        surface.constants += shifts
        moves = surface.by_sample(new) + shifts[:, None] - old
        for rows, move in zip(self.pool.rows, moves, strict=True):
            left[rows] -= move.take(term.cells[rows])
        np.multiply(self.weights, left, out=weighted)
        return float((weights * moves**2).sum())

    def _mean_gap(self, gaps: Floats, weights: Floats, old: Floats) -> float:
        """The mean difference between the samples, held near `old` where they hardly overlap."""
        hold = 0.05 / (1 / self._totals).sum()
        before = (weights * old).sum() / weights.sum() if weights.any() else 0.0
        return float((gaps.sum() + hold * before) / (weights.sum() + hold))

    def _fitter(self, key: tuple[int, ...]) -> _Fitter:
        if key not in self._fitters:
            term = self.pool.term(key)
            weights = self.pool.histograms(term, self.weights)
            variances = self.pool.histograms(term, self._variances)
            smoothers = [Smoother(term, weights.sum(axis=0), variances.sum(axis=0))]
            contrast = weights[::-1] / np.maximum(weights.sum(axis=0), 1e-300)
            if len(weights) == 2:
                contrast[0] *= -1
                spread = (contrast**2 * variances).sum(axis=0)
                sim, data = self.pool.histograms(term, self.pool.weights)
                # A difference cannot be measured where one sample ends, so it must not run off.
                held = term.flat_beyond(sim * data / np.maximum(sim + data, 1e-300))
                smoothers.append(Smoother(held, contrast[1] * weights[1], spread))
            self._fitters[key] = _Fitter(term, weights, contrast, smoothers)
        return self._fitters[key]

    def _sheets(self, surface: Surface) -> list[tuple[int, ...]]:
        def strength(feature: int) -> float:
            table = surface.tables.get((feature,))
            return 0.0 if table is None else float(table.var(axis=1).sum())

        strongest = sorted(self.pool.features, key=strength, reverse=True)[:_SHEET_FEATURES]
        known = (key for key in surface.tables if len(key) == 2)
        return sorted({*known, *combinations(sorted(strongest), 2)})

    def _boost(self, surface: Surface, left: Floats, booster: Booster, part: int) -> None:
        levers = 1.0 if part == COMMON else self.pool.by_row(surface.levers)
        if part == DIFFERENCE and not 1e-6 < surface.pivot < 1 - 1e-6:
            return
        weights = self.weights * levers**2
        if grown := booster.grow(left / levers, weights, _GROWTH[part], surface.trees(part)):
            surface.forests[part].append(grown[0])
            left -= levers * grown[1]
