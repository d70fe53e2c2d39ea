"""The smoothed pinball loss of all levels, and its derivatives in the modes.

With `u` the distance of a value above a quantile, in units of that level's bandwidth `b`, the loss
at level α is `b ((α - 1/2) u + huber(u) / 2)`. Here `huber(u)` is `u²/2` for `|u| < 1`, and
`|u| - 1/2` beyond. Its score, `α - 1/2 + clip(u, -1, 1) / 2`, runs from `α - 1` to `α`.
"""

from typing import NamedTuple

import numpy as np

from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.rows.sample import Floats
from pyqmap._training.shapes.modes import Modes
from pyqmap._training.shapes.quantile_function import QuantileFunction

_BLOCK = 4096  # rows whose distances from every level fit in the cache
_FAR = 1e4  # in widths: a value further out has the same score, and would swamp a float32 loss


class Derivatives(NamedTuple):
    loss: float  # Σ w loss
    by_level: Floats  # [level]: Σ w score
    near: Floats  # [level]: Σ w over the rows within the bandwidth
    by_mode: Floats  # [mode, row]: each row's score


class Pinball(NamedTuple):
    """The loss, in the widths of a fixed first model. In its own, a fit could gain by widening."""

    modes: Modes
    first_location: AdditiveFunction
    first_log_width: AdditiveFunction

    def derivatives(self, model: QuantileFunction, count: int, chunk: Chunk) -> Derivatives:
        """The chunk's loss, and its scores for each level and for the first `count` modes."""
        modes, tilts = self.modes, self.modes.alphas - 0.5
        by_level_factors, by_row_factors = self._distance_factors(model, chunk)
        scales = modes.loss_weights * modes.bandwidths
        projection = modes.basis[:count] * modes.loss_weights
        weights, linear, curved, halved = (
            a.astype(np.float32)
            for a in (chunk.weights, scales * tilts, scales / 2, projection / 2)
        )
        losses, by_mode = np.empty(len(chunk)), np.empty((count, len(chunk)))
        by_level, near = np.zeros((2, len(tilts)))
        for first in range(0, len(chunk), _BLOCK):
            rows = slice(first, first + _BLOCK)
            u = by_level_factors @ by_row_factors[:, rows]  # [level, row]
            clipped = np.clip(u, -1, 1)
            near += (clipped == u).astype(np.float32) @ weights[rows]
            by_level += clipped @ weights[rows]
            by_mode[:, rows] = halved @ clipped
            losses[rows] = linear @ u + curved @ (clipped * (u - 0.5 * clipped))
        by_mode += (projection @ tilts)[:, None]
        by_level = tilts * chunk.weights.sum() + by_level / 2
        return Derivatives(float(losses @ chunk.weights), by_level, near, by_mode)

    def _distance_factors(self, model: QuantileFunction, chunk: Chunk) -> tuple[Floats, Floats]:
        """`[level, k]` and `[k, row]`, whose product is `u`."""
        centres, units = self.first_location(chunk), self.first_log_width.exp(chunk)
        values = np.clip(chunk.values, centres - _FAR * units, centres + _FAR * units)
        ratios = np.minimum(model.log_width.exp(chunk) / units, _FAR**2)
        by_row = [
            (values - model.location(chunk)) / units,
            ratios,
            *(ratios * shape(chunk) for shape in model.shapes),
        ]
        base, basis = model.base[chunk.side], model.basis
        by_level = np.vstack([np.ones(len(base)), -base, -basis]) / self.modes.bandwidths
        return by_level.T.astype(np.float32), np.array(by_row, np.float32)
