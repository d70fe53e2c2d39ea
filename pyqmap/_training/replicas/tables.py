"""Make the tables of a random error quicker to apply, and keep its variance."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import CONSTANT, Effect
from pyqmap._training.additive.factors import Spline
from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.rows.sample import Floats


def simplified(
    error: AdditiveFunction,
    curvature: Curvature,
    rows: float,
    thresholds: Mapping[int, Floats],
    lots: Mapping[frozenset[int], float],
) -> AdditiveFunction:
    """An `error` of one part, with fewer tables, which change at the map's own `thresholds`.

    A table with a tenth of `SMALL_ERROR_CHI2` in so many `rows` is kept one time in ten, and then
    has ten times its variance. The uniform number in `lots` for its inputs decides.
    """
    effects = [effect for effect in error.tables if effect != CONSTANT]
    kept = {CONSTANT: error.tables[CONSTANT]}
    for effect, by_side in zip(effects, curvature.histograms(effects), strict=True):
        [table], shares = error.tables[effect], by_side.sum(axis=0) / curvature.pool.sizes.sum()
        chance = min(rows * shares @ table**2 / constants.SMALL_ERROR_CHI2, 1)
        if lots[effect.features] < chance:
            kept[effect] = _between(thresholds, effect, table, shares)[None] / np.sqrt(chance)
    return replace(error, tables=kept)


def _between(
    thresholds: Mapping[int, Floats], effect: Effect, table: Floats, shares: Floats
) -> Floats:
    """The table's means between the `thresholds`, unless those are too few to follow it."""
    cells = np.zeros(1, np.intp)
    for factor in effect.factors:
        is_kept = np.ones(len(factor.basis) - 1, bool)
        if isinstance(factor, Spline):
            is_kept = np.isin(factor.thresholds, thresholds.get(factor.feature, ()))
        own = np.append(0, np.cumsum(is_kept))
        cells = np.add.outer(cells * (own[-1] + 1), own).ravel()
    weights = shares + constants.EMPTY_CELL * np.median(shares[shares > 0])
    means = (np.bincount(cells, weights * table) / np.bincount(cells, weights))[cells]
    is_close = shares @ (table - means) ** 2 < constants.ERROR_LOST * shares @ table**2
    return means if is_close else table
