"""Find the ends at which a sample's density drops in a step, which calls for a warp."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pyqmap._training.learner import Sources
from pyqmap._training.limits.ends import is_step, outer_count
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.rows.source import extremes_of
from pyqmap._training.running.run import Run


def find_limits(
    sources: Sources, widths: Callable[[int, StageRows], Floats], copies: Floats, run: Run
) -> Floats:
    """`[side, end]`: the value at which each sample stops abruptly, or NaN where it does not.

    `widths` gives the target's width at some rows of a side, and `copies` is how many rows of each
    side are near copies of one event. Samples that stop at about the same value get the further
    of their extremes.
    """
    spans = np.empty((len(sources), 2))
    for side, source in enumerate(sources):
        for end in 0, 1:
            spans[side, end] = _span_at_limit(
                source.pilot, end, partial(widths, side), copies[side]
            )
    if np.isnan(spans).all():
        return spans
    extremes = extremes_of(sources, run)
    is_shared = np.ptp(extremes, axis=0) < spans.max(axis=0)
    furthest = extremes[:, 0].min(), extremes[:, 1].max()
    return np.where(np.isnan(spans), np.nan, np.where(is_shared, furthest, extremes))


def _span_at_limit(
    sample: StageRows, end: int, widths: Callable[[StageRows], Floats], copies: float
) -> float:
    """The length that holds the outermost few rows if the sample ends in a step, or NaN."""
    sign, count = 2 * end - 1, outer_count(len(sample), copies)
    if len(sample) < 4 * count:
        return np.nan
    outwards = sign * sample.values
    outermost = sample.select(np.argpartition(outwards, -count)[-count:])
    extreme, step = outwards.max(), 0.0
    if sample.grid:
        step = float(sample.grid.steps_at(extreme))
    span = max(float(np.ptp(outermost.values)), step)
    is_bound = sign * sample.support[end] - extreme <= span
    if is_step(outwards, span, float(np.median(widths(outermost))), step) and not is_bound:
        return span
    return np.nan
