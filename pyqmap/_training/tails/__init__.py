"""The tails beyond the outermost levels, for any learner: see docs/tails.md.

A row's *excess* is how far it lies beyond its outermost quantile, on the scale of a tail's knots.
`stretch` finds how the excess depends on the inputs, and `knots` its distribution given those.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyqmap._model import Stage, Tail
from pyqmap._model.calibration import LEAST_SHARE
from pyqmap._model.limits import MAX_KNOTS, MAX_PARTS
from pyqmap._training import constants
from pyqmap._training.fitted import Fitted, Marks, copies_of, marked_levels
from pyqmap._training.learner import Sources
from pyqmap._training.ranges.bounds import is_far
from pyqmap._training.rows.batches import first_rows
from pyqmap._training.rows.sample import Floats, StageRows, draws
from pyqmap._training.rows.source import over_all_rows
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import side_by_side
from pyqmap._training.tails.bends import bend_of_each, odds_between_levels
from pyqmap._training.tails.counts import Measure, counted
from pyqmap._training.tails.knots import KnotPosterior, fit_knots, matched_to, plain_knots
from pyqmap._training.tails.stretch import Stretch, fit_stretch
from pyqmap._weighted import Weighted, centre_and_width, weighted_quantiles

Marked = tuple[StageRows, Marks]


class _End(NamedTuple):
    end: int  # 0 for the low one
    share: float  # beyond its outermost level
    middle_share: float
    n_knots: int
    least_widths: Sequence[float]  # for each sample


class _FittedEnd(NamedTuple):
    planned: _End
    stretch: Stretch
    knots: KnotPosterior | None  # or else the plain ones


class FittedTails(NamedTuple):
    """Each side's two tails and two bends, and the margins."""

    ends: Sequence[_FittedEnd] = ()
    bends: Sequence[tuple[float, float]] = ((1.0, 1.0), (1.0, 1.0))  # of each side
    margins: tuple[float, float] = (0.0, 0.0)
    as_network: bool = False  # whether a stretch is written as one, or as trees

    def added_to(self, stage: Stage, rng: np.random.Generator | None = None) -> Stage:
        """The stage with their best estimate, or given a generator with a draw of them.

        A draw leaves the simulation's tails as they are, and has all of its error in the data's.
        """
        parts = list(stage.parts)
        tails: list[list[Tail | None]] = [[None, None], [None, None]]
        for own, stretch, fitted in self.ends:
            knots = fitted.at() if fitted else plain_knots(own.n_knots)
            if rng:
                drawn = matched_to(knots[0], fitted.at(rng)) if fitted else knots[1]
                stretch, length = stretch.drawn(rng)
                knots[1] = drawn / length  # the knots alone say how long the tails are
            for side, total in enumerate(stretch.exported(parts, self.as_network)):
                tail = Tail(tuple(knots[side].tolist()), own.least_widths[side], total)
                tails[side][own.end] = tail
        sim, data = (
            replace(side, tails=(tails[k][0], tails[k][1]), bends=self.bends[k])
            for k, side in enumerate([stage.sim, stage.data])
        )
        return replace(stage, parts=tuple(parts), sim=sim, data=data, margins=self.margins)


def fit_tails(stage: Stage, sources: Sources, alphas: Floats, run: Run) -> FittedTails:
    fitted = Fitted(stage, sources[0].pilot.features.shape[1])
    firsts = [fitted(side, rows) for side, rows in enumerate(first_rows(sources))]
    copies, ends = [copies_of(*own) for own in firsts], []
    if all(np.ptp(source.pilot.values) > 0 for source in sources):
        ends = [own for end in (0, 1) if (own := _planned(firsts, alphas, end))]
    stretches = [Stretch([])] * len(ends)
    if ends and len(stage.parts) < MAX_PARTS - 200:
        beyond = _rows_beyond(ends, sources, fitted, run)
        stretches = side_by_side(lambda rows: fit_stretch(rows, copies), beyond)
    has_bends = stage.may_bend and len(alphas) > 2
    measures: list[Measure] = [partial(_scaled, *own) for own in zip(ends, stretches, strict=True)]
    if has_bends:
        measures += [partial(odds_between_levels, end) for end in (0, 1)]
    counts = counted(measures, sources, copies, fitted, run) if measures else []

    found = []
    for own, stretch, scaled in zip(ends, stretches, counts, strict=False):
        widest = min(constants.TAIL_START, own.middle_share / 2)
        knots = fit_knots(scaled, own.share, widest, own.n_knots)
        if knots or _has_far_bound(firsts, own.end):
            found.append(_FittedEnd(own, stretch, knots))
    margins = _margin(firsts, 0), _margin(firsts, 1)
    as_network = bool(stage.trunks) and not stage.has_forests
    tails = FittedTails(found, margins=margins, as_network=as_network)
    if has_bends:
        low, high = map(bend_of_each, counts[-2:])
        return tails._replace(bends=list(zip(low, high, strict=True)))
    return tails


