"""Cast results to float32 so that they keep their bounds and orders, as csrc/results.hpp does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine.interface import Doubles, Vectors
from pyqmap._engine.outputs import FLOAT32_MAX, store_floats
from pyqmap._model import Model, Stage


def store_results(model: Model, inputs: Doubles, results: Doubles, corrected: Vectors) -> None:
    """Cast `results[stage]` into `corrected[stage]`, for each stage."""
    controls = inputs[: len(model.controls)]
    exact, stored = [*controls, *results], [*controls, *corrected]
    for stage, result, out in zip(model.stages, results, corrected, strict=True):
        _store(stage, result, out)
        for index, sign in stage.frame.orders if stage.frame else ():
            _keep_order(sign, result, exact[index], stored[index], out)


def _store(stage: Stage, results: Doubles, out: NDArray[Any]) -> None:
    store_floats(results, out)
    if out.dtype == np.float32:
        for bound, inward in zip(stage.result_bounds, (1, -1), strict=True):
            if abs(bound) < FLOAT32_MAX and inward * float(np.float32(bound)) < inward * bound:
                _round_inward(stage, results, out, bound, inward)


def _keep_order(
    sign: float, results: Doubles, limits: Doubles, stored_limits: Any, out: NDArray[Any]
) -> None:
    """Mend an order that held between results and limits, and their equality, after both casts."""
    stored, largest = np.asarray(stored_limits, np.float64), np.finfo(out.dtype).max
    with np.errstate(over="ignore", invalid="ignore"):
        has_broken = (sign * (results - limits) >= 0) & (sign * (out - stored) < 0)
    rows = has_broken | ((results == limits) & (out != stored))
    mended = stored[rows].clip(-largest, largest).astype(out.dtype)
    is_short = sign * (mended - stored[rows]) < 0
    mended[is_short] = np.nextafter(mended[is_short], largest if sign > 0 else -largest)
    out[rows] = mended


def _round_inward(
    stage: Stage, results: Doubles, out: NDArray[Any], bound: float, inward: int
) -> None:
    """Mend the results that the cast took across a bound. An atom stays an atom."""
    outside = np.float32(bound)
    crossed = (out == outside) & (inward * results >= inward * bound)
    crossed &= ~np.isin(results, stage.own.atoms)
    out[crossed] = np.nextafter(outside, np.float32(inward * np.inf))
