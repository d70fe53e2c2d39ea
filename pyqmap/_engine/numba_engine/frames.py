"""The steps around a stage, for periodic variables: see docs/method.md."""

from typing import Any

import numpy as np

from pyqmap._engine.numba_engine.rule import jit


@jit
def wrapped(seam: float, period: float, value: float) -> float:
    if seam <= value < seam + period or not np.isfinite(value):
        return value
    moved = seam + (value - seam) % period
    return moved if moved < seam + period else seam


@jit
def wrapped_inputs(t: Any, inputs: Any) -> Any:
    """The inputs, `[input, event]`, with each periodic one in its interval."""
    if not len(t.circles):
        return inputs
    inputs = inputs.copy()
    for circle in t.circles:
        values = inputs[circle.input]
        for event in range(len(values)):
            values[event] = wrapped(circle.seam, circle.period, values[event])
    return inputs
