"""How far off a target's correction may be, at some distance beyond the rows of an input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Border, Model, Stage, Trend, on_atoms
from pyqmap._training import constants
from pyqmap._training.beyond.paths import at_three_levels
from pyqmap._training.fitted import StageQuantiles
from pyqmap._training.rows.sample import Floats


class RowsOfSample(NamedTuple):
    """Some rows of one sample."""

    inputs: Floats  # [row, input]
    weights: Floats
    share: float  # of the sample's rows that these are


class Corrections(NamedTuple):
    """What a map does to one target of some simulated rows that are on no atom, in its frame."""

    inputs: Floats  # [row, input], up to the target itself
    values: Floats  # corrected
    shifts: Floats
    widths: Floats  # of each row's distribution
    width_changes: Floats  # by how much the samples differ in those, in size
    skews: Floats  # the row's shift, less that of its median
    missed_slopes: Floats  # of the shift along each input, in widths: those that the fit left out
    noise: float  # the least error of a shift, in widths


class Leeway(NamedTuple):
    """At each of some distances. Sizes are in the target's units at the border."""

    shifts: Floats
    fading: Floats  # the share of the change of width that is in doubt
    typical: float  # the target's mean at the border
    skew: float  # by how much the mean shift there falls if every event gets the median's


def corrections_of(
    model: Model, index: int, samples: Sequence[RowsOfSample], corrected: Floats, rows: float
) -> Corrections | None:
    """`corrected` has the simulation's rows after the map. The smaller sample has `rows` rows."""
    stage, target = model.stages[index], len(model.controls) + index
    quantiles = StageQuantiles(replace(at_three_levels(model, index), frame=None), target)
    missed = [_missed_slopes(stage, quantiles, k, own, target) for k, own in enumerate(samples)]
    raw, corrected = samples[0].inputs[:, : target + 1], corrected[:, : target + 1]
    (before, is_kept), (after, stays) = _continuum(stage, raw, 0), _continuum(stage, corrected, 1)
    raw, corrected, before, after = (
        own[is_kept & stays] for own in (raw, corrected, before, after)
    )
    if not len(raw):
        return None
    of_sim, of_data = quantiles(0, raw[:, :-1]), quantiles(1, corrected[:, :-1])
    sim_widths, widths = ((own[:, 2] - own[:, 0]) / 2 for own in (of_sim, of_data))
    shifts = after - before
    skews = shifts - (of_data[:, 1] - of_sim[:, 1])
    if circle := model.circles[target]:  # the centres move it too
        shifts = circle.around_zero.wrap(corrected[:, -1] - raw[:, -1])
    return Corrections(
        inputs=raw,
        values=after,
        shifts=_tamed(shifts),
        widths=widths,
        width_changes=np.abs(widths - sim_widths),
        skews=_tamed(skews),
        missed_slopes=missed[1] - missed[0],
        noise=constants.LEEWAY_NOISE / np.sqrt(rows),
    )


def corrections_of_ends(
    model: Model, index: int, samples: Sequence[RowsOfSample], corrected: Floats, rows: float
) -> Corrections | None:
    """As `corrections_of`, for a number that is -1 on a low atom, 1 on a high one, and else 0."""
    stage, target = model.stages[index], len(model.controls) + index
    (n_low, n_high), (sim, data) = stage.end_atoms, samples

    def ends_of(inputs: Floats, side: int) -> Floats:
        values, _ = _continuum(stage, inputs[:, : target + 1], side)
        is_high = on_atoms(values, stage.atoms[::-1][:n_high])
        return np.asarray(is_high.astype(float) - on_atoms(values, stage.atoms[:n_low]))

    before, after, of_data = ends_of(sim.inputs, 0), ends_of(corrected, 1), ends_of(data.inputs, 1)
    if not (width := float(after.std())):
        return None
    missed = np.zeros(len(model.controls))
    for control in range(len(model.controls)):
        missed[control] = _slope(data.inputs[:, control], of_data, data.weights)
        missed[control] -= _slope(corrected[:, control], after, sim.weights)
    zeros = np.zeros(len(after))
    return Corrections(
        inputs=sim.inputs[:, : target + 1],
        values=after,
        shifts=after - before,
        widths=zeros + width,
        width_changes=zeros,
        skews=zeros,
        missed_slopes=min(sim.share, data.share) * missed / width,
        noise=constants.LEEWAY_NOISE / np.sqrt(rows),
    )


