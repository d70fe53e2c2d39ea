"""How far off a target's correction may be, at some distance beyond the rows of an input."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyqmap._model import Border, Model, Stage, Trend, on_atoms
from pyqmap._training import constants
from pyqmap._training.fitted import StageQuantiles
from pyqmap._training.rows.sample import Floats


class Corrections(NamedTuple):
    """What a map does to one target of some simulated rows that are on no atom, in its frame."""

    inputs: Floats  # [row, input], up to the target itself
    values: Floats
    shifts: Floats
    widths: Floats  # of each row's distribution
    width_changes: Floats  # by how much the samples differ in those, in size
    skews: Floats  # the row's shift, less that of its median
    noise: float  # the least error of a shift, in widths


class Leeway(NamedTuple):
    """At each of some distances. Sizes are in the target's units at the border."""

    shifts: Floats
    fading: Floats  # the share of the change of width that is in doubt
    typical: float  # the target's mean at the border
    skew: float  # by how much the mean shift there falls if every event gets the median's


def corrections_of(
    model: Model, index: int, raw: Floats, corrected: Floats, rows: float
) -> Corrections:
    """`raw` and `corrected` are `[row, input]`, and the smaller sample had so many `rows`."""
    stage, target = model.stages[index], len(model.controls) + index
    before, after = (
        _in_frame(stage, own[:, : target + 1], k) for k, own in enumerate((raw, corrected))
    )
    is_kept = ~on_atoms(before, stage.atoms) & ~on_atoms(after, stage.atoms)
    is_kept &= np.isfinite(before) & np.isfinite(after)
    if stage.frame:
        is_kept &= stage.frame.is_moved(list(raw[:, : target + 1].T))
    raw, corrected, before, after = (own[is_kept] for own in (raw, corrected, before, after))
    levels = np.abs(np.array(model.alphas) - np.c_[[0.16, 0.5, 0.84]]).argmin(axis=1)
    sim, data = (
        replace(side, levels=tuple(side.levels[k] for k in levels), tails=(None, None))
        for side in (stage.sim, stage.data)
    )
    quantiles = StageQuantiles(replace(stage, sim=sim, data=data, frame=None), target)
    of_sim, of_data = quantiles(0, raw[:, :target]), quantiles(1, corrected[:, :target])
    widths = [(own[:, 2] - own[:, 0]) / 2 for own in (of_sim, of_data)]
    shifts = after - before
    skews = shifts - (of_data[:, 1] - of_sim[:, 1])
    if circle := model.circles[target]:  # the centres move it too
        shifts = circle.around_zero.wrap(corrected[:, target] - raw[:, target])
    shifts, skews = (_tamed(own) for own in (shifts, skews))
    noise = constants.LEEWAY_NOISE / np.sqrt(rows)
    changes = np.abs(widths[1] - widths[0])
    return Corrections(raw[:, : target + 1], after, shifts, widths[1], changes, skews, noise)


def leeway_beyond(found: Corrections, border: Border, trend: Trend) -> Leeway:
    """At the distances of a border on an earlier input. `trend` is the map's own there.

    Four errors add in quadrature, and docs/beyond.md explains each.
    """
    along, distances = found.inputs[:, border.input], np.array(border.distances)
    low, high = np.quantile(along, [0.05, 0.95])
    length = (high - low) or np.ptp(along) or 1.0
    near = np.argsort(np.abs(along - border.at))[: max(len(along) // 10, constants.LEEWAY_ROWS)]
    shift, typical = found.shifts[near].mean(), float(found.values[near].mean())
    remoteness = np.log1p(2 * distances / length)

    slope, scatter = _line(along, found.shifts)
    outwards = 1 if border.at <= border.low else -1
    (sim_shifts, data_shifts), (sim_scales, data_scales) = np.array([trend.shifts, trend.scales])
    of_map = data_shifts + data_scales * typical - sim_shifts - sim_scales * (typical - shift)
    # The nearest rows lie short of the border, where the map has carried nothing yet.
    drift = (shift + slope * outwards * distances - of_map) / data_scales
    reach = constants.LEEWAY_REACH * length
    drift /= np.sqrt(1 + distances / reach)  # no line is believed for ever

    share = constants.LEEWAY_SHARE * remoteness
    doubts = np.array(trend.doubts)
    errors = [
        np.hypot(drift, scatter),
        share * np.abs(found.shifts[near]).mean(),
        constants.LEEWAY_FADED * doubts / (1 + doubts) * found.width_changes[near].mean(),
        (1 + remoteness) * found.noise * found.widths[near].mean(),
    ]
    return Leeway(np.hypot.reduce(errors), share, typical, float(found.skews[near].mean()))


def leeway_of_value(found: Corrections, index: int) -> float:
    """For a label or a whole number of an input that a sample lacked."""
    _, groups = np.unique(found.inputs[:, index], return_inverse=True)
    means = np.bincount(groups, found.shifts) / np.bincount(groups)
    between = constants.LEEWAY_VALUES * _scatter(groups, found.shifts, means - found.shifts.mean())
    size = constants.LEEWAY_VALUE_SHARE * np.abs(found.shifts).mean()
    return float(np.hypot.reduce([between, size, found.noise * found.widths.mean()]))


def leeway_of_slope(found: Corrections) -> float:
    """For a target far beyond its values: the error of its shift, for each unit that it goes on."""
    error = found.width_changes.mean() + found.noise * found.widths.mean()
    error += constants.LEEWAY_SHARE * np.abs(found.shifts).mean()
    spread = np.abs(found.values - np.median(found.values)).mean()
    return float(min(error / spread, 1)) if spread > 0 else 0.0


def _in_frame(stage: Stage, inputs: Floats, side: int) -> Floats:
    if stage.frame is None:
        return inputs[:, -1]
    return stage.frame.into(list(inputs.T), side, np.full(len(inputs), 0.5), 0 in stage.atoms)


def _tamed(values: Floats) -> Floats:
    return values.clip(*np.quantile(values, [0.001, 0.999])) if len(values) else values


def _line(along: Floats, shifts: Floats) -> tuple[float, float]:
    """The slope of the shifts along an input, and the scatter of their means around that line."""
    along = _tamed(along)
    centred = along - along.mean()
    size = np.abs(centred).max()
    slope = np.mean(centred / size * shifts) / np.mean((centred / size) ** 2) / size if size else 0
    rest = shifts - shifts.mean() - slope * centred
    edges = np.quantile(along, np.linspace(0, 1, constants.LEEWAY_BINS + 1)[1:-1])
    _, bins = np.unique(edges.searchsorted(along), return_inverse=True)
    return float(slope), _scatter(bins, rest, np.bincount(bins, rest) / np.bincount(bins))


def _scatter(groups: np.ndarray, values: Floats, means: Floats) -> float:
    """The RMS of the groups' `means`, less what the scatter of their `values` puts into it."""
    unit = np.abs(values).max() or 1.0
    between = np.mean((means[groups] / unit) ** 2)
    within = max(np.var(values / unit) - between, 0) / max(len(values) - len(means), 1)
    return float(unit * np.sqrt(max(between - within * (len(means) - 1), 0)))
