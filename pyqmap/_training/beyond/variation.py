"""The variation "extrapolation": the map where it covers, and as far off as it may be elsewhere.

It shares the map's parts. Each target moves one way at all borders, so that nothing cancels.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyqmap._engine import run
from pyqmap._engine.backends import Engines, backends
from pyqmap._model import Border, Model, Stage, Term, Trend
from pyqmap._model.limits import MAX_MAGNITUDE
from pyqmap._training import constants
from pyqmap._training.additive.lookup import long_lookup
from pyqmap._training.beyond.leeway import (
    Corrections,
    RowsOfSample,
    corrections_of,
    leeway_beyond,
    leeway_of_slope,
    leeway_of_value,
    size_of,
)
from pyqmap._training.beyond.uncovered import Stretch, uncovered
from pyqmap._training.fitted import StageQuantiles
from pyqmap._training.rows.sample import Floats
from pyqmap._training.rows.tables import TrainingTable
from pyqmap._weighted import effective_rows


def extrapolation(model: Model, tables: Sequence[TrainingTable]) -> Model:
    """`tables` are those that the model was fitted to."""
    samples, corrected = _mapped_rows(model, tables)
    rows = min(table.source.size for table in tables)
    n_controls, indices = len(model.controls), range(len(model.stages))
    found = [corrections_of(model, index, samples, corrected, rows) for index in indices]
    factors = _factors(model, found, corrected)
    stages, borders = list(model.stages), []
    for index, values in enumerate(samples[0].inputs.T):
        pieces, are_uncovered, lacking = uncovered(model, index, values)
        for border, is_uncovered in zip(pieces, are_uncovered, strict=True):
            if is_uncovered and index < n_controls:
                border = _beyond_control(model, _with_distances(border, values), found, factors)
            elif is_uncovered:
                stage = index - n_controls
                border = _beyond_target(_with_distances(border, values), stage, found[stage])
            borders.append(border)
        for stage in indices if lacking else ():
            if len(found[stage].values):
                shift = factors[stage] * leeway_of_value(found[stage], index)
                stages[stage] = _at_lacking(stages[stage], index, lacking, found[stage], shift)
    return replace(model, stages=tuple(stages), borders=tuple(borders))


def _mapped_rows(
    model: Model, tables: Sequence[TrainingTable]
) -> tuple[list[RowsOfSample], Floats]:
    """Some rows of each sample, and the simulation's after the map."""
    pilots = [table.source.pilot.select(slice(constants.LEEWAY_PILOT)) for table in tables]
    sim, data = (model.wrapped([own.columns[name] for name in model.inputs]) for own in pilots)
    for index in range(len(model.controls)):
        if np.ptp(sim[index]) == 0:  # it stands for each of the data's values
            sim[index] = np.resize(data[index], len(sim[index]))
    call = run.Call(model, Engines(model).on(backends()[0]), 1)
    corrected = [*sim[: len(model.controls)], *run.map_events(call, sim, [pilots[0].ids], False)]
    samples = []
    for columns, pilot, table in zip((sim, data), pilots, tables, strict=True):
        share = min(effective_rows(pilot.weights) / table.source.size, 1)
        samples.append(RowsOfSample(np.column_stack(columns), pilot.weights, share))
    return samples, np.column_stack(model.wrapped(corrected))