def leeway_beyond(found: Corrections, border: Border, trend: Trend) -> Leeway:
    """At the distances of a border on a control. `trend` is the map's own there.

    docs/beyond.md explains each of the errors that add up to it.
    """
    along, distances = found.inputs[:, border.input], np.array(border.distances)
    low, high = np.quantile(along, [0.05, 0.95])
    length = (high - low) or np.ptp(along) or 1.0
    near = np.argsort(np.abs(along - border.at))[: max(len(along) // 10, constants.LEEWAY_ROWS)]
    shift, typical = found.shifts[near].mean(), float(found.values[near].mean())
    width, outwards = found.widths[near].mean(), 1 if border.at <= border.low else -1
    from_centre = border.at - np.median(along) + outwards * distances

    slope, scatter = _line(along, found.shifts)
    continued = shift + slope * outwards * distances
    continued += found.missed_slopes[border.input] * width * from_centre
    (sim_shifts, data_shifts), (sim_scales, data_scales) = np.array([trend.shifts, trend.scales])
    of_map = data_shifts + data_scales * typical - sim_shifts - sim_scales * (typical - shift)
    drift = constants.LEEWAY_DRIFT * np.abs(continued - of_map) / data_scales
    drift /= np.sqrt(1 + distances / (constants.LEEWAY_REACH * length))  # no line holds for ever

    remoteness, doubts = np.log1p(2 * distances / length), np.array(trend.doubts)
    share = constants.LEEWAY_SHARE * remoteness
    noise = (1 + remoteness) * found.noise * width
    errors = [
        drift + noise,
        np.full(len(distances), scatter),
        share * size_of(found.shifts[near]),
        constants.LEEWAY_FADED * doubts / (1 + doubts) * found.width_changes[near].mean(),
    ]
    return Leeway(np.hypot.reduce(errors), share, typical, float(found.skews[near].mean()))


def leeway_of_value(found: Corrections, index: int) -> float:
    """For a label or a whole number of an input that a sample lacked."""
    _, groups = np.unique(found.inputs[:, index], return_inverse=True)
    means = np.bincount(groups, found.shifts) / np.bincount(groups)
    between = constants.LEEWAY_VALUES * _scatter(groups, found.shifts, means - found.shifts.mean())
    size = constants.LEEWAY_VALUE_SHARE * size_of(found.shifts)
    return float(np.hypot.reduce([between, size, found.noise * found.widths.mean()]))


def leeway_of_slope(found: Corrections) -> float:
    """For a target far beyond its values: the error of its shift, for each unit that it goes on.

    A target that follows its inputs closely mostly gets there by following them, and not by lying
    in a tail. So a change of width counts only by the share of the variance that is its own.
    """
    spread, width = np.abs(found.values - np.median(found.values)).mean(), found.widths.mean()
    if not spread > 0:
        return 0.0
    in_tail = (found.width_changes.mean() + found.noise * width) / spread
    of_size = size_of(found.shifts) / max(spread, np.abs(found.values).mean())
    return float(min(in_tail * min(width / spread, 1) ** 2 + constants.LEEWAY_SHARE * of_size, 1))


def size_of(shifts: Floats) -> float:
    """Halfway from the size of their mean to the mean of their sizes."""
    return float(abs(shifts.mean()) + np.abs(shifts).mean()) / 2


def _continuum(stage: Stage, inputs: Floats, side: int) -> tuple[Floats, NDArray[np.bool_]]:
    """The last of the `inputs` in the stage's frame, and which of those are ordinary values."""
    values, is_moved = inputs[:, -1], np.ones(len(inputs), bool)
    if stage.frame:
        columns, draws = list(inputs.T), np.full(len(inputs), 0.5)
        values = stage.frame.into(columns, side, draws, 0 in stage.atoms)
        is_moved = stage.frame.is_moved(columns)
    return values, is_moved & np.isfinite(values) & ~on_atoms(values, stage.atoms)


def _missed_slopes(
    stage: Stage, quantiles: StageQuantiles, side: int, rows: RowsOfSample, target: int
) -> Floats:
    """The slope of the rows' distances from their medians, in widths, along each earlier input.

    The fit leaves out a slope that it cannot prove. These rows tell of that slope only by their
    share of the sample.
    """
    values, is_kept = _continuum(stage, rows.inputs[:, : target + 1], side)
    lower, middle, upper = quantiles(side, rows.inputs[:, :target]).T
    is_kept &= upper > lower
    weights = rows.weights[is_kept]
    pulls = (2 * (values - middle)[is_kept] / (upper - lower)[is_kept]).clip(-3, 3)
    slopes = [_slope(own[is_kept], pulls, weights) for own in rows.inputs.T[:target]]
    return np.asarray(rows.share * np.array(slopes))


def _slope(along: Floats, values: Floats, weights: Floats) -> float:
    if not (weights.sum() > 0 and np.ptp(along := _tamed(along))):
        return 0.0
    centred = along - np.average(along, weights=weights)
    scaled = weights * centred / np.ptp(along)
    variance = (scaled * centred).sum()
    return float((scaled * values).sum() / variance) if variance > 0 else 0.0


def _tamed(values: Floats) -> Floats:
    return np.asarray(values.clip(*np.quantile(values, [0.001, 0.999])))


def _line(along: Floats, shifts: Floats) -> tuple[float, float]:
    """The slope of the shifts along an input, and the scatter of their means around that line.

    Each whole number has a mean of its own, since their order may mean nothing.
    """
    is_whole = (along == np.rint(along)).all()
    along, slope = _tamed(along), _slope(along, shifts, np.ones(len(along)))
    rest = shifts - shifts.mean() - slope * (along - along.mean())
    edges = np.quantile(along, np.linspace(0, 1, constants.LEEWAY_BINS + 1)[1:-1])
    _, bins = np.unique(along if is_whole else edges.searchsorted(along), return_inverse=True)
    return slope, _scatter(bins, rest, np.bincount(bins, rest) / np.bincount(bins))


def _scatter(groups: NDArray[np.intp], values: Floats, means: Floats) -> float:
    """The RMS of the groups' `means`, less what the scatter of their `values` puts into it."""
    unit = np.abs(values).max() or 1.0
    between = np.mean((means[groups] / unit) ** 2)
    within = max(np.var(values / unit) - between, 0) / max(len(values) - len(means), 1)
    return float(unit * np.sqrt(max(between - within * (len(means) - 1), 0)))
