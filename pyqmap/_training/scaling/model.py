"""An ordinary model whose data side lies a share of the way from the simulation's to the data's."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._model import Border, Centre, Frame, Model, Side, Stage, Sum
from pyqmap._model.limits import MAX_MAGNITUDE
from pyqmap._training.rows.sample import Floats
from pyqmap._training.scaling.numbers import blend, blend_end, blend_sizes
from pyqmap._training.scaling.probes import Probes, probe_inputs, probe_parts
from pyqmap._training.scaling.quantiles import blend_quantiles, blend_tail, quantiles_of
from pyqmap._training.scaling.sums import blend_sums, values_of
from pyqmap._training.scaling.warps import blend_warps

Ends = tuple[float | None, float | None]


def scaled_model(model: Model, strength: float) -> Model:
    """It shares the parts of `model`. The `strength` is from 0 to 2."""
    if strength == 1 or model.is_identity:
        return model
    if strength == 0:
        stages = [_unchanging(stage) for stage in model.stages]
    else:
        inputs = probe_inputs(model, strength)
        stages = [_scaled_stage(model, k, inputs, strength) for k in range(len(model.stages))]
    earlier = model.provenance.get("strength")
    whole = strength * (earlier if isinstance(earlier, float) else 1.0)
    return replace(
        model,
        stages=tuple(stages),
        borders=tuple(_scaled_border(border, strength) for border in model.borders),
        is_identity=strength == 0,
        provenance={**model.provenance, "strength": whole},
    )


def _unchanging(stage: Stage) -> Stage:
    side, frame = replace(stage.sim, far_factor=1.0), stage.frame
    if frame:
        frame = replace(frame, centres=frame.centres[:1] * 2, limits=(frame.limits[0],) * 2)
    return replace(stage, sim=side, data=side, frame=frame)


def _scaled_stage(model: Model, index: int, inputs: Probes, strength: float) -> Stage:
    stage = model.stages[index]
    sim, data = stage.sim, stage.data
    parts = probe_parts(stage, inputs, len(model.controls) + index)
    bounds = (-math.inf, math.inf) if sim.warp else stage.bounds  # places have none
    side = blend_quantiles(sim, data, parts, bounds, strength)
    low, high = (blend_tail(sim, data, side, end, parts, strength) for end in (0, 1))
    side = replace(side, tails=(low, high))
    low_bend, high_bend = np.exp(blend(np.log(sim.bends), np.log(data.bends), strength)).tolist()
    side = replace(
        side,
        warp=blend_warps(stage, side, model.all_alphas(stage)[1:-1], parts, strength),
        shares=_scaled_shares(sim, data, parts, strength),
        edges=_scaled_ends(sim.edges, data.edges, strength),
        limits=_scaled_ends(sim.limits, data.limits, strength),
        bends=(min(max(low_bend, 1e-3), 1e3), min(max(high_bend, 1e-3), 1e3)),
        far_factor=_scaled_far_factor(data, strength),
    )
    if sim.scales_from and data.scales_from:
        last = float(blend_sizes(sim.scales_from, data.scales_from, strength))
        side = replace(side, scales_from=last)
    frame = stage.frame and _scaled_frame(stage, stage.frame, inputs, parts, strength)
    sim = replace(sim, far_factor=_scaled_far_factor(sim, strength))
    return replace(stage, sim=sim, data=side, frame=frame)


def _scaled_shares(sim: Side, data: Side, parts: Probes, strength: float) -> tuple[Sum, ...]:
    """A share counts among the events on no lower atom, but the probabilities are to be blended."""

    def wanted(rests: tuple[Floats, Floats], first: Floats, second: Floats) -> Floats:
        first, second = first.clip(0, 1), second.clip(0, 1)
        on = blend_sizes(rests[0] * first, rests[1] * second, strength)
        off = blend_sizes(rests[0] * (1 - first), rests[1] * (1 - second), strength)
        return np.asarray(on / np.maximum(on + off, np.finfo(float).tiny))

    shares, rests = [], (np.ones(len(parts.sim)), np.ones(len(parts.data)))
    for first, second in zip(sim.shares, data.shares, strict=True):
        shares.append(blend_sums(first, second, parts, partial(wanted, rests), strength))
        rests = (
            rests[0] * (1 - values_of(first, parts.sim).clip(0, 1)),
            rests[1] * (1 - values_of(second, parts.data).clip(0, 1)),
        )
    return tuple(shares)


def _scaled_ends(sim: Ends, data: Ends, strength: float) -> Ends:
    return blend_end(sim[0], data[0], strength), blend_end(sim[1], data[1], strength)


def _scaled_far_factor(side: Side, strength: float) -> float:
    return float(np.clip(blend(1.0, side.far_factor, strength), 0.8, 1.25))


def _scaled_frame(
    stage: Stage, frame: Frame, inputs: Probes, parts: Probes, strength: float
) -> Frame:
    frame = replace(frame, limits=(frame.limits[0], _scaled_ends(*frame.limits, strength)))
    if frame.circle is None:
        return frame
    # The data's centre may be stated whole turns away, but events go the short way round.
    (sim, data), period = frame.centres, frame.circle.period
    moves = data.at(list(inputs.data.T)) - sim.at(list(inputs.sim.T))
    if stage.sim.warp is None:
        of_sim, of_data = quantiles_of(stage.sim, parts.sim), quantiles_of(stage.data, parts.data)
        moves += (of_data - of_sim).mean(axis=1)
    offset = data.offset - period * round(float(np.median(moves)) / period)
    lines = tuple(
        replace(line, values=tuple(weight * value for value in line.values))
        for centre, weight in ((sim, 1 - strength), (data, strength))
        for line in centre.lines
    )
    centre = Centre(data.start, blend(sim.offset, offset, strength), lines)
    return replace(frame, centres=(sim, centre))


def _scaled_border(border: Border, strength: float) -> Border:
    trends = []
    for trend in border.trends:
        sim_shifts, data_shifts, sim_scales, data_scales, *_ = np.array(trend.tables)
        shifts = blend(sim_shifts, data_shifts, strength).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        scales = blend_sizes(sim_scales, data_scales, strength)
        scales = scales.clip(1 / MAX_MAGNITUDE, MAX_MAGNITUDE)
        tables = (
            (trend.shifts[0], tuple(shifts.tolist())),
            (trend.scales[0], tuple(scales.tolist())),
        )
        trend = replace(trend, shifts=tables[0], scales=tables[1])
        if trend.odds:
            odds = np.exp(
                blend(np.log(trend.odds[0]), np.log(trend.odds[1]), strength).clip(-300, 300)
            )
            trend = replace(trend, odds=(trend.odds[0], tuple(odds.tolist())))
        trends.append(trend)
    return replace(border, trends=tuple(trends))
