"""How each input is binned and each target is read. These are chosen from a part of the sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyqmap._model import Circle, Model, Stage, on_atoms
from pyqmap._training.constants import FAR, MASS_ROWS
from pyqmap._training.ranges.sentinels import find_sentinels
from pyqmap._validation.checks.measures.bands import median, split_by_bin
from pyqmap._validation.samples.bins import bins_of, discrete_values, equal_weight_ends
from pyqmap._validation.samples.table import Integers, WeightedTable
from pyqmap._weighted import Numbers, Weighted, centre_and_width, effective_rows

_FEWEST_BINS, _MOST_BINS = 4, 40
_ROWS_FOR_A_VALUE = 4  # on average, from which each value of an integer input gets a bin
_PEAKED = 0.2  # the length of the angles' mean unit vector, from which they have a direction


@dataclass(frozen=True)
class InputBins:
    """Bins of equal weight, or else one for each value of a category or an integer."""

    name: str
    lower_ends: Numbers
    centres: Numbers  # NaN for a bin that seems to be empty
    labels: Sequence[str] | None
    is_by_value: bool
    circle: Circle | None
    sentinels: Sequence[float]

    def of(self, values: Numbers) -> Integers:
        return bins_of(_wrapped(values, self.circle, self.sentinels), self.lower_ends)


@dataclass(frozen=True)
class TargetScale:
    """Turns a target's column into numbers that can be averaged, and NaN for its sentinels."""

    name: str
    atoms: Sequence[float]
    sentinels: Sequence[float]  # values such as -999, which are no measurements
    circle: Circle | None  # the interval in which angles are averaged
    width: float  # of its distribution; NaN if it has no measurement

    def values(self, column: Numbers) -> Numbers:
        values = column.astype(np.float64)
        values[on_atoms(values, self.sentinels)] = np.nan
        return self.circle.wrap(values) if self.circle else values

    def moved(self, before: Numbers, after: Numbers) -> tuple[Numbers, Numbers]:
        """The corrected values and their shifts. An angle goes the short way, even over a seam."""
        start, end = self.values(before), self.values(after)
        # A sentinel that the map does not know as an atom is moved, but it is still no measurement.
        end[np.isnan(start) & ~on_atoms(before, self.atoms)] = np.nan
        if not self.circle:
            return end, end - start
        shifts = self.circle.around_zero.wrap(end - start)
        return np.where(np.isnan(shifts), end, start + shifts), shifts


def scales_of(model: Model, sample: WeightedTable) -> tuple[list[InputBins], list[TargetScale]]:
    """Only the sizes of the weights count here."""
    weights = np.abs(sample.weights)
    columns = {n: Weighted(own.astype(np.float64), weights) for n, own in sample.columns.items()}
    targets = [_target_scale(stage, columns[stage.target.name]) for stage in model.stages]
    labels = {control.name: control.labels for control in model.controls}
    sentinels = {n: find_sentinels(np.asarray(columns[n].values, float)) for n in labels}
    sentinels |= {target.name: list(target.sentinels) for target in targets}
    n_bins = int(np.clip(math.sqrt(effective_rows(sample.weights)) / 4, _FEWEST_BINS, _MOST_BINS))
    bins = [
        _input_bins(name, columns[name], labels.get(name), circle, sentinels[name], n_bins)
        for name, circle in zip(model.inputs, model.circles, strict=True)
    ]
    return bins, targets


def _input_bins(
    name: str,
    column: Weighted,
    labels: Sequence[str] | None,
    circle: Circle | None,
    sentinels: Sequence[float],
    n_bins: int,
) -> InputBins:
    column = Weighted(_wrapped(column.values, circle, sentinels), column.weights)
    values = np.arange(len(labels), dtype=float) if labels else discrete_values(column.values)[0]
    if labels or 0 < _ROWS_FOR_A_VALUE * len(values) <= len(column.values):
        return InputBins(name, values[1:], values, labels, True, circle, sentinels)
    # A sentinel gets a bin of its own, however rare it is.
    distinct = np.unique(column.values)
    is_sentinel = on_atoms(distinct, sentinels)
    beside = distinct[1:][is_sentinel[1:] | is_sentinel[:-1]]
    lower_ends = np.union1d(equal_weight_ends(column, n_bins), beside)
    pieces = split_by_bin(column, bins_of(column.values, lower_ends), len(lower_ends) + 1)
    centres = np.array([median(piece) for piece in pieces])
    return InputBins(name, lower_ends, centres, None, False, circle, sentinels)


def _target_scale(stage: Stage, column: Weighted) -> TargetScale:
    sentinels = _sentinels(stage, column.values)
    measured = column.select(~on_atoms(column.values, sentinels))
    circle = None
    if stage.frame and stage.frame.circle:
        circle = _around_the_peak(stage.frame.intervals[0], measured)
        measured = Weighted(circle.wrap(measured.values), measured.weights)
    width = centre_and_width(*measured)[1] if len(measured.values) else math.nan
    return TargetScale(stage.target.name, stage.own.atoms, sentinels, circle, width)


def _sentinels(stage: Stage, values: Numbers) -> list[float]:
    """The atoms outside the bounds, and the values that look like sentinels to a fit.

    The atoms count as values here, since the map can move events there. A fit also suspects the few
    negative values of a count, so any value but an atom must stand well apart from the others.
    """
    atoms, bounds = stage.own.atoms, stage.own.bounds
    values = np.append(values, np.repeat(atoms, MASS_ROWS))
    found = [value for value in find_sentinels(np.asarray(values, float)) if value not in bounds]
    if not set(found) <= set(atoms):
        rest = np.unique(values[~on_atoms(values, found)])
        step = np.median(np.diff(rest)) if len(rest) > 1 else 0
        found = [value for value in found if np.abs(rest - value).min(initial=np.inf) > FAR * step]
    outside = [atom for atom in atoms if atom and not bounds[0] <= atom <= bounds[1]]
    return sorted({*found, *outside})


def _around_the_peak(interval: Circle, angles: Weighted) -> Circle:
    """The interval around the angles' mean direction, or the given one if they have none."""
    turns = np.sum(angles.weights * np.exp(math.tau * 1j * angles.values / interval.period))
    if abs(turns) <= _PEAKED * angles.weights.sum():
        return interval
    centre = float(interval.wrap(interval.period * np.angle(turns) / math.tau))
    return replace(interval, seam=centre - interval.period / 2)


def _wrapped(values: Numbers, circle: Circle | None, sentinels: Sequence[float]) -> Numbers:
    if circle is None:
        return values
    return np.where(on_atoms(values, sentinels), values, circle.wrap(values))
