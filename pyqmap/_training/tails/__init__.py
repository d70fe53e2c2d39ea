"""The tails beyond the outermost levels, for any learner: see docs/default-fit.md.

A row's *excess* is how far it lies beyond its outermost quantile, on the scale of a tail's knots.
`stretch` finds how the excess depends on the inputs, and `knots` its distribution given those.
"""

import math
from collections.abc import Sequence

import numpy as np

from pyqmap._model import Network, Part, Tail
from pyqmap._model.calibration import LEAST_SHARE
from pyqmap._model.limits import MAX_KNOTS, MAX_PARTS
from pyqmap._training import constants
from pyqmap._training.learner import Floats, Marks, Sample, marked_levels
from pyqmap._training.tails.knots import fit_knots
from pyqmap._training.tails.stretch import Stretch, fit_stretch
from pyqmap._weighted import Weighted, centre_and_width

Tails = tuple[Tail | None, Tail | None]


def fit_tails(
    samples: Sequence[Sample], marks: Sequence[Marks], alphas: Floats, parts: list[Part]
) -> list[Tails]:
    """Each sample's two tails. The parts that they need are appended to `parts`."""
    as_network = any(isinstance(part, Network) for part in parts)
    tails: list[list[Tail | None]] = [[None, None] for _ in samples]
    if all(np.ptp(sample.values) > 0 for sample in samples):
        for end in 0, 1:
            levels = alphas if end == 0 else 1 - alphas
            share, middle = levels[-end], levels[marked_levels(len(alphas))[2]]
            fitted = _fit_end(samples, marks, end, share, middle, parts, as_network)
            for own, tail in zip(tails, fitted, strict=False):
                own[end] = tail
    return [(low, high) for low, high in tails]


def _fit_end(
    samples: Sequence[Sample],
    marks: Sequence[Marks],
    end: int,
    share: float,
    middle_share: float,
    parts: list[Part],
    as_network: bool,
) -> list[Tail]:
    """No tails, if the samples are too small or end in a point mass."""
    count = min(max(math.ceil(math.log2(share / constants.TAIL_END)), 1), MAX_KNOTS)
    if share * 0.5**count < LEAST_SHARE:
        return []
    samples, excesses, least_widths = zip(
        *(_excesses(sample, own, end) for sample, own in zip(samples, marks, strict=True)),
        strict=True,
    )
    for sample, excess in zip(samples, excesses, strict=True):
        on_bound = sample.weights[np.isinf(excess)]
        if not sample.weights.sum() > 0 or (
            len(on_bound) >= constants.MASS_ROWS
            and on_bound.sum() > share / 4 * sample.weights.sum()
        ):
            return []
    has_room = len(parts) < MAX_PARTS - 100
    stretch = fit_stretch(samples, excesses) if has_room else Stretch([])
    scaled = []
    for side, (sample, excess) in enumerate(zip(samples, excesses, strict=True)):
        beyond = excess > 0
        excess[beyond] /= stretch(side, sample.features[beyond])
        scaled.append(Weighted(excess, sample.weights))
    knots = fit_knots(scaled, share, min(constants.TAIL_START, middle_share / 2), count)
    if knots is None:
        return []
    sums = stretch.exported(parts, as_network)
    return list(map(Tail, map(tuple, knots.tolist()), least_widths, sums))


def _excesses(sample: Sample, marks: Marks, end: int) -> tuple[Sample, Floats, float]:
    """The rows that have room for a tail, their excesses, and the tail's least width.

    This inverts the formula for a knot in docs/method.md.
    """
    sign = 2 * end - 1
    middle, start = (sign * np.clip(q, *sample.support) for q in (marks.middle, marks[-end]))
    start, bound = np.maximum(start, middle), sign * sample.support[end]
    widths = start - middle
    # A quantile that crosses or collapses must not leave its tail without a length.
    if np.median(widths) > 0:
        least = float(np.quantile(widths[widths > 0], 0.01)) / 2
    else:
        least = centre_and_width(sample.values, sample.weights)[1]
    has_room = start < bound
    if not has_room.all():
        sample, start, widths = sample.select(has_room), start[has_room], widths[has_room]
    values, widths = sign * sample.values, np.maximum(widths, least)
    with np.errstate(divide="ignore", over="ignore"):
        excess = (values - start) / widths
        if math.isfinite(bound):
            excess *= (bound - start + widths) / np.abs(bound - values)
    return sample, excess, least
