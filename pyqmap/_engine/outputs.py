"""Cast float64 results to the type that a target's column asks for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine.interface import Doubles
from pyqmap._model import Column, Stage

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def float_dtype(column: Column) -> np.dtype[Any]:
    return np.dtype(np.float32 if column.dtype.type is np.float32 else np.float64)


def result_dtype(stage: Stage, column: Column) -> np.dtype[Any]:
    """An integer column keeps its type if the step, the origin and the atoms are all whole."""
    grid = stage.own.grid
    whole = grid is not None and all(
        float(number).is_integer() for number in (grid.step, grid.origin, *stage.own.atoms)
    )
    if whole and column.dtype.kind in "iu":
        return np.dtype(column.dtype.type)
    return float_dtype(column)


def store_floats(results: Doubles, out: NDArray[Any]) -> None:
    """Copy `results` to `out`. For float32 they are first clipped to its range, in place."""
    if out.dtype == np.float32:
        np.minimum(np.maximum(results, -_FLOAT32_MAX, out=results), _FLOAT32_MAX, out=results)
    out[...] = results


def store(stage: Stage, results: Doubles, out: NDArray[Any]) -> None:
    if out.dtype.kind != "f":
        _store_integers(stage.target.name, results, out)
        return
    store_floats(results, out)
    if out.dtype == np.float32:
        for bound, inward in zip(stage.result_bounds, (1, -1), strict=True):
            if abs(bound) < _FLOAT32_MAX and inward * float(np.float32(bound)) < inward * bound:
                _round_inward(stage, results, out, bound, inward)


def keep_order(
    sign: float, results: Doubles, limits: Doubles, stored_limits: Any, out: NDArray[Any]
) -> None:
    """Mend an order that held between results and limits, and their equality, after both casts."""
    if out.dtype.kind != "f":
        return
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


def _store_integers(name: str, results: Doubles, out: NDArray[Any]) -> None:
    if np.isnan(results).any():
        raise ValueError(
            f"{name!r} is an integer column, which cannot hold the NaN that an event with a NaN or "
            f"infinite input gets; drop those events, or convert {name!r} to float"
        )
    limits = np.iinfo(out.dtype)
    for extreme in float(results.min()), float(results.max()):
        if not limits.min <= extreme <= limits.max:
            raise ValueError(
                f"a corrected value of {name!r} is {extreme:.0f}, which its type {out.dtype} "
                "cannot hold; convert the column to a wider type"
            )
    out[...] = results
