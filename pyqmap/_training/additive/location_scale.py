"""The first model of a target: a location `μ(x)` and a width `σ(x)`, by robust regressions.

With the standardised residual `r = (t - μ) / σ`, the location is a Huber regression of `t`, and
`log σ` is one of `log |t - μ|`. Neither minds outliers, or a start that is far off.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.function import AdditiveFunction, Offset, loadings_for
from pyqmap._training.additive.gradient import RowScores
from pyqmap._training.additive.pool import Chunk, Pool
from pyqmap._training.additive.regression import Regression, Scope
from pyqmap._training.additive.search import Objective
from pyqmap._training.edges.leaps import leap
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.running.run import Run
from pyqmap._training.values.step import Terms
from pyqmap._weighted import centre_and_width

_NORMAL_LOG_SIZE = -0.55  # Huber's mean of log |r| for a normal r, whose σ is thus its deviation


class LocationScale:
    def __init__(self, pool: Pool, candidates: Candidates, centres: Floats, scales: Floats) -> None:
        self.pool, self.candidates = pool, candidates
        share = min(pool.sizes.sum() / constants.BUDGET_ROWS, 1) ** 0.25
        self.location = Regression(
            candidates,
            loadings_for(pool.sizes / scales**2),
            centres,
            budget=round(share * constants.LOCATION_BUDGET),
            role="location",
        )
        self.log_width = Regression(
            candidates,
            loadings_for(pool.sizes),
            np.log(scales),
            constants.WIDTH_ROWS,
            constants.WIDTH_BUDGET,
            role="width",
        )
        self.regressions: Sequence[Regression] = self.location, self.log_width
        self.unit_curvature = Curvature(pool, lambda chunk: 1.0)
        self._latest: tuple[AdditiveFunction, Curvature] | None = None

    @classmethod
    def of(cls, samples: Sequence[StageRows], candidates: Candidates, run: Run) -> Self:
        """The model that starts as a constant for each sample."""
        centres, scales = np.array([centre_and_width(s.values, s.weights) for s in samples]).T
        pool = Pool.of(samples, [binned.thresholds for binned in candidates.inputs], run)
        return cls(pool, candidates, centres, scales)

    def on(self, pool: Pool, offsets: Sequence[Offset | None] = (None, None)) -> "LocationScale":
        """The same effects for other rows, or beside an offset in the location and the width."""
        constant = self.location.function.constants, np.exp(self.log_width.function.constants)
        other = LocationScale(pool, self.candidates, *constant)
        for new, old, offset in zip(other.regressions, self.regressions, offsets, strict=True):
            new.start_from(old, offset)
        if pool is self.pool:
            other.unit_curvature, other._latest = self.unit_curvature, self._latest
        return other

    def objectives(self) -> Iterator[Objective]:
        yield Objective(
            self.location,
            scores=self._location_scores,
            loss=lambda chunk: _huber_loss(self._residuals(chunk)),
            curvature=self.location_curvature(),
            widest=Scope.ALL_PAIRS,
            terms=lambda: partial(_location_terms, self.location.function, self.log_width.function),
            leap=partial(leap, self.location, self.pool, self._residuals),
        )
        yield Objective(
            self.log_width,
            scores=lambda chunk: _huber(self._log_sizes(chunk)),
            loss=lambda chunk: _huber_loss(self._log_sizes(chunk)),
            curvature=self.unit_curvature,
            widest=Scope.RELATED_PAIRS,
            terms=lambda: partial(_width_terms, self.location.function, self.log_width.function),
        )

    def location_curvature(self) -> Curvature:
        """The curvature for `h = 1 / σ²`. Being slow to sum, it is kept while σ changes little."""
        log_width = self.log_width.function
        if not self._latest or not self._agree(log_width, self._latest[0]):
            self._latest = log_width, Curvature(self.pool, lambda c: log_width.exp(c) ** -2)
        return self._latest[1]

    @property
    def loss(self) -> RowScores:
        return partial(_student_loss, self.location.function, self.log_width.function)

    def _agree(self, first: AdditiveFunction, second: AdditiveFunction) -> bool:
        """Whether two log widths are close in the mean, and also on each row.

        Without the second test, a step could overshoot in a small region.
        """

        def close(chunk: Chunk) -> bool:
            changes = np.abs(first(chunk) - second(chunk))
            mean_square = np.mean(np.square(changes))
            return bool(
                mean_square < constants.SAME_WIDTH[0] ** 2
                and changes.max() < constants.SAME_WIDTH[1]
            )

        return all(self.pool.gather(close))

    def _residuals(self, chunk: Chunk) -> Floats:
        return _residuals(self.location.function, self.log_width.function, chunk)

    def _location_scores(self, chunk: Chunk) -> Floats:
        return np.asarray(_huber(self._residuals(chunk)) / self.log_width.function.exp(chunk))

    def _log_sizes(self, chunk: Chunk) -> Floats:
        return _log_sizes(self._residuals(chunk))


def _residuals(location: AdditiveFunction, log_width: AdditiveFunction, chunk: Chunk) -> Floats:
    return np.asarray((chunk.values - location(chunk)) / log_width.exp(chunk))


def _log_sizes(residuals: Floats) -> Floats:
    return np.asarray(np.log(np.abs(residuals) + 1e-300) - _NORMAL_LOG_SIZE)


def _location_terms(location: AdditiveFunction, log_width: AdditiveFunction, chunk: Chunk) -> Terms:
    """Clipped rows get less curvature, so a value whose rows all lie far off gets there at once."""
    steady = location.steady if location.by_value else location
    residuals, widths = _residuals(steady, log_width, chunk), log_width.exp(chunk)
    shares = constants.HUBER / np.maximum(np.abs(residuals), constants.HUBER)
    return [(_huber(residuals) / widths, shares / widths**2)]


def _width_terms(location: AdditiveFunction, log_width: AdditiveFunction, chunk: Chunk) -> Terms:
    return [(_huber(_log_sizes(_residuals(location, log_width, chunk))), 1.0)]


def _huber(residuals: Floats) -> Floats:
    return np.clip(residuals, -constants.HUBER, constants.HUBER)


def _huber_loss(residuals: Floats) -> Floats:
    """Huber's loss. It stops growing at 1e6 widths, where a row would swamp a sum's precision."""
    scores = _huber(residuals)
    return np.asarray(scores * (np.clip(residuals, -1e6, 1e6) - scores / 2))


def _student_loss(location: AdditiveFunction, log_width: AdditiveFunction, chunk: Chunk) -> Floats:
    """Each row's `-log density` under Student's t, with which one outlier cannot move an edge."""
    sizes = np.minimum(np.abs(chunk.values - location(chunk)) / log_width.exp(chunk), 1e100)
    freedom = constants.EDGE_STUDENT
    return np.asarray((freedom + 1) / 2 * np.log1p(sizes**2 / freedom) + log_width(chunk))
