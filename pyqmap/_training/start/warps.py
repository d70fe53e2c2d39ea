"""The broken line that takes a target's narrow peaks, gaps and limits out of its distribution.

With `F` the distribution function of the target over all rows, and `G` the one that a trial's
location and width would give with normal residuals, the line follows `t = G⁻¹(F(y))`. If the
inputs say little of the target, those are its normal scores. If they fix it closely, `G` is nearly
`F`, and the line leaves the target as simple a function of its inputs as it was.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.start.transforms import BrokenLine, Formula
from pyqmap._weighted import effective_rows, in_order, weighted_quantiles


class _Distribution(NamedTuple):
    """A distribution function that is linear between points."""

    points: Floats
    levels: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Self:
        """The empirical one, through the middle of the step at each distinct value.

        Values that were rounded thus give a smooth function, and no staircase.
        """
        ordered, sizes = in_order(values, weights)
        is_last = np.append(ordered[1:] > ordered[:-1], True)
        tops = np.append(0, np.cumsum(sizes)[is_last]) / sizes.sum()
        return cls(ordered[is_last], np.sort(tops[1:] + tops[:-1]).clip(0, 2) / 2)

    @classmethod
    def mean(cls, some: Sequence[Self], sizes: Sequence[float]) -> Self:
        points = np.unique(np.concatenate([own.points for own in some]))
        levels = [np.interp(points, own.points, own.levels, 0, 1) for own in some]
        return cls(points, np.average(levels, axis=0, weights=sizes))


class Marginal(NamedTuple):
    """The distribution functions `F` (`observed`) and `G` (`expected`) of some rows."""

    observed: _Distribution
    expected: _Distribution
    rows: float  # effective ones, among which near copies count once
    width: float  # a typical one

    @classmethod
    def of(cls, sample: StageRows, locations: Floats, widths: Floats, copies: float) -> Self:
        """The rows must be in a random order, since each gets a few normal scores by its number."""
        scores = np.linspace(-5, 5, 501)
        count = constants.WARP_DRAWS * len(sample)
        levels = count * np.array(list(map(NormalDist().cdf, scores)))
        normal = np.interp(np.arange(count) + 0.5, levels, scores).reshape(-1, len(sample))
        sizes = np.tile(np.abs(sample.weights), len(normal))
        expected = _Distribution.of((locations + widths * normal).ravel(), sizes)
        kept = _spread_out(expected.levels, 0, 0)  # which smooths it
        return cls(
            _Distribution.of(sample.values, sample.weights),
            _Distribution(expected.points[kept], expected.levels[kept]),
            effective_rows(sample.weights) / copies,
            float(np.median(widths)),
        )

    @classmethod
    def pooled(cls, some: Sequence[Self]) -> Self:
        observed, expected, sizes, widths = zip(*some, strict=True)
        functions = _Distribution.mean(observed, sizes), _Distribution.mean(expected, sizes)
        return cls(*functions, sum(sizes), min(widths))


class MeasuredLine(NamedTuple):
    """A broken line over the range that the rows measure. `completed` carries it on to the ends."""

    values: Floats
    places: Floats
    stretches: Floats  # its slope near each end, over that of the trial's formula
    contrast: float  # the largest factor by which its slope changes at a corner

    @property
    def price(self) -> float:
        """The log likelihood per row that it must gain in a trial; infinite if no knot is sharp."""
        prices = (price for least, price in constants.WARP_PRICES if self.contrast > least)
        return min(prices, default=np.inf)


def line_through(
    marginal: Marginal, pooled: Marginal, formula: Formula, ends: Floats
) -> MeasuredLine | None:
    """The line `G⁻¹(F(y))` of a marginal, or `None` for too few distinct values between the `ends`.

    `formula` is the transform under which the trial was fitted, and so that of `G`.
    """
    kept = _candidates(*marginal.observed, pooled.observed.points)
    values, levels = (own[kept] for own in marginal.observed)
    smooth = formula.apply(values)
    is_new = (np.diff(smooth, prepend=-np.inf) > 0) & (ends[0] < values) & (values < ends[1])
    values, levels, smooth = values[is_new], levels[is_new], smooth[is_new]
    if len(values) < 2:
        return None
    places = np.interp(levels, marginal.expected.levels, marginal.expected.points)
    places += 1e-9 * marginal.width * np.arange(len(places))  # so that the line can be undone

    slopes = np.diff(smooth) / np.diff(places)  # with a floor, or two close rows would be a peak
    knots = _knots(np.diff(levels) * marginal.rows, slopes + constants.BLUR)
    kept = np.union1d(knots, np.arange(len(values))[::3])
    contrast = _contrast(smooth[knots], places[knots], constants.CORNER_WIDTH * marginal.width)
    places = _curve(smooth[kept], smooth[knots], places[knots])
    runs, slopes = np.diff(places), np.diff(smooth[kept]) / np.diff(places)
    outer = (
        places[:-1] < places[0] + marginal.width / 2,
        places[1:] > places[-1] - marginal.width / 2,
    )
    stretches = np.array([weighted_quantiles(slopes[own], runs[own], 0.5) for own in outer])
    return MeasuredLine(values[kept], places, stretches, contrast)


def completed(line: MeasuredLine, formula: Formula, ends: Floats, width: float) -> BrokenLine:
    """The line carried on to the `ends`, or far beyond its points."""
    values, places = line.values, line.places
    slopes = line.stretches * np.exp(formula.log_slopes(formula.apply(values[[0, -1]])))
    low = _last_points(values[0], places[0], -width, slopes[0], ends[0])[:, ::-1]
    high = _last_points(values[-1], places[-1], width, slopes[1], ends[1])
    values, places = np.r_[low[0], values, high[0]], np.r_[low[1], places, high[1]]
    is_new = (np.diff(values, prepend=-np.inf) > 0) & (np.diff(places, prepend=-np.inf) > 0)
    return BrokenLine(values[is_new], places[is_new])


def differ(first: Marginal, second: Marginal) -> bool:
    """Whether the ratio of two samples' densities changes anywhere by more than its noise."""
    pooled = Marginal.pooled([first, second]).observed
    values = pooled.points[_candidates(*pooled, pooled.points)]
    counts = [np.diff(np.interp(values, *own.observed)) * own.rows + 0.5 for own in (first, second)]
    return any(len(_knots(own, np.add(*counts) / own)) > 2 for own in counts)


