"""Numbers that lie a share `strength` of the way from the simulation's to the data's."""

import math
from typing import Any

import numpy as np

from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats


def blend(sim: Any, data: Any, strength: float) -> Any:
    """Equal numbers stay exactly as they are."""
    return sim + strength * (data - sim)


def blend_sizes(sim: Any, data: Any, strength: float) -> Floats:
    """For widths, gaps and probabilities, which must not pass 0 at a strength above 1."""
    return np.asarray(np.maximum(blend(sim, data, strength), _least(sim, data, strength)))


def kept_within(
    values: Floats, sim: Floats, data: Floats, ends: tuple[float, float], strength: float
) -> Floats:
    """Blended `values`, kept clear of each end that the simulation's and the data's are within."""
    for end, inward in zip(ends, (1, -1), strict=True):
        if math.isfinite(end):
            distances = inward * (sim - end), inward * (data - end)
            least = _least(distances[0].clip(min=0), distances[1].clip(min=0), strength)
            values = np.where(
                (least > 0) & (inward * (values - end) < least), end + inward * least, values
            )
    return values


def blend_end(sim: float | None, data: float | None, strength: float) -> float | None:
    """An edge or a limit, which goes no further than to the data's. `None` is infinitely far."""
    if strength >= 1:
        return data
    if sim is None or data is None:
        return None
    return float(min(max(blend(sim, data, strength), min(sim, data)), max(sim, data)))


def _least(sim: Any, data: Any, strength: float) -> Floats:
    """A share of what is left of a size if it goes on shrinking by the same factor."""
    if strength <= 1:
        return np.zeros(np.shape(data))
    factor = np.minimum(data, sim) / np.maximum(sim, np.finfo(float).tiny)
    return np.asarray(constants.SCALED_LEAST * data * factor ** (strength - 1))
