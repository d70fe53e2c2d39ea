"""One target's trend beyond a border, from its quantiles on the way there."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from pyqmap._model import Stage, Trend
from pyqmap._model.limits import MAX_MAGNITUDE
from pyqmap._training import constants
from pyqmap._training.beyond.curves import believed_slope, continued, continued_factor
from pyqmap._training.rows.sample import Floats

Freedom = Literal["shift", "scale", "both"]  # what may move a target and keep its kind of values


class Way(NamedTuple):
    """Places along an input, as ratios to the border's distance from some origin."""

    known: Floats  # within the rows. The last one is the border, at 1
    wanted: Floats  # from the border outwards
    rows: float  # the effective rows of the smaller sample, for each known place


class _Move(NamedTuple):
    shifts: Floats  # [side, wanted place]
    scales: Floats
    variances: Floats  # in the target's units at the border
    at_start: Floats  # each event's median at the start of the way, as the trend has it


def fit_trend(stages: Sequence[Stage], quantiles: Floats, way: Way) -> Trend | None:
    """`quantiles` is `[side, event, known place, 3]`, for levels about a width apart.

    They are those of the last of `stages`. There is no trend if they hardly move on the way.
    """
    stage, index = stages[-1], len(stages) - 1
    widths = (quantiles[..., 2] - quantiles[..., 0]).mean(axis=0) / 2
    width, usual_width = float(np.median(widths[:, -1])), float(np.median(widths))
    freedom = _freedom(stage, quantiles)
    if not (freedom and min(width, usual_width) > 0):
        return None
    noise = usual_width / np.sqrt(way.rows)
    quantiles = _without_jumps(quantiles, way.known, noise)
    common = quantiles.mean(axis=0)
    moved = np.sqrt(np.mean((common[:, -1] - common[:, 0]) ** 2))
    has_fixed_features = any(own.sim.warp for own in stages)
    least_move = constants.TREND_WARPED_MOVE if has_fixed_features else constants.TREND_MOVE
    scatter = np.median(np.abs(np.diff(common.mean(axis=(0, 2)))))
    if moved < max(least_move * usual_width + noise, constants.TREND_STEPS * scatter):
        return None
    if freedom == "scale":
        shifts, scales, variances, at_start = _scaled(quantiles, way, noise)
    else:
        shifts, scales, variances, at_start = _shifted(quantiles, way, noise, freedom == "both")
    # One trend must serve all events, and may miss the narrow ones by more than no trend would.
    own_widths = np.maximum(widths[:, 0], constants.ROUNDING_ERROR * usual_width)
    missed, without = (
        np.sqrt(np.mean(((common[:, 0, 1] - guess) / own_widths) ** 2))
        for guess in (at_start, common[:, -1, 1])
    )
    if missed > constants.TREND_MISSED * without + constants.TREND_MOVE:
        return None
    # Whatever the rows say, no law holds for ever.
    at_border = np.sqrt(np.mean(common[:, -1] ** 2)) if freedom == "scale" else common[:, -1].mean()
    moves = (shifts[0] + (scales[0] - 1) * at_border) / scales[0]
    misfit = missed * np.log(way.wanted) / np.log(way.known[0])
    doubts = (variances + (constants.TREND_DOUBT * moves) ** 2) / width**2 + misfit**2
    if not np.abs([*shifts, *scales, *1 / scales, doubts]).max() < MAX_MAGNITUDE:
        return None
    # A move that is small beside the width is as likely to add to the border's errors as to help.
    sizes = np.mean([(shifts[0] + (scales[0] - 1) * own) ** 2 for own in common[:, -1, 1]], axis=0)
    taken = sizes / (sizes + (constants.TREND_ONSET * width) ** 2)
    shifts, scales = taken * shifts, 1 + taken * (scales - 1)
    is_close = bool(moved > constants.TREND_CLOSE_MOVE * usual_width)
    return Trend(index, _tables(shifts), _tables(scales), tuple(doubts.tolist()), is_close)


