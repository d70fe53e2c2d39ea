"""The levels at which quantiles are fitted."""

import numpy as np
from numpy.typing import ArrayLike

from pyqmap._model.limits import MAX_LEVELS

ALPHAS = (0.01, *(round(0.05 * level, 2) for level in range(1, 20)), 0.99)


def checked_alphas(alphas: ArrayLike, *, any_order: bool = False) -> tuple[float, ...]:
    """`alphas` as a tuple, if they are distinct, inside (0, 1) and, by default, increasing."""
    try:
        array = np.asarray(alphas, dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"alphas is {alphas!r}; use a list of levels between 0 and 1") from None
    if array.ndim != 1 or not 1 <= len(array) <= MAX_LEVELS:
        raise ValueError(f"alphas has shape {array.shape}; use a list of 1 to {MAX_LEVELS} levels")
    levels: tuple[float, ...] = tuple(array.tolist())
    for level, alpha in enumerate(levels):
        if not 0 < alpha < 1:
            raise ValueError(f"alphas[{level}] is {alpha}; use levels between 0 and 1")
        if alpha in levels[:level]:
            raise ValueError(f"alphas[{level}] repeats {alpha}; give each level once")
        if level and alpha < levels[level - 1] and not any_order:
            raise ValueError(
                f"alphas[{level}] is {alpha}, after {levels[level - 1]}; "
                "give the levels sorted in increasing order"
            )
    return levels