def _planned(firsts: Sequence[Marked], alphas: Floats, end: int) -> _End | None:
    """The settings of the tails at one end, or `None` if that end gets no tails.

    It gets none if a sample has a point mass on the bound there, or the last level is too far out.
    """
    levels = alphas if end == 0 else 1 - alphas
    share, middle = levels[-end], levels[marked_levels(len(alphas))[2]]
    count = min(max(math.ceil(math.log2(share / constants.TAIL_END)), 1), MAX_KNOTS)
    least_widths = [_least_width(end, *own) for own in firsts]
    for own, least in zip(firsts, least_widths, strict=True):
        sample, excess = _excesses(end, *own, least)
        on_bound, total = sample.weights[np.isinf(excess)], sample.weights.sum()
        has_mass = len(on_bound) >= constants.MASS_ROWS and on_bound.sum() > share / 4 * total
        if has_mass or not total > 0:
            return None
    if share * 0.5**count < LEAST_SHARE:
        return None
    return _End(end, share, middle, count, least_widths)


def _has_far_bound(firsts: Sequence[Marked], end: int) -> bool:
    """Such an end needs knots, or its tail would be spread all the way to that bound."""
    bound = firsts[0][0].support[end]
    samples = [Weighted(rows.values, rows.weights) for rows, _ in firsts]
    return math.isfinite(bound) and is_far(samples, bound, end)


def _rows_beyond(
    ends: Sequence[_End], sources: Sources, fitted: Fitted, run: Run
) -> list[list[StageRows]]:
    """For each end, each sample's rows in the tail, or some of them, with their excesses."""
    sizes = [len(source.pilot) * source.factor for source in sources]

    def beyond(side: int, sample: StageRows) -> list[Any]:
        marked, found = fitted(side, sample), []
        for own in ends:
            rows, excess = _excesses(own.end, *marked, own.least_widths[side])
            rows = replace(rows, values=excess).select((excess > 0) & np.isfinite(excess))
            chance = constants.STRETCH_MOST_ROWS / (own.share * sizes[side])
            found.append([rows.select(draws(rows.ids, 6) < chance)])
        return found

    by_end = zip(*over_all_rows(sources, beyond, run), strict=True)
    return [list(map(StageRows.joined, own)) for own in by_end]


def _margin(firsts: Sequence[Marked], end: int) -> float:
    """The length over which `cdf` runs from the outermost level or knot to 0 or to 1.

    An exponential tail whose median excess is `m` has the mean excess `m / ln 2`. A flat tail of
    length `2 m / ln 2` has the same.
    """
    excess = np.concatenate([(2 * end - 1) * (rows.values - marks[-end]) for rows, marks in firsts])
    weights = np.concatenate([rows.weights for rows, _ in firsts])
    median = weighted_quantiles(excess[excess > 0], weights[excess > 0], 0.5)
    return float(2 / np.log(2) * np.nan_to_num(median))


def _scaled(own: _End, stretch: Stretch, index: int, sample: StageRows, marks: Marks) -> Weighted:
    sample, excess = _excesses(own.end, sample, marks, own.least_widths[index])
    beyond = excess > 0
    excess[beyond] /= stretch(index, sample.features[beyond])
    return Weighted(excess, sample.weights)


def _starts_and_widths(end: int, sample: StageRows, marks: Marks) -> tuple[Floats, Floats]:
    """Each row's outermost quantile at this end, and its distance from the middle one.

    At the low end the signs are flipped, so that either tail runs upwards.
    """
    sign = 2 * end - 1
    middle, start = (sign * np.clip(q, *sample.support) for q in (marks.middle, marks[-end]))
    start = np.maximum(start, middle)
    return start, start - middle


def _least_width(end: int, sample: StageRows, marks: Marks) -> float:
    """A floor on the widths, so that a tail has a length even where quantiles meet or cross."""
    _, widths = _starts_and_widths(end, sample, marks)
    if np.median(widths) > 0:
        return float(np.quantile(widths[widths > 0], 0.01)) / 2
    return centre_and_width(sample.values, sample.weights)[1]


def _excesses(end: int, sample: StageRows, marks: Marks, least: float) -> tuple[StageRows, Floats]:
    """The rows that have room for a tail, and their excesses.

    This inverts the formula for a knot in docs/file-format.md.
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
