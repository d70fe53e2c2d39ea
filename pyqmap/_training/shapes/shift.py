"""Whether the samples lie a fixed distance apart, or a fixed number of widths.

The location's constant gives the first, and the base the second. Where the width changes with the
inputs the two differ, though often too little for a curve in the location to be found.
"""

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import Effect
from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.additive.gradient import Gradient
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.additive.regression import Regression
from pyqmap._training.rows.sample import Floats


def move_shift_to_base(
    location: Regression,
    log_width: AdditiveFunction,
    in_base: float,
    scores: Floats,
    gradient: Gradient,
    curvature: Curvature,
) -> Floats:
    """Take some of the shift between the samples out of the `location`.

    Returns what each sample's base must gain for it. The bases differ by `in_base` widths so far,
    and `scores` has each sample's score for a shift of its base.
    """
    pool, function = curvature.pool, location.function
    effects, loadings = list(function.tables), function.loadings[:, 1]

    def with_widths(chunk: Chunk) -> list[Floats]:
        widths = log_width.exp(chunk)
        weights = curvature.weights(chunk) * widths
        return [weights @ widths, *(e.histogram(chunk, weights, coarse=False) for e in effects)]

    squares, *histograms = pool.total(with_widths)
    sums = dict(zip(effects, histograms, strict=True))
    in_location = sum(sums[e].sum(axis=0) @ function.tables[e][1] for e in effects) / squares.sum()
    whole = np.clip(in_base + in_location, -constants.MOST_SHIFT, constants.MOST_SHIFT)
    expected, doubt = whole * np.array(constants.SHIFT_IN_BASE)

    # The location's effects can imitate most of a shift in widths. The rows measure only the rest.
    overlaps = {e: loadings[:, None] * e.project(sums[e], coarse=False) for e in effects}
    imitation, pending = location.responses(overlaps, gradient, curvature)

    def overlap_with(move: dict[Effect, Floats]) -> float:
        by_side = sum((overlaps[e] * (function.loadings @ move[e])).sum(axis=1) for e in effects)
        return float(np.sum(by_side / gradient.dispersion))

    information = max(loadings**2 @ (squares / gradient.dispersion) - overlap_with(imitation), 0)
    score = loadings @ (scores / gradient.dispersion) - overlap_with(pending)
    move = (expected - in_base + doubt**2 * score) / (1 + doubt**2 * information)
    for effect, by_part in imitation.items():
        location.shift(effect, -move * function.loadings @ by_part)
    return np.asarray(move * loadings)
