"""Find which of 0, 1 and -1 bound a target."""

import math
from collections.abc import Sequence

import numpy as np

from pyqmap._model import on_atoms
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.team import side_by_side
from pyqmap._weighted import Numbers, Weighted, weighted_quantiles

_NATURAL_BOUNDS = (1.0, 0.0, -1.0)


def find_bounds(samples: Sequence[Weighted], atoms: Sequence[float]) -> tuple[float, float]:
    """The low and the high bound, infinite where there is none. The weights have their signs."""
    samples = [sample for sample in samples if len(sample.values)]
    mirrored = [Weighted(-values, weights) for values, weights in samples]
    low, high = side_by_side(_low_bound, [samples, mirrored], [atoms, [-atom for atom in atoms]])
    return low, 0.0 - high


def cancel(weights: Numbers) -> bool:
    """Whether these rows are a subtracted background, of which nothing but noise is left."""
    total, sizes = weights.sum(), np.abs(weights).sum()
    noise = math.sqrt(np.square(weights).sum())
    is_nothing = total <= min(constants.CLEAR_SIGMAS * noise, constants.UNCANCELLED * sizes)
    return bool(is_nothing and len(weights) >= constants.MASS_ROWS)


def is_background(value: float, samples: Sequence[Weighted]) -> bool:
    """Whether the rows with this value cancel, in each sample that has any."""
    found = [weights[on_atoms(values, [value])] for values, weights in samples]
    return all(cancel(weights) for weights in found if len(weights))


def is_far(samples: Sequence[Weighted], bound: float, end: int) -> bool:
    """Whether the values keep well away from a bound at the low `end`, 0, or at the high one, 1."""
    sign = 1 - 2 * end
    samples = [Weighted(sign * values, weights) for values, weights in samples]
    if any(values.min() <= sign * bound for values, _ in samples):
        return False
    return not any(_approach(_landmarks(samples), sign * bound))


def _low_bound(samples: Sequence[Weighted], atoms: Sequence[float]) -> float:
    """The greatest of 1, 0 and -1 that lies below all values, or -infinity.

    0 is a bound however far away it is, so that the target keeps its sign. The values of a score,
    which lie within [-1, 1], must come near ±1. Any other variable comes near ±1 by chance, so it
    must press against that bound, and have a value within 0.05 of it.
    """
    for bound in _NATURAL_BOUNDS:
        own = _without_background(samples, bound, atoms)
        least, landmarks = min(values.min() for values, _ in own), _landmarks(own)
        error = 0.0
        if (landmarks[:, 0] >= bound).all():  # the few values below it may be rounding errors
            error = constants.ROUNDING_ERROR * max(np.abs(landmarks).max(), abs(bound))
        if bound - error > least:
            continue
        if bound == 0 or bound >= least or bound in atoms:
            return bound
        is_near, is_pressed = _approach(landmarks, bound)
        is_score = least >= -1 and max(values.max() for values, _ in own) <= 1
        if (is_near or is_pressed) if is_score else (is_pressed and least - bound < 0.05):
            return bound
    return -math.inf


def _without_background(
    samples: Sequence[Weighted], bound: float, atoms: Sequence[float]
) -> Sequence[Weighted]:
    """The samples that have no rows below a bound, if the others' rows there cancel; else all."""
    clean = [sample for sample in samples if sample.values.min() >= bound]
    for sample in samples:
        values, weights = sample.select(sample.values < bound)
        if len(values) and (not cancel(weights) or on_atoms(values, atoms).any()):
            return samples
    return clean or samples


def _landmarks(samples: Sequence[Weighted]) -> Floats:
    """`[sample, 2]`: the 1% quantile and the median."""
    return np.array([weighted_quantiles(v, np.abs(w), [0.01, 0.5]) for v, w in samples])


def _approach(landmarks: Floats, bound: float) -> tuple[bool, bool]:
    """Whether the values come near a low bound, and whether they press against it.

    The `gap` from the bound to the 1% quantile is compared with the `reach` from there to the
    median. They come near if the gap is at most the reach in every sample. They press if it is at
    most a quarter of the reach in some sample.
    """
    gap, reach = landmarks[:, 0] - bound, landmarks[:, 1] - landmarks[:, 0]
    return bool((gap <= reach).all()), bool((gap <= reach / 4).any())
