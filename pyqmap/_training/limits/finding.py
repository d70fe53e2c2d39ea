"""Give a fitted stage its limits."""

import math
from dataclasses import replace

import numpy as np

from pyqmap._model import Stage, as_float32
from pyqmap._training import constants
from pyqmap._training.fitted import Marks, StageQuantiles, copies_of, marked_levels
from pyqmap._training.learner import Sources
from pyqmap._training.limits.cuts import cut_warning
from pyqmap._training.limits.ends import SampleEnd, outer_count
from pyqmap._training.ranges.bounds import cancel
from pyqmap._training.ranges.resolve import Resolved
from pyqmap._training.rows.batches import first_rows
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.rows.source import extremes_of
from pyqmap._training.running.run import Run
from pyqmap._weighted import normal_scores

_PERCENT = 100.0
_LEAST_FLOAT32 = float(np.finfo(np.float32).tiny)


def with_limits(
    stage: Stage, resolved: Resolved, continua: Sources, spread: Sources, alphas: Floats, run: Run
) -> tuple[Stage, list[str]]:
    """The stage with each side's limits, and a warning for each end that seems to be a cut.

    `continua` has the rows that are on no atom, and `spread` the same with their steps dithered.
    If the stage has its frame, these hold the target's own column, and the frame gets the limits.
    """
    limits: list[list[float | None]] = [[None, None], [None, None]]
    warnings: list[str] = []
    extremes = None
    for end, ends in _ends(stage, resolved, spread, alphas).items():
        sign, stops = 2 * end - 1, [own.stops() and not own.reaches(own.bound) for own in ends]
        if any(stops) and extremes is None:
            extremes = extremes_of(continua, run)
        own_limits = [
            sign * extremes[side, end] if stops[side] and extremes is not None else None
            for side in (0, 1)
        ]
        for side, source in enumerate(continua):
            limit = _limit(ends[side], source.pilot, end, own_limits[side], own_limits[1 - side])
            if limit is not None:
                limit = max([limit, *(sign * atom for atom in _unprotected_atoms(stage, side))])
                limits[side][end] = sign * _as_float32(limit, ends[side])
        is_suspect = resolved.may_be_cut and all(stops)
        if is_suspect and (warning := cut_warning(stage.target.name, ends, end)):
            warnings.append(warning)
    for end in 0, 1:
        for own in limits:
            if own[end] is None:
                own[end] = _off_zero(stage, resolved, continua, end)
    sim, data = ((low, high) for low, high in limits)
    if stage.frame is None:
        sides = replace(stage.sim, limits=sim), replace(stage.data, limits=data)
        return replace(stage, sim=sides[0], data=sides[1]), warnings
    if stage.frame.circle:  # which has no order, so the limits stay those within the frame
        return stage, warnings
    return replace(stage, frame=replace(stage.frame, limits=(sim, data))), warnings


def _ends(
    stage: Stage, resolved: Resolved, sources: Sources, alphas: Floats
) -> dict[int, list[SampleEnd]]:
    """Both samples' low ends under 0 and their high ones under 1, where a limit can be sought.

    At an end with an atom, each continuum stops at its edge already.
    """
    quantiles = StageQuantiles(stage, sources[0].pilot.features.shape[1])
    found: dict[int, list[SampleEnd]] = {end: [] for end in (0, 1) if not resolved.end_atoms[end]}
    for side, (source, first) in enumerate(zip(sources, first_rows(sources), strict=True)):
        marks = Marks(*quantiles(side, first.features)[:, marked_levels(len(alphas))].T)
        pilot, copies = source.pilot, copies_of(first, marks)
        count = outer_count(len(pilot), copies)
        if len(pilot) < 4 * count or np.ptp(pilot.values) == 0:
            return {}
        order = np.argsort(pilot.values)
        usual, _ = _medians_and_widths(quantiles(side, pilot.features[:count]), alphas, pilot)
        for end, ends in found.items():
            sign = 2 * end - 1
            rows = order[::-sign]
            outermost = quantiles(side, pilot.features[rows[:count]])
            medians, widths = _medians_and_widths(outermost, alphas, pilot)
            outwards = sign * pilot.values[rows[np.arange(0, len(rows) - 1, copies).astype(int)]]
            step = float(pilot.grid.steps_at(outwards[0])) if pilot.grid else 0.0
            shift = sign * float(np.median(medians) - np.median(usual))
            scatter = float(np.ptp(np.quantile(medians, [0.16, 0.84])))
            bound, width = sign * pilot.support[end], float(np.median(widths))
            ends.append(SampleEnd(outwards, bound, step, width, shift, scatter))
    return found


