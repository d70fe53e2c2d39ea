"""The tails beyond the outermost levels, for any learner: see docs/default-fit.md.

A row's *excess* is how far it lies beyond its outermost quantile, on the scale of a tail's knots.
`stretch` finds how the excess depends on the inputs, and `knots` its distribution given those.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyqmap._model import Network, Part, Tail
from pyqmap._model.calibration import LEAST_SHARE
from pyqmap._model.limits import MAX_KNOTS, MAX_PARTS
from pyqmap._training import constants
from pyqmap._training.fingerprint import row_hashes
from pyqmap._training.learner import Floats, Marks, Quantiles, Sample, marked_levels, over_all_rows
from pyqmap._training.tails.bends import bend_of_each, odds_between_levels
from pyqmap._training.tails.counts import Measure, counted
from pyqmap._training.tails.knots import fit_knots
from pyqmap._training.tails.stretch import Stretch, fit_stretch
from pyqmap._weighted import Weighted, centre_and_width

Tails = tuple[Tail | None, Tail | None]


class _End(NamedTuple):
    end: int  # 0 for the low one
    share: float  # beyond its outermost level
    middle_share: float
    n_knots: int
    least_widths: Sequence[float]  # for each sample


def fit_tails(
    samples: Sequence[Sample],
    quantiles: Quantiles,
    alphas: Floats,
    parts: list[Part],
    has_bends: bool,
) -> tuple[list[Tails], list[tuple[float, float]]]:
    """Each sample's two tails, and its two bends. The parts that they need join `parts`."""
    as_network = any(isinstance(part, Network) for part in parts)
    ends = []
    if all(np.ptp(sample.values) > 0 for sample in samples):
        ends = [own for end in (0, 1) if (own := _planned(samples, quantiles.marks, alphas, end))]
    stretches = [Stretch([])] * len(ends)
    if ends and len(parts) < MAX_PARTS - 200:
        stretches = [fit_stretch(*rows) for rows in _rows_beyond(ends, samples, quantiles)]
    measures: list[Measure] = [partial(_scaled, *own) for own in zip(ends, stretches, strict=True)]
    measures += [partial(odds_between_levels, end) for end in (0, 1) if has_bends]
    counts = counted(measures, samples, quantiles) if measures else []

    tails: list[list[Tail | None]] = [[None, None] for _ in samples]
    for own, stretch, scaled in zip(ends, stretches, counts, strict=False):
        widest = min(constants.TAIL_START, own.middle_share / 2)
        if (knots := fit_knots(scaled, own.share, widest, own.n_knots)) is not None:
            sums = stretch.exported(parts, as_network)
            for side, tail in enumerate(
                map(Tail, map(tuple, knots.tolist()), own.least_widths, sums)
            ):
                tails[side][own.end] = tail
    low, high = map(bend_of_each, counts[-2:]) if has_bends else [[1.0] * len(samples)] * 2
    return [(first, last) for first, last in tails], list(zip(low, high, strict=True))


def _planned(
    samples: Sequence[Sample], marks: Sequence[Marks], alphas: Floats, end: int
) -> _End | None:
    """No tails, if the samples end in a point mass."""
    levels = alphas if end == 0 else 1 - alphas
    share, middle = levels[-end], levels[marked_levels(len(alphas))[2]]
    count = min(max(math.ceil(math.log2(share / constants.TAIL_END)), 1), MAX_KNOTS)
    least_widths = list(map(partial(_least_width, end), samples, marks))
    for sample, excess in map(partial(_excesses, end), samples, marks, least_widths):
        on_bound, total = sample.weights[np.isinf(excess)], sample.weights.sum()
        if not total > 0 or (
            len(on_bound) >= constants.MASS_ROWS and on_bound.sum() > share / 4 * total
        ):
            return None
    return (
        _End(end, share, middle, count, least_widths) if share * 0.5**count >= LEAST_SHARE else None
    )


def _rows_beyond(
    ends: Sequence[_End], samples: Sequence[Sample], quantiles: Quantiles
) -> list[tuple[Sequence[Sample], Sequence[Floats]]]:
    """For each end, some rows of each sample that include those in the tail, and their excesses."""
    if (marker := quantiles.marker) is None:
        found = [
            list(map(partial(_excesses, own.end), samples, quantiles.marks, own.least_widths))
            for own in ends
        ]
        return [([rows for rows, _ in own], [excess for _, excess in own]) for own in found]
    sizes = [len(sample.values) * sample.whole.factor for sample in samples if sample.whole]

    def beyond(index: int, sample: Sample) -> list[Any]:
        marks, found = marker(index, sample), []
        for own in ends:
            rows, excess = _excesses(own.end, sample, marks, own.least_widths[index])
            rows = replace(rows, values=excess).select(excess > 0)
            kept = constants.STRETCH_WHOLE_ROWS / (own.share * sizes[index])
            found.append([rows.select(row_hashes([rows.values]) / 2.0**64 < kept)])
        return found

    by_end = zip(*over_all_rows(samples, beyond), strict=True)
    tails = [list(map(Sample.joined, own)) for own in by_end]
    return [(own, [rows.values for rows in own]) for own in tails]


def _scaled(own: _End, stretch: Stretch, index: int, sample: Sample, marks: Marks) -> Weighted:
    sample, excess = _excesses(own.end, sample, marks, own.least_widths[index])
    beyond = excess > 0
    excess[beyond] /= stretch(index, sample.features[beyond])
    return Weighted(excess, sample.weights)


def _starts_and_widths(end: int, sample: Sample, marks: Marks) -> tuple[Floats, Floats]:
    """With the signs that make the tail run upwards."""
    sign = 2 * end - 1
    middle, start = (sign * np.clip(q, *sample.support) for q in (marks.middle, marks[-end]))
    start = np.maximum(start, middle)
    return start, start - middle


def _least_width(end: int, sample: Sample, marks: Marks) -> float:
    """A quantile that crosses or collapses must not leave its tail without a length."""
    _, widths = _starts_and_widths(end, sample, marks)
    if np.median(widths) > 0:
        return float(np.quantile(widths[widths > 0], 0.01)) / 2
    return centre_and_width(sample.values, sample.weights)[1]


def _excesses(end: int, sample: Sample, marks: Marks, least: float) -> tuple[Sample, Floats]:
    """The rows that have room for a tail, and their excesses.

    This inverts the formula for a knot in docs/method.md.
    """
    (start, widths), sign = _starts_and_widths(end, sample, marks), 2 * end - 1
    bound = sign * sample.support[end]
    has_room = start < bound
    if not has_room.all():
        sample, start, widths = sample.select(has_room), start[has_room], widths[has_room]
    values, widths = sign * sample.values, np.maximum(widths, least)
    with np.errstate(divide="ignore", over="ignore"):
        excess = (values - start) / widths
        if math.isfinite(bound):
            excess *= (bound - start + widths) / np.abs(bound - values)
    return sample, excess
