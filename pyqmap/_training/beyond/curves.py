"""Continue a curve beyond its last point, with an estimate of the error.

A curve is known at some *ratios* `r`, of which the last is 1. It is continued as a power law,
`a + b * (r**p - 1) / p`, which is a line for `p = 1` and a logarithm for `p = 0`. The laws are
averaged by how well they fit, and their spread is the error.
"""

from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats

_POWERS = np.linspace(-1, 2, 61)


class Continued(NamedTuple):
    """How far a curve has moved from its last point, at each of some ratios."""

    moves: Floats
    variances: Floats


def continued(known: Floats, values: Floats, noise: float, wanted: Floats) -> Continued:
    """`noise` is the error of each of the `values`, if they were independent."""
    fits = [
        _power_laws(known[-count:], values[-count:], noise, wanted)
        for count in (round(share * len(known)) for share in constants.TREND_WINDOWS)
    ]
    moves, variances = np.array(fits).swapaxes(0, 1)
    # The outer part of the curve has the last word, unless the whole of it is more precise.
    precisions = 1 / (variances + np.finfo(float).tiny ** 0.5)
    mean = np.average(moves, axis=0, weights=precisions)
    # If the parts disagree beyond their errors, the curve is no power law, and will bend on.
    drift = np.maximum(np.ptp(moves, axis=0) ** 2 - variances.sum(axis=0), 0)
    variance = np.average(variances + (moves - mean) ** 2, axis=0, weights=precisions)
    return Continued(mean, variance + constants.TREND_DRIFT**2 * drift)


def continued_factor(known: Floats, values: Floats, noise: float, wanted: Floats) -> Continued:
    """For positive values: their ratio to the last, and its relative variance.

    `noise` is relative too. A curve that falls is continued in its logarithm, to stay positive.
    """
    ratios = values / values[-1]
    moves, variances = continued(known, ratios, noise * ratios.mean(), wanted)
    if moves.min() >= 0:
        return Continued(1 + moves, variances / (1 + moves) ** 2)
    if ratios.min() > 0:
        moves, variances = continued(known, np.log(ratios), noise, wanted)
    return Continued(np.exp(moves.clip(-constants.TREND_LOG_SCALE, 0)), variances)


def believed_slope(x: Floats, y: Floats, noise: float, favoured: list[float]) -> float:
    """The slope of `y` in `x`: one of the `favoured` ones, unless the points clearly say no."""
    x, y = x - x.mean(), y - y.mean()
    if not x @ x > 0:
        return favoured[0]
    measured = float(x @ y / (x @ x))
    variance = _scatter(np.square(y - measured * x).sum(), len(x), noise) / (x @ x)
    chi_squares = [(measured - slope) ** 2 / variance for slope in favoured]
    logs = -np.array([*chi_squares, constants.TREND_CHI2]) / 2
    return float(np.average([*favoured, measured], weights=np.exp(logs - logs.max())))


def _power_laws(known: Floats, values: Floats, noise: float, wanted: Floats) -> Continued:
    laws, further = _box_cox(known), _box_cox(wanted)  # [power, point]
    laws, values = laws - laws.mean(axis=1, keepdims=True), values - values.mean()
    sizes = np.square(laws).sum(axis=1)
    slopes = laws @ values / sizes
    squares = np.square(values - slopes[:, None] * laws).sum(axis=1)
    scatter = _scatter(squares.min(), len(values), noise)
    is_simple = np.isclose(_POWERS, 0) | np.isclose(_POWERS, 1)
    odds = np.where(is_simple, 1, constants.TREND_ODDS * np.where(_POWERS > 1, 0.2, 1))
    chances = odds * np.exp((squares.min() - squares) / scatter / 2)
    moves = slopes[:, None] * further
    mean = np.average(moves, axis=0, weights=chances)
    variances = (moves - mean) ** 2 + (scatter / sizes)[:, None] * further**2
    return Continued(mean, np.average(variances, axis=0, weights=chances))


def _scatter(squares: float, count: int, noise: float) -> float:
    """The variance of a point. A misfit is smooth, so it counts as a few errors and not as many."""
    return float(max(noise**2, squares / min(count, constants.TREND_FREEDOM)))


def _box_cox(ratios: Floats) -> Floats:
    powers = np.where(np.isclose(_POWERS, 0), 1e-9, _POWERS)[:, None]
    return np.asarray(np.expm1(powers * np.log(ratios)) / powers)