def _contrast(knots: Floats, places: Floats, reach: float) -> float:
    """The largest factor between the slopes of two pieces that lie within `reach` of each other.

    With many rows, the flank of a narrow peak takes several knots, which are then one corner.
    """
    slopes = np.diff(places) / np.diff(knots)
    gaps = knots[:-1, None] - knots[1:]  # from the end of each piece to the start of each other
    are_near = np.maximum(gaps, gaps.T) <= reach
    return float((slopes[:, None] / slopes)[are_near].max())


def _curve(x: Floats, knots: Floats, places: Floats) -> Floats:
    """Cubic pieces through the knots.

    A sharp corner stays. Any other is rounded, since it would show as a step in the density.
    """
    slopes = np.diff(places) / np.diff(knots)
    ratios = slopes[1:] / slopes[:-1]
    contrasts = np.maximum(ratios, 1 / ratios)
    halfway = np.where(contrasts > constants.SHARP_CONTRAST, 1, np.sqrt(ratios))
    at_start, at_end = np.append(1, 1 / halfway), np.append(halfway, 1)  # over the piece's slope
    piece = np.searchsorted(knots[1:-1], x)
    u = (x - knots[piece]) / np.diff(knots)[piece]
    u += u * (1 - u) * ((at_start[piece] - 1) * (1 - u) - (at_end[piece] - 1) * u)
    return np.asarray(places[piece] + u * np.diff(places)[piece])


def _candidates(values: Floats, levels: Floats, pooled: Floats) -> NDArray[np.intp]:
    """Which values may be knots: some all over, and those beside the widest gaps.

    The outermost `WILD_ROWS` values at each end are left to the tails, which can ignore wild ones.
    They are counted among both samples' `pooled` values, so a cluster that has few rows in this
    sample and many in the other still gets knots.
    """
    few, wild, last = constants.MASS_ROWS, constants.WILD_ROWS, len(values) - 1
    if len(pooled) <= 2 * wild + 1:
        return np.empty(0, np.intp)
    beyond = np.count_nonzero(values < pooled[wild]), np.count_nonzero(values > pooled[-1 - wild])
    low, high = (max(int(count), 1) for count in beyond)
    inner = np.arange(low, last - high + 1)
    if len(inner) < 2:
        return inner
    beside = values.take(inner + few, mode="clip") - values.take(inner - few + 1, mode="clip")
    gaps = inner[np.argsort((values[inner + 1] - values[inner]) / beside)[-few:]]
    return np.union1d(_spread_out(levels, low, high), np.r_[gaps, gaps + 1].clip(max=inner[-1]))


def _spread_out(levels: Floats, low: int, high: int) -> NDArray[np.intp]:
    """Indices at even levels, and more in the tails, without the first `low` and last `high`."""
    count, last = constants.WARP_CELLS, len(levels) - 1
    lows, highs = (
        np.geomspace(margin + 1, len(levels) / 2, count // 8).astype(int) - 1
        for margin in (low, high)
    )
    even = np.searchsorted(levels, np.arange(1, count) / count)
    return np.unique(np.concatenate([lows, last - highs, even]).clip(low, last - high))


def _knots(counts: Floats, slopes: Floats) -> list[int]:
    """The cells' boundaries at which the slope changes by more than its noise.

    A cell's rows are a Poisson number whose mean is its `counts * slopes`, over the true slope.
    The best division into blocks of one slope is found as by Scargle et al. (2013).
    """
    counts = np.maximum(counts, 0.5)
    rows = np.append(0, np.cumsum(counts))
    best, starts = np.zeros(len(rows)), np.zeros(len(rows), int)
    for end in range(1, len(rows)):
        inside = rows[end] - rows[:end]
        exposure = np.cumsum((counts * slopes)[end - 1 :: -1])[::-1]
        totals = best[:end] + inside * np.log(inside / exposure) - constants.KNOT_PRICE
        starts[end], best[end] = totals.argmax(), totals.max()
    knots = [len(rows) - 1]
    while knots[0]:
        knots.insert(0, int(starts[knots[0]]))
    return knots


def _last_points(value: float, place: float, width: float, slope: float, end: float) -> Floats:
    """`[values or places, point]`: how a line goes on from its last point to the `end`.

    `width` is negative at the low end. Towards a far end the line goes on straight. Towards a near
    one it gets ever steeper, which opens that end into a tail.
    """
    widths = (end - value) / (slope * width)
    if widths > constants.OPEN_END:
        widths, end = constants.OPEN_END, value + constants.OPEN_END * width * slope
    if widths > constants.CLOSED_END:
        return np.array([[end], [place + widths * width]])
    halvings = np.arange(1, constants.END_HALVINGS + 1)
    left = np.append(0.5 ** halvings[:-1], 0)
    return np.array([end - (end - value) * left, place + constants.END_STEP * width * halvings])
