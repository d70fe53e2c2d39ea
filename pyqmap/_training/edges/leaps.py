"""Move a location at once where it is far off, in a region or at one value of a discrete input.

A Huber step moves it by two widths at most. For a few rows that is a small χ², so the search would
end long before they arrive, or take their distance for a width.
"""

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.effects import Effect
from pyqmap._training.additive.gradient import RowScores
from pyqmap._training.additive.pool import Chunk, Pool
from pyqmap._training.additive.regression import Regression
from pyqmap._training.rows.sample import Floats
from pyqmap._weighted import weighted_quantiles


def leap(location: Regression, pool: Pool, residuals: RowScores) -> bool:
    """Find an effect with cells where most `residuals` are clipped the same way, and move those.

    Each such cell moves by the median distance of its rows. Returns whether any moved.
    """
    effects = [effect for effect in location.function.tables if effect.is_stepwise]
    if not effects:
        return False

    def sums(chunk: Chunk) -> list[Floats]:
        weights = pool.positive_weights(chunk)
        pulls = weights * np.trunc(np.clip(residuals(chunk) / constants.HUBER, -1, 1))
        return [np.array([e.histogram(chunk, w, False) for w in (weights, pulls)]) for e in effects]

    for effect, own in zip(effects, pool.total(sums), strict=True):
        rows, pulls = (effect.project(own[:, k], coarse=False) for k in range(2))
        if (stranded := (np.abs(pulls) > rows / 2) & (rows >= constants.JUMP_ROWS)).any():
            moves = np.zeros(stranded.shape)
            for side, index in zip(*np.nonzero(stranded), strict=True):
                moves[side, index] = _median_distance(location, pool, effect, int(side), int(index))
            location.shift(effect, moves)
            return True
    return False


def _median_distance(
    location: Regression, pool: Pool, effect: Effect, side: int, coefficient: int
) -> float:
    """The median of `value - location`, over one sample's rows on which this coefficient acts."""
    is_inside = effect.table(np.eye(effect.size)[[coefficient]])[0] > 0

    def inside(chunk: Chunk) -> Floats:
        cells = np.ravel_multi_index(*effect.cells(chunk, coarse=False))
        by_row = np.array([chunk.values - location.function(chunk), np.abs(chunk.weights)])
        return np.asarray(by_row[:, is_inside[cells] & (chunk.side == side)])

    distances, weights = np.hstack(pool.gather(inside))
    return float(weighted_quantiles(distances, weights, 0.5))