def _factors(model: Model, found: Sequence[Corrections], corrected: Floats) -> list[float]:
    """For each target, the share of its leeway by which it is moved, with a sign.

    A target follows the moves of the earlier ones. Its own move goes the same way, and is
    shortened so that the two add about in quadrature.
    """
    rows = corrected[: constants.LEEWAY_PILOT // 10]
    moved, factors = rows.copy(), [1.0] * len(found)
    for index, (stage, own) in enumerate(zip(model.stages, found, strict=True)):
        if not len(own.values):
            continue
        target, follows = len(model.controls) + index, np.zeros(len(rows))
        size = constants.LEEWAY_SHARE * size_of(own.shifts) + own.noise * own.widths.mean()
        if index and size > 0:
            quantiles = StageQuantiles(stage, target)
            follows = (quantiles(1, moved[:, :target]) - quantiles(1, rows[:, :target])).mean(
                axis=1
            )
            ratio = float(follows.mean() / size)
            factors[index] = math.copysign(max(math.hypot(1, ratio) - abs(ratio), 0.5), ratio)
        moves = follows + factors[index] * size
        moved[:, target] += np.where(np.isin(rows[:, target], stage.own.atoms), 0, moves)
    return factors


def _with_distances(border: Border, values: Floats) -> Border:
    if border.distances:
        return border
    length = np.clip(np.ptp(values) or 1.0, 1e-100, 1e100)
    return replace(
        border, distances=tuple((length * np.array(constants.BORDER_DISTANCES)).tolist())
    )


def _still(stage: int, count: int) -> Trend:
    """A trend that changes nothing, at so many distances."""
    zeros, ones = (0.0,) * count, (1.0,) * count
    return Trend(stage, (zeros, zeros), (ones, ones), zeros, is_passed_on=False)


def _beyond_control(
    model: Model, border: Border, found: Sequence[Corrections], factors: Sequence[float]
) -> Border:
    """Each target's results are moved at the border, before its trend carries them out."""
    trends = {trend.stage: trend for trend in border.trends}
    for index, (stage, own, factor) in enumerate(zip(model.stages, found, factors, strict=True)):
        if not len(own.values):
            continue
        trend = trends.get(index) or _still(index, len(border.distances))
        leeway, doubts = leeway_beyond(own, border, trend), np.array(trend.doubts)
        moves = factor * leeway.shifts
        if not stage.may_bend:  # less of the change of width is kept, which must not move the mean
            varied = (1 + doubts) * (1 + leeway.fading) - 1
            moves += leeway.skew * (1 / (1 + doubts) - 1 / (1 + varied))
            doubts = varied
        shifts, scales = _moving(stage, leeway.typical, moves, factor > 0)
        shifts, scales = trend.shifts[1] + trend.scales[1] * shifts, trend.scales[1] * scales
        trends[index] = replace(
            trend,
            shifts=(trend.shifts[0], _table(shifts, -MAX_MAGNITUDE)),
            scales=(trend.scales[0], _table(scales, 1 / MAX_MAGNITUDE)),
            doubts=_table(doubts, 0),
        )
    return replace(border, trends=tuple(trends[index] for index in sorted(trends)))


def _moving(stage: Stage, typical: float, moves: Floats, is_upwards: bool) -> tuple[Floats, Floats]:
    """Shifts and scales that move the `typical` value so far, and push none against an end.

    So values close up towards an end that lies ahead, or else spread out from one behind.
    """
    (low, high), (least, greatest) = stage.support(stage.data), stage.data.within
    ends = max(low, least), high if stage.sim.scales_from else min(high, greatest)
    behind, ahead = ends if is_upwards else ends[::-1]
    if math.isfinite(ahead) and ahead != typical:
        fixed, scales = ahead, np.exp(-(moves / (ahead - typical)).clip(-1, 30))
    elif math.isfinite(behind) and behind != typical:
        fixed, scales = behind, 1 + (moves / (typical - behind)).clip(min=-0.5)
    else:
        return moves, np.ones(len(moves))
    return fixed * (1 - scales), scales


def _beyond_target(border: Border, stage: int, found: Corrections) -> Border:
    """The further out a value lies, the further out it is moved, so that results stay in order."""
    if not len(found.values):
        return border
    outwards, distances = 1 if border.at <= border.low else -1, np.array(border.distances)
    short = max(outwards * border.at - (outwards * found.inputs[:, -1]).max(), 0)
    shifts = outwards * leeway_of_slope(found) * (short + distances)
    still = _still(stage, len(distances))
    trend = replace(still, shifts=(still.shifts[0], _table(shifts, -MAX_MAGNITUDE)))
    return replace(border, trends=(trend, *border.trends))


def _at_lacking(
    stage: Stage, index: int, lacking: Sequence[Stretch], found: Corrections, shift: float
) -> Stage:
    """The data's location gains trees that are 1 at an input's `lacking` values, and else 0."""
    features, data = found.inputs[: constants.LEEWAY_PILOT // 10, :-1], stage.data
    coefficient = shift
    if data.warp or data.link != "identity":  # the location is then in other units
        step = 0.01 * (np.ptp(data.warp.tables[0]) if data.warp else 1)
        tried = replace(data, location=replace(data.location, bias=data.location.bias + step))
        quantiles = StageQuantiles(
            replace(stage, sim=data, data=tried, frame=None), features.shape[1]
        )
        change = (quantiles(1, features) - quantiles(0, features)).mean()
        coefficient = float(step * np.clip(shift / change, -100, 100)) if change else 0.0
    thresholds = np.ravel(lacking)
    table, is_finite = np.resize([0.0, 1.0], len(thresholds) + 1), np.isfinite(thresholds)
    table = table[int(not is_finite[0]) :][: is_finite.sum() + 1]
    forests = tuple(long_lookup(index, thresholds[is_finite], table))
    terms = (Term(len(stage.parts) + k, coefficient) for k in range(len(forests)))
    location = replace(data.location, terms=(*data.location.terms, *terms))
    return replace(stage, parts=stage.parts + forests, data=replace(data, location=location))


def _table(numbers: Floats, least: float) -> tuple[float, ...]:
    return tuple(numbers.clip(least, MAX_MAGNITUDE).tolist())
