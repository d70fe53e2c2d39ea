"""Choose a histogram's bins for any column: one with outliers, sentinels, tails or a grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyqmap._validation.samples.bins import BINNING_ROWS, bins_of
from pyqmap._validation.samples.subsets import spaced_rows
from pyqmap._weighted import Numbers, weighted_quantiles

_MAX_BINS = 50
_TAIL = 0.002  # the share at each end that may fall outside an axis


@dataclass(frozen=True)
class HistogramAxis:
    """The bins, in order: underflow, those between `edges`, overflow, and one for each point."""

    edges: Numbers
    points: tuple[float, ...]  # atoms, and values that are very common or lie far from the rest
    logarithmic: bool
    ticks: tuple[str, ...] = ()  # of a category: the label of each bin between `edges`

    @property
    def size(self) -> int:
        return len(self.edges) + 1 + len(self.points)

    def bins(self, values: Numbers) -> NDArray[np.uint16]:
        bins = bins_of(values, self.edges)
        for index, point in enumerate(self.points, start=len(self.edges) + 1):
            bins[values == point] = index
        return bins


def axis_for(columns: list[Numbers], events: float, atoms: Sequence[float] = ()) -> HistogramAxis:
    """An axis that shows the bulk of each column, with fewer bins for fewer effective `events`.

    If the last column's values lie on a grid, each bin holds a whole number of its points.
    """
    columns = [column[spaced_rows(len(column), BINNING_ROWS)] for column in columns]
    found = {point for column in columns for point in _end_points(column)}
    points = tuple(sorted(found | {float(columns[0].dtype.type(atom)) for atom in atoms}))
    rests = [column[~np.isin(column, points)].astype(np.float64) for column in columns]
    rests = [rest for rest in rests if len(rest)]
    if not rests:  # every value is one of the points
        rests = [np.array(points[:1])]
    n_bins = int(np.clip(math.sqrt(events) / 2, 6, _MAX_BINS))
    levels = [_TAIL, 0.02, 0.1, 0.5, 0.9, 0.98, 1 - _TAIL]
    marks = np.array([weighted_quantiles(rest, np.ones(len(rest)), levels) for rest in rests])
    # Of each lower quantile take the lowest among the columns, and of each other the highest.
    low, q02, q10 = marks[:, :3].min(axis=0)
    median, q90, q98, high = marks[:, 3:].max(axis=0)
    step = _grid_step(rests[-1])
    has_heavy_tail = q02 > 0 and q98 > 10 * median
    has_few_points = step > 0 and high < 200 * step
    if has_heavy_tail and not has_few_points:
        high = min(high, 30 * q98)
        low = max(low if low > 0 else q02, q10 / 10, high / 1e6)
        step = step if _grid_step(rests[0]) else 0.0
        return HistogramAxis(_logarithmic(low, high, n_bins, step, rests[-1][0]), points, True)
    reach = 2 * (q90 - q10) if q90 > q10 else high - low
    low, high = max(low, q10 - reach), min(high, q90 + reach)
    # If the values end just beyond the axis, as at a bound or a cut, extend the axis to that end.
    least, greatest = min(map(np.min, rests)), max(map(np.max, rests))
    margin = 0.03 * (high - low)
    if low - least <= margin:
        low = least
    if greatest - high <= margin:
        high = greatest
    return HistogramAxis(_linear(low, high, n_bins, step, rests[-1][0]), points, False)


def _end_points(values: Numbers) -> list[float]:
    """The least and the greatest value, each if it is very common, or repeats far from the rest."""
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


def _grid_step(values: Numbers) -> float:
    """The spacing of a column whose values repeat, or 0."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return 0.0
    whole = (distinct == np.rint(distinct)).all() and distinct[-1] - distinct[0] < 1000
    repeats = 5 * len(distinct) < len(values)
    return float(np.median(np.diff(distinct))) if whole or repeats else 0.0


def _linear(low: float, high: float, n_bins: int, step: float, on_grid: float) -> Numbers:
    """Equally spaced edges. With a `step`, they lie halfway between the points of the grid."""
    if low == high:
        return np.asarray(low + (step or abs(low) or 1.0) * np.array([-1.5, -0.5, 0.5, 1.5]))
    if not step:
        return np.linspace(low, np.nextafter(high, np.inf), n_bins + 1)
    # Every bin holds equally many points, or a smooth distribution would look jagged. Of the
    # numbers of points that are near enough, take the one that leaves the last bin fullest.
    start = on_grid + (round((low - on_grid) / step) - 0.5) * step
    n_points = round((high - start) / step + 0.5)
    least = math.ceil(n_points / max(n_bins, 30))
    most = least + min(least // 2, 10)
    empty_share = {k: (-n_points % k) / k for k in range(least, most + 1)}  # of the last bin
    in_a_bin = min(empty_share, key=lambda k: empty_share[k])
    return np.asarray(start + in_a_bin * step * np.arange(math.ceil(n_points / in_a_bin) + 1))


def _logarithmic(low: float, high: float, n_bins: int, step: float, on_grid: float) -> Numbers:
    """Edges in equal ratios. With a `step`, they move to halfway between points of the grid."""
    edges = np.geomspace(low, high, n_bins + 1)
    if not step:
        return edges
    edges = np.unique(on_grid + (np.rint((edges - on_grid) / step) - 0.5) * step)
    return np.asarray(edges[edges > 0])
