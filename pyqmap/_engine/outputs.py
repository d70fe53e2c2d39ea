"""Cast float64 results to the type that a target's column asks for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine.interface import Doubles
from pyqmap._model import Column, Stage

FLOAT32_MAX = float(np.finfo(np.float32).max)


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
    """Copy `results` to `out`. For float32 they are first clipped to its range."""
    if out.dtype == np.float32:
        np.minimum(np.maximum(results, -FLOAT32_MAX), FLOAT32_MAX, out=out)
    else:
        out[...] = results


def store_integers(name: str, results: Doubles, out: NDArray[Any]) -> None:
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
