"""The variation "extrapolation": the map where it covers, and as far off as it may be elsewhere.

It shares the map's parts. Each target moves one way at all borders, so that nothing cancels.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyqmap._engine import run
from pyqmap._engine.backends import Engines, backends
from pyqmap._model import Border, Forest, Model, Stage, Sum, Term, Trend
from pyqmap._model.limits import MAX_MAGNITUDE
from pyqmap._training import constants
from pyqmap._training.additive.lookup import long_lookup
from pyqmap._training.beyond.leeway import (
    Corrections,
    Leeway,
    RowsOfSample,
    corrections_of,
    corrections_of_ends,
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


class _Varied(NamedTuple):
    """What is known of one stage."""

    continuum: Corrections | None  # unless all rows are on atoms
    ends: Corrections | None  # if some rows are on an atom at an end
    factor: float  # the share of its leeway by which it is moved, with a sign


def extrapolation(model: Model, tables: Sequence[TrainingTable]) -> Model:
    """`tables` are those that the model was fitted to."""
    samples, corrected = _mapped_rows(model, tables)
    known = samples, corrected, min(table.source.size for table in tables)
    found = [corrections_of(model, index, *known) for index in range(len(model.stages))]
    varied = [
        _Varied(own, corrections_of_ends(model, index, *known), factor)
        for index, (own, factor) in enumerate(
            zip(found, _factors(model, found, corrected), strict=True)
        )
    ]
    stages, borders, n_controls = list(model.stages), [], len(model.controls)
    for index, values in enumerate(samples[0].inputs.T):
        pieces, are_uncovered, lacking = uncovered(model, index, values)
        for border, is_uncovered in zip(pieces, are_uncovered, strict=True):
            if is_uncovered and index < n_controls:
                border = _beyond_control(model, _with_distances(border, values), varied)
            elif is_uncovered and (own := found[index - n_controls]):
                border = _beyond_target(_with_distances(border, values), index - n_controls, own)
            borders.append(border)
        if lacking:
            trees = _trees_at(index, lacking)
            stages = [_with_trees(*pair, index, trees) for pair in zip(stages, varied, strict=True)]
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


def _factors(model: Model, found: Sequence[Corrections | None], corrected: Floats) -> list[float]:
    """For each target, the share of its leeway by which it is moved, with a sign.

    A target follows the moves of the earlier ones. Its own move goes the same way, and is
    shortened so that the two add about in quadrature.
    """
    rows = corrected[: constants.LEEWAY_PILOT // 10]
    moved, factors = rows.copy(), [1.0] * len(found)
    for index, (stage, own) in enumerate(zip(model.stages, found, strict=True)):
        if own is None:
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


def _beyond_control(model: Model, border: Border, varied: Sequence[_Varied]) -> Border:
    trends, count = {trend.stage: trend for trend in border.trends}, len(border.distances)
    for index, (stage, (continuum, ends, factor)) in enumerate(
        zip(model.stages, varied, strict=True)
    ):
        trend = trends.get(index) or _still(index, count)
        if continuum:
            trend = _with_leeway(stage, trend, leeway_beyond(continuum, border, trend), factor)
        if ends:
            moves = leeway_beyond(ends, border, _still(index, count)).shifts
            odds = np.exp(np.copysign(_log_odds(ends, moves), factor))
            trend = replace(trend, odds=((1.0,) * count, tuple(odds.tolist())))
        trends[index] = trend
    return replace(border, trends=tuple(trends[index] for index in sorted(trends)))


def _with_leeway(stage: Stage, trend: Trend, leeway: Leeway, factor: float) -> Trend:
    """The results are moved at the border, before the trend carries them out."""
    moves, doubts = factor * leeway.shifts, np.array(trend.doubts)
    if not stage.may_bend:  # less of the change of width is kept, which must not move the mean
        greater = (1 + doubts) * (1 + leeway.fading) - 1
        moves += leeway.skew * (1 / (1 + doubts) - 1 / (1 + greater))
        doubts = greater
    shifts, scales = _moving(stage, leeway.typical, moves, factor > 0)
    shifts, scales = trend.shifts[1] + trend.scales[1] * shifts, trend.scales[1] * scales
    return replace(
        trend,
        shifts=(trend.shifts[0], _table(shifts, -MAX_MAGNITUDE)),
        scales=(trend.scales[0], _table(scales, 1 / MAX_MAGNITUDE)),
        doubts=_table(doubts, 0),
    )


def _log_odds(ends: Corrections, moves: Floats | float) -> Floats:
    """The change of the atoms' log-odds that changes their probability by so much."""
    return np.asarray(np.minimum(moves / ends.values.var(), constants.LEEWAY_LOG_ODDS))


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
    outwards, distances = 1 if border.at <= border.low else -1, np.array(border.distances)
    short = max(outwards * border.at - (outwards * found.inputs[:, -1]).max(), 0)
    shifts = outwards * leeway_of_slope(found) * (short + distances)
    still = _still(stage, len(distances))
    trend = replace(still, shifts=(still.shifts[0], _table(shifts, -MAX_MAGNITUDE)))
    return replace(border, trends=(trend, *border.trends))


def _trees_at(index: int, lacking: Sequence[Stretch]) -> tuple[Forest, ...]:
    """They add up to 1 at the `lacking` values of an input, and else to exactly 0."""
    thresholds = np.ravel(lacking)
    table, is_finite = np.resize([0.0, 1.0], len(thresholds) + 1), np.isfinite(thresholds)
    table = table[int(not is_finite[0]) :][: is_finite.sum() + 1]
    return tuple(long_lookup(index, thresholds[is_finite], table))


def _with_trees(stage: Stage, varied: _Varied, index: int, trees: tuple[Forest, ...]) -> Stage:
    """The data's location and shares move where the `trees`, in one input, are 1."""

    def plus_trees(total: Sum, coefficient: float) -> Sum:
        terms = (Term(len(stage.parts) + k, coefficient) for k in range(len(trees)))
        return replace(total, terms=(*total.terms, *terms))

    (continuum, ends, factor), location, shares = varied, stage.data.location, [*stage.data.shares]
    if continuum:
        shift = factor * leeway_of_value(continuum, index)
        location = plus_trees(location, _in_units_of_location(stage, continuum, shift))
    if ends:
        move = leeway_of_value(ends, index)
        for k, (atom, share) in enumerate(zip(stage.atoms, shares, strict=True)):
            if atom not in stage.inner_atoms:
                size = move if share.link == "identity" else float(_log_odds(ends, move))
                towards = -factor if k < stage.end_atoms[0] else factor
                shares[k] = plus_trees(share, math.copysign(size, towards))
    data = replace(stage.data, location=location, shares=tuple(shares))
    return replace(stage, parts=stage.parts + trees, data=data)


def _in_units_of_location(stage: Stage, found: Corrections, shift: float) -> float:
    """With a link or a warp, a small step of the location shows how far that moves the values."""
    features, data = found.inputs[: constants.LEEWAY_PILOT // 10, :-1], stage.data
    if data.warp is None and data.link == "identity":
        return shift
    step = 0.01 * (np.ptp(data.warp.tables[0]) if data.warp else 1)
    tried = replace(data, location=replace(data.location, bias=data.location.bias + step))
    quantiles = StageQuantiles(replace(stage, sim=data, data=tried, frame=None), features.shape[1])
    change = (quantiles(1, features) - quantiles(0, features)).mean()
    return float(step * np.clip(shift / change, -100, 100)) if change else 0.0


def _table(numbers: Floats, least: float) -> tuple[float, ...]:
    return tuple(numbers.clip(least, MAX_MAGNITUDE).tolist())
