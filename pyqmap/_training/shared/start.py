"""A first, robust fit of the location and the log width, by Huber regressions in turn."""

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.boosting import TreeGrower
from pyqmap._training.shared.candidates import Candidates
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.edges import place_edge
from pyqmap._training.shared.function import AdditiveFunction, loadings_for
from pyqmap._training.shared.pool import Chunk, Pool
from pyqmap._training.shared.regression import Regression, Search, newton_step

_MEAN_LOG = -0.55


def widths(log_width: AdditiveFunction, chunk: Chunk) -> Floats:
    return np.exp(np.clip(log_width(chunk), -200, 200))


class LocationScale:
    def __init__(self, pool: Pool, candidates: Candidates, centres: Floats, scales: Floats) -> None:
        self.pool, self.candidates = pool, candidates
        precisions = pool.sizes / scales**2
        self.location = Regression(candidates, loadings_for(precisions), centres, everywhere=True)
        self.log_width = Regression(candidates, loadings_for(pool.sizes), np.log(scales))
        self.even = Curvature(pool, lambda chunk: 1.0)

    def widths(self, chunk: Chunk) -> Floats:
        return widths(self.log_width.function, chunk)

    def residuals(self, chunk: Chunk) -> Floats:
        """Standardised: in widths from the location."""
        return np.asarray((chunk.values - self.location.function(chunk)) / self.widths(chunk))

    def location_curvature(self) -> Curvature:
        log_width = self.log_width.function
        return Curvature(self.pool, lambda chunk: widths(log_width, chunk) ** -2)

    def settle(self, search: Search, grower: TreeGrower | None = None) -> None:
        for _ in range(constants.MAX_STEPS):
            curvature = self.location_curvature()
            moved = 0.0
            known = len(self.candidates.edges)
            if grower and self.location.boost(grower, self._location_scores, curvature):
                moved = np.inf
            if grower and not moved:
                break
            moved += newton_step(self.location, self._location_scores, curvature, search)
            if not grower:
                self._place_edges()
            moved += newton_step(self.log_width, self._width_scores, self.even, search)
            if constants.DEBUG: print("start", search, moved / self.pool.sizes.sum(), describe(self.location), describe(self.log_width), [(e.feature, round(e.threshold, 5)) for e in self.candidates.edges])
            if moved < max(constants.START_SETTLED * self.pool.sizes.sum(), constants.SETTLED_CHI2):
                break

    def _location_scores(self, chunk: Chunk) -> Floats:
        return np.asarray(_huber(self.residuals(chunk)) / self.widths(chunk))

    def _width_scores(self, chunk: Chunk) -> Floats:
        return _huber(np.log(np.abs(self.residuals(chunk)) + 1e-300) - _MEAN_LOG)

    def _place_edges(self) -> None:
        def loss(chunk: Chunk) -> Floats:
            sizes = np.minimum(np.abs(self.residuals(chunk)), 1e10)
            return np.asarray(2.5 * np.log1p(sizes**2 / 4) + self.log_width.function(chunk))

        for edge in self.candidates.edges:
            place_edge(edge, self.pool, self.candidates, loss)
        if self.candidates.edges:
            self.location.refresh()
            self.log_width.refresh()
            self.even = Curvature(self.pool, lambda chunk: 1.0)


def _huber(values: Floats) -> Floats:
    return np.clip(values, -constants.HUBER, constants.HUBER)


def describe(r):
    def name(e): return "*".join(("R" if len(getattr(f,"edges",()))==1 else "B" if hasattr(f,"edges") else "") + str(f.feature) for f in e.factors)
    return " ".join(name(e) + "".join("cd"[p] + str(r._priors[e, p].shape[1]) for p in (0, 1) if (e, p) in r._priors) for e in r._coefficients if e.factors) + "".join(f" T{'cd'[b.part]}{len(b.trees.forest.tree_leaves)}" for b in r.function.boosts) + " |"
