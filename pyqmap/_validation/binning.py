"""Bins that suit any column: with outliers, sentinels, heavy tails or whole numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyqmap._validation.statistics import Floats, thinned
from pyqmap._weighted import Weighted, weighted_quantiles

_ROWS = 200_000  # are plenty to choose bins from
_MAX_BINS = 50
_TAIL = 0.002  # the share at each end that may fall outside an axis


def cuts(sample: Weighted, n_bins: int) -> Floats:
    """The lower ends of about `n_bins` bins of equal weight, without the first bin's.

    A value that would fill half a bin gets one of its own.
    """
    sample = sample.select(thinned(len(sample.values), _ROWS))
    sample = Weighted(sample.values, np.abs(sample.weights)).select(sample.weights != 0)
    distinct, place = np.unique(sample.values, return_inverse=True)
    if len(distinct) <= n_bins:
        return distinct[1:]
    shares = np.bincount(place, sample.weights) / sample.weights.sum()
    below = np.concatenate([[0], np.cumsum(shares)])
    heavy = np.flatnonzero(shares > 0.5 / n_bins)
    starts, levels = np.union1d(heavy, heavy + 1), np.arange(1, n_bins) / n_bins
    gaps = np.abs(levels[:, None] - below[starts]).min(axis=1, initial=1)
    levels = levels[gaps > 0.5 / n_bins]  # others would cut a sliver beside such a value
    starts = np.union1d(starts, np.searchsorted(below[1:], levels))
    return distinct[starts[(starts > 0) & (starts < len(distinct))]]


def bins_of(values: Floats, lower_ends: Floats) -> NDArray[np.uint16]:
    return np.searchsorted(lower_ends, values, side="right").astype(np.uint16)


@dataclass(frozen=True)
class Axis:
    """Bins for a histogram: underflow, those between `edges`, overflow, then one for each point."""

    edges: Floats
    points: tuple[float, ...]  # values that would tower over the rest, or lie far from it
    logarithmic: bool

    @property
    def size(self) -> int:
        return len(self.edges) + 1 + len(self.points)

    def bins(self, values: Floats) -> NDArray[np.uint16]:
        bins = bins_of(values, self.edges)
        for index, point in enumerate(self.points, start=len(self.edges) + 1):
            bins[values == point] = index
        return bins


def axis_for(columns: list[Floats], events: float, atoms: Sequence[float] = ()) -> Axis:
    """An axis that shows the bulk of each column. It follows the grid of the last, if any."""
    columns = [column[thinned(len(column), _ROWS)] for column in columns]
    found = {point for column in columns for point in _end_points(column)}
    points = tuple(sorted(found | {float(columns[0].dtype.type(atom)) for atom in atoms}))
    rests = [column[~np.isin(column, points)].astype(np.float64) for column in columns]
    rests = [rest for rest in rests if len(rest)] or [np.array(points[:1])]
    n_bins = int(np.clip(math.sqrt(events) / 2, 6, _MAX_BINS))
    levels = [_TAIL, 0.02, 0.1, 0.5, 0.9, 0.98, 1 - _TAIL]
    marks = np.array([weighted_quantiles(rest, np.ones(len(rest)), levels) for rest in rests])
    (low, positive, first), (last, far, high) = marks[:, :3].min(axis=0), marks[:, 4:].max(axis=0)
    step = _grid_step(rests[-1])
    if positive > 0 and far > 10 * marks[:, 3].max() and not (step and high < 200 * step):
        high = min(high, 30 * far)
        low = max(low if low > 0 else positive, first / 10, high / 1e6)
        step = step if _grid_step(rests[0]) else 0.0
        return Axis(_logarithmic(low, high, n_bins, step, rests[-1][0]), points, True)
    reach = 2 * (last - first) or high - low
    low, high = max(low, first - reach), min(high, last + reach)
    # A hard end nearby, such as a bound or a cut, is shown in place of a sliver of overflow.
    least, greatest = min(map(np.min, rests)), max(map(np.max, rests))
    margin = 0.03 * (high - low)
    low, high = (
        least if low - least <= margin else low,
        greatest if greatest - high <= margin else high,
    )
    return Axis(_linear(low, high, n_bins, step, rests[-1][0]), points, False)


def _end_points(values: Floats) -> list[float]:
    """The least and greatest value, if they are a spike or a sentinel."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3:
        return []
    points = []
    for ordered, count in (distinct, counts), (distinct[::-1], counts[::-1]):
        end, neighbour, far = map(float, (ordered[0], ordered[1], ordered[len(ordered) * 9 // 10]))
        spike = count[0] > max(0.02 * len(values), 10 * count[1]) and len(distinct) > _MAX_BINS
        apart = count[0] > _TAIL * len(values) and abs(end - neighbour) > 2 * abs(far - neighbour)
        if count[0] > 2 and (spike or apart):
            points.append(end)
    return points


def _grid_step(values: Floats) -> float:
    """The spacing of a column whose values repeat, or 0."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return 0.0
    whole = (distinct == np.rint(distinct)).all() and distinct[-1] - distinct[0] < 1000
    return float(np.median(np.diff(distinct))) if whole or 5 * len(distinct) < len(values) else 0.0


def _linear(low: float, high: float, n_bins: int, step: float, on_grid: float) -> Floats:
    if low == high:
        return np.asarray(low + (step or abs(low) or 1.0) * np.array([-1.5, -0.5, 0.5, 1.5]))
    if not step:
        return np.linspace(low, np.nextafter(high, np.inf), n_bins + 1)
    # Bins that held unequal numbers of grid points would draw a comb.
    start = on_grid + (round((low - on_grid) / step) - 0.5) * step
    n_points = round((high - start) / step + 0.5)
    least = math.ceil(n_points / max(n_bins, 30))
    in_a_bin = min(range(least, least + min(least // 2, 10) + 1), key=lambda k: -n_points % k / k)
    return np.asarray(start + in_a_bin * step * np.arange(math.ceil(n_points / in_a_bin) + 1))


def _logarithmic(low: float, high: float, n_bins: int, step: float, on_grid: float) -> Floats:
    edges = np.geomspace(low, high, n_bins + 1)
    if not step:
        return edges
    edges = np.unique(on_grid + (np.rint((edges - on_grid) / step) - 0.5) * step)
    return np.asarray(edges[edges > 0])
