"""The kernels for many events."""

from math import nan

from pyqmap._engine.numba_kernel import chunk as chunks
from pyqmap._engine.numba_kernel import rule
from pyqmap._engine.numba_kernel.chunk import BOTH_SIDES, LEVEL, SIM_ALONE, bracket, search
from pyqmap._engine.numba_kernel.common import is_finite
from pyqmap._engine.numba_kernel.functions import inline, jit
from pyqmap._engine.numba_kernel.pointers import Pointer


@inline
def map_plain_stage(chunk: Pointer, stage: Pointer, y: Pointer, nearest: int, out: Pointer) -> None:
    search(chunk, BOTH_SIDES)
    for event in range(chunk.size):
        sim, data = bracket(chunk.sim, event), bracket(chunk.data, event)
        value, below = chunk.value[event], chunk.below[event]
        out[event] = rule.plain_result(
            chunk.plan, stage, y[event], value, sim, data, below, nearest
        )


@inline
def map_atom_stage(
    chunk: Pointer, stage: Pointer, y: Pointer, draws: Pointer, out: Pointer
) -> None:
    search(chunk, SIM_ALONE)
    for event in range(chunk.size):
        continuum = _continuum_cdf(chunk, stage, event)
        chunk.level[event] = rule.level_in_data(
            stage,
            y[event],
            draws[event],
            continuum,
            chunk.sim.share[event],
            chunk.data.share[event],
        )
    search(chunk, LEVEL)
    for event in range(chunk.size):
        sim, data = bracket(chunk.sim, event), bracket(chunk.data, event)
        value, level, below = chunk.value[event], chunk.level[event], chunk.below[event]
        out[event] = rule.atom_result(chunk.plan, stage, y[event], value, sim, level, data, below)


@jit
def blank_unusable(stage: Pointer, events: Pointer, out: Pointer) -> None:
    for index in range(stage.n_inputs if stage.routes_missing else 0, stage.n_inputs + 1):
        values = events.inputs + events.size * index
        for event in range(events.size):
            out[event] = out[event] if is_finite(values[event]) else nan


@inline
def map_events(chunk: Pointer, events: Pointer, nearest: int, corrected: Pointer) -> None:
    for index in range(chunk.plan.n_stages):
        stage = chunk.plan.stages[index]
        y, out = events.inputs + chunk.size * stage.n_inputs, corrected + chunk.size * index
        draws = out  # until the results replace them
        for event in range(chunk.size):
            draws[event] = rule.draw(stage, events, event)
            chunk.value[event] = rule.dithered(stage, y[event], draws[event])
        chunks.begin(chunk, stage, stage.sim, events)
        chunks.begin_data(chunk, stage, corrected)
        if rule.has_atom(stage):
            map_atom_stage(chunk, stage, y, draws, out)
        else:
            map_plain_stage(chunk, stage, y, nearest, out)
        blank_unusable(stage, events, out)


@inline
def cdf(chunk: Pointer, events: Pointer, data_side: int, out: Pointer) -> None:
    for index in range(chunk.plan.n_stages):
        stage = chunk.plan.stages[index]
        y = events.inputs + chunk.size * stage.n_inputs
        for event in range(chunk.size):
            chunk.value[event] = rule.dithered(stage, y[event], 1.0)
        chunks.begin(chunk, stage, stage.data if data_side else stage.sim, events)
        search(chunk, SIM_ALONE)
        for event in range(chunk.size):
            out[event] = _continuum_cdf(chunk, stage, event)
            if rule.has_atom(stage):
                out[event] = rule.with_atom_cdf(stage, y[event], out[event], chunk.sim.share[event])
        blank_unusable(stage, events, out)
        out += chunk.size


@inline
def quantiles(chunk: Pointer, events: Pointer, data_side: int, out: Pointer) -> None:
    n_levels = chunk.plan.n_levels
    for index in range(chunk.plan.n_stages):
        stage = chunk.plan.stages[index]
        chunks.begin(chunk, stage, stage.data if data_side else stage.sim, events)
        chunks.all_levels(chunk, out)
        for event in range(chunk.size):
            if not rule.conditions_usable(stage, events, event):
                for level in range(n_levels):
                    out[n_levels * event + level] = nan
        out += chunk.size * n_levels


@inline
def _continuum_cdf(chunk: Pointer, stage: Pointer, event: int) -> float:
    value, sim = chunk.value[event], bracket(chunk.sim, event)
    return rule.continuum_cdf(chunk.plan, stage, value, sim, chunk.below[event])