def _medians_and_widths(
    quantiles: Floats, alphas: Floats, sample: StageRows
) -> tuple[Floats, Floats]:
    """Each row's middle quantile, and the standard deviation of a normal with its outermost two.

    With one level there is no such width, and the whole sample's stands in for it.
    """
    middle = quantiles[:, np.abs(alphas - 0.5).argmin()]
    if len(alphas) == 1:
        return middle, np.full(len(middle), np.std(sample.values))
    return middle, np.ptp(quantiles, axis=1) / np.ptp(normal_scores(alphas[[0, -1]]))


def _limit(
    own: SampleEnd, sample: StageRows, end: int, extreme: float | None, others: float | None
) -> float | None:
    """One sample's limit, with the signs of `SampleEnd`.

    `extreme` is its furthest value if it stops there, and `others` is that of the other sample.
    A limit is expected at that one, and at 100 for a percentage.
    """
    sign = 2 * end - 1
    if end == 1 and own.outwards[-1] >= -own.step and own.bound > _PERCENT:
        could_be_percent = own.reaches(_PERCENT) and (extreme is None or extreme <= _PERCENT)
        if could_be_percent and own.stops(is_expected=True):
            return _PERCENT
    if others is None:
        return extreme
    if own.outwards[-1] < others and cancel(sample.weights[sign * sample.values > others]):
        return others
    if extreme is None and own.reaches(others) and own.stops(is_expected=True):
        return others
    return extreme


def _unprotected_atoms(stage: Stage, index: int) -> list[float]:
    """The atoms of one sample that a limit would clip, so that it must lie beyond them."""
    if frame := stage.frame:
        return [atom for atom, code in zip(frame.atoms, frame.codes, strict=True) if code is None]
    pairs = zip(stage.atoms, (stage.sim, stage.data)[index].shares, strict=True)
    filled = [
        atom for atom, share in pairs if share.terms or share.link != "identity" or share.bias
    ]
    return [atom for atom in filled if atom in stage.inner_atoms]


def _as_float32(limit: float, end: SampleEnd) -> float:
    """The float32 at or below a limit, which no cast takes across it, if that is close enough."""
    rounded = as_float32(limit)
    if rounded > limit:
        rounded = float(np.nextafter(np.float32(rounded), np.float32(-math.inf)))
    is_close = limit - rounded <= constants.LIMIT_ROUNDING * end.width
    return rounded if is_close and not end.step else limit


def _off_zero(stage: Stage, resolved: Resolved, continua: Sources, end: int) -> float | None:
    """A limit just inside a bound of 0 that no row lies on, so that no result does either."""
    if resolved.bounds[end] != 0 or 0 in resolved.atoms:
        return None
    inward = 1 - 2 * end
    nearest = min(float(np.abs(source.pilot.values).min()) for source in continua)
    if nearest == 0:
        return None
    if stage.frame and resolved.grid:  # A frame does not round its limits to the grid.
        step, origin, _ = resolved.grid
        return inward * min(inward * origin % step or step, nearest)
    least = stage.step / 100 if stage.step else _LEAST_FLOAT32
    return inward * min(least, nearest)
