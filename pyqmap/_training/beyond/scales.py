"""Let a positive target move by a factor beyond its greatest training value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine import run
from pyqmap._engine.backends import Engines, backends
from pyqmap._model import Model, Stage, on_atoms
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats, Table


def with_scales(model: Model, pilots: Sequence[Table]) -> Model:
    """`pilots` hold rows of each sample, in a random order."""
    call = run.Call(model, Engines(model).on(backends()[0]), 1)
    stages = list(model.stages)
    for index, stage in enumerate(model.stages):
        columns = [pilot.columns[stage.target.name].astype(float) for pilot in pilots]
        columns = [values[~on_atoms(values, stage.atoms)] for values in columns]
        is_positive = all(len(own) and 0 <= own.min() < np.median(own) for own in columns)
        if is_positive and _goes_on(stage, columns):
            of_sim, of_data = map(_last_tame, columns, (stage.sim.limits[1], stage.data.limits[1]))
            factor = _far_factor(call, index, pilots[0], columns[0], of_sim)
            sim = replace(stage.sim, scales_from=of_sim, far_factor=factor)
            data = replace(stage.data, scales_from=of_data, far_factor=1 / factor)
            stages[index] = replace(stage, sim=sim, data=data)
    return replace(model, stages=tuple(stages))


def _goes_on(stage: Stage, columns: Sequence[Floats]) -> bool:
    """Whether the target can have greater values than those that were seen.

    It cannot at a limit, unless both samples were cut there and are no percentages.
    """
    if (stage.frame and stage.frame.transforms) or stage.bounds[1] < np.inf or stage.end_atoms[1]:
        return False
    limits = stage.sim.limits[1], stage.data.limits[1]
    if limits == (None, None):
        return True
    return None not in limits and 100 not in limits and _end_in_a_step(columns)


def _end_in_a_step(columns: Sequence[Floats]) -> bool:
    """Whether the density is about level up to the high end, as at a cut, and does not fade."""
    powers = []
    for values in columns:
        count = int(np.clip(constants.CUT_SHARE * len(values), *constants.CUT_ROWS))
        depths = values.max() - np.sort(values)[::-1][: count + 1]
        inner = depths[(depths > 0) & (depths < depths[-1])]
        # For a density that goes like depth**(power - 1), this is the most likely power.
        powers.append(1 / np.log(depths[-1] / inner).mean() if len(inner) else np.inf)
    return bool(np.mean(powers) < constants.SCALE_STEP_POWER)


def _last_tame(values: Floats, limit: float | None) -> float:
    """The greatest value that is not wild. At a limit it is clear of where the next could fall."""
    outer = min(constants.WILD_ROWS / len(values), 0.1)
    middle, tame = np.quantile(values, [0.5, 1 - outer], method="nearest")
    if limit is not None and limit > 0:
        return float(max(limit, 2 * limit - tame))
    return float(min(values.max(), middle + constants.WILD_RATIO * (tame - middle)))


def _least(values: Floats, count: int) -> NDArray[np.intp]:
    """The rows of so many least values, in order, without sorting all the others."""
    place = min(count, len(values)) - 1
    rows = np.flatnonzero(values <= np.partition(values, place)[place])
    return rows[np.argsort(values[rows], kind="stable")[:count]]


def _far_factor(call: run.Call, index: int, sim: Table, values: Floats, last: float) -> float:
    """The map's factor where the rows measure it well, over that at the `last` value."""
    model, count = call.model, constants.TREND_EVENTS
    target = len(model.controls) + index
    own = sim.columns[model.inputs[target]]
    low, high = np.quantile(values, constants.SCALE_LEVELS, method="nearest")
    measured = np.flatnonzero((own >= low) & (own <= high))[:count]
    rows = np.append(measured, _least(np.abs(own - last), count))
    columns = [sim.columns[name][rows].astype(float) for name in model.inputs]
    columns[target][len(measured) :] = last
    factors = run.map_events(call, columns, [sim.ids[rows]], False)[index] / columns[target]
    within, at_last = map(np.median, np.split(factors, [len(measured)]))
    if not (within > 0 and at_last > 0):
        return 1.0
    return float(np.clip(within / at_last, 1 / constants.SCALE_MENDED, constants.SCALE_MENDED))