def _freedom(stage: Stage, quantiles: Floats) -> Freedom | None:
    """What can carry this target along a trend. Nothing can if that would change its kind."""
    if stage.inner_atoms or (stage.frame and stage.frame.circle):
        return None
    if stage.grid:
        return None if stage.atoms or stage.mantissa else "shift"
    lower, middle, upper = np.moveaxis(quantiles, -1, 0)
    reach = constants.TREND_CLEARANCE * (upper - lower) / 2
    # A limit that only keeps the sign is 0 here.
    limits = [0.0 if abs(own) < 1e-30 else own for own in stage.data.limits if own is not None]
    ends = {*stage.bounds, *limits}
    near = {end for end in ends if (np.abs(middle - end) < reach).mean() > 0.1}
    near |= {0.0} & set(stage.atoms)
    if not near:
        return "both"
    has_other_end = any(0 < abs(end) < math.inf for end in ends)
    return "scale" if middle.all() and not has_other_end else None


def _shifted(quantiles: Floats, way: Way, noise: float, may_scale: bool) -> _Move:
    """The mean of the quantiles is continued, and their spread around it."""
    known, wanted, _ = way
    sim, data = quantiles.mean(axis=(1, 3))
    common, difference = (sim + data) / 2, data - sim
    moves, variances = continued(known, common, noise, wanted)
    # A difference that is in proportion to a positive target stays so.
    favoured = [0.0, difference.mean() / common.mean()] if common.min() > 0 else [0.0]
    growth = believed_slope(common, difference, 2 * noise, favoured)
    around = quantiles.mean(axis=0) - common[:, None]
    scales, spreads = np.ones(len(wanted)), np.ones(len(known))
    if may_scale:
        # An error in the spread between the events costs far more than one in their own widths.
        between, within = np.mean(around[..., 1] ** 2, axis=0), np.var(around, axis=2).mean(axis=0)
        spreads = np.sqrt(between + constants.TREND_WIDTH_SHARE * within)
        scales, relative = continued_factor(known, spreads, noise / spreads.mean(), wanted)
        variances = variances / scales**2 + relative * around[:, -1, 1].var()
    shifts = [
        (1 + loading * growth) * moves + (1 - scales) * own[-1]
        for loading, own in ((-0.5, sim), (0.5, data))
    ]
    at_start = common[0] + around[:, -1, 1] * spreads[0] / spreads[-1]
    return _Move(np.array(shifts), np.array([scales, scales]), variances, at_start)


def _scaled(quantiles: Floats, way: Way, noise: float) -> _Move:
    """The geometric mean of the medians is continued, so that 0 stays where it is."""
    sim, data = np.log(np.maximum(np.abs(quantiles[..., 1]), 1e-300)).mean(axis=1)
    common = np.exp((sim + data) / 2)
    relative_noise = noise / common.mean()
    scales, relative = continued_factor(way.known, common, relative_noise, way.wanted)
    growth = believed_slope(np.log(common), data - sim, 2 * relative_noise, [0.0])
    both = scales ** (1 + np.array([[-0.5], [0.5]]) * np.clip(growth, -1, 1))
    at_start = quantiles[:, :, -1, 1].mean(axis=0) * common[0] / common[-1]
    return _Move(np.zeros_like(both), both, relative * common[-1] ** 2, at_start)


def _without_jumps(quantiles: Floats, known: Floats, noise: float) -> Floats:
    """The quantiles without the steps at a detector's edges, which are no trend."""
    lengths = np.abs(np.diff(known))
    slopes = np.diff(quantiles, axis=2) / lengths[:, None]
    sizes = np.sqrt(np.mean(slopes**2, axis=(0, 1, 3)))
    near = np.lib.stride_tricks.sliding_window_view(np.pad(sizes, 3, "reflect"), 7)
    is_jump = (sizes - constants.TREND_JUMP * np.median(near, axis=1)) * lengths > 3 * noise
    if not is_jump.any() or is_jump.all():
        return quantiles
    smooth = np.flatnonzero(~is_jump)
    nearest = smooth[np.abs(smooth - np.c_[: len(sizes)]).argmin(axis=1)]
    steps = slopes[:, :, nearest] * lengths[:, None]
    to_border = np.flip(np.cumsum(np.flip(steps, 2), axis=2), 2)
    return np.asarray(quantiles[:, :, -1:] - np.pad(to_border, [(0, 0), (0, 0), (0, 1), (0, 0)]))


def _tables(by_side: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    return tuple(by_side[0].tolist()), tuple(by_side[1].tolist())
