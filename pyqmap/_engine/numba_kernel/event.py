"""The kernel for single events."""

from math import nan

import numpy as np

from pyqmap._engine.lanes import BYTE
from pyqmap._engine.numba_kernel import rule
from pyqmap._engine.numba_kernel.common import clamp, is_finite
from pyqmap._engine.numba_kernel.forest_event import EVENT_INPUTS, forest_for_event
from pyqmap._engine.numba_kernel.functions import inline, jit
from pyqmap._engine.numba_kernel.link import linked, through_link
from pyqmap._engine.numba_kernel.network import apply_head, apply_trunks
from pyqmap._engine.numba_kernel.pointers import Pointer, on_stack, pointer_to
from pyqmap._engine.numba_kernel.ranks import rank_column
from pyqmap._engine.structs import COLUMN, DOUBLE, INDEX, SIDE, pointer, struct
from pyqmap._model.limits import MAX_INPUTS, MAX_PARTS, MAX_TRUNKS, MAX_WIDTH

EVENT_SIDE = struct(
    "EventSide",
    side=pointer(SIDE),
    follows=INDEX,
    slots=pointer(DOUBLE),
    inputs=EVENT_INPUTS,
    hidden=pointer(np.float32),
    location=DOUBLE,
    scale=DOUBLE,
    share=DOUBLE,
    lower=DOUBLE,
    upper=DOUBLE,
)

_new_side, _new_slots = on_stack(EVENT_SIDE), on_stack(DOUBLE, 2 * MAX_PARTS)
_new_values, _new_ranks = on_stack(DOUBLE, MAX_INPUTS), on_stack(np.uint16, MAX_INPUTS)
_new_hidden = on_stack(np.float32, MAX_TRUNKS * MAX_WIDTH)
_new_piece_ranks, _columns = on_stack(np.uint8, BYTE + 1), pointer_to(COLUMN)


@inline
def set_input(inputs: Pointer, stage: Pointer, index: int, value: float) -> None:
    inputs.values[index] = value
    rank_column(stage.grids[index], inputs.values + index, 1, inputs.ranks + index)


@jit
def evaluate(state: Pointer, total: Pointer) -> float:
    for index in range(total.n_jobs):
        job = total.jobs[index]
        if job.shared and state.follows:
            continue
        if job.part.head:
            state.slots[job.slot] = apply_head(job.part.head, state.hidden)
        else:
            state.slots[job.slot] = forest_for_event(job.part, state.inputs)
    value = total.bias
    for index in range(total.n_terms):
        value += total.terms[index].coefficient * state.slots[total.terms[index].slot]
    return linked(total.link, value)


@inline
def prepare(state: Pointer, stage: Pointer, side: Pointer) -> None:
    state.side, state.lower, state.upper = side, side.low, side.high
    state.inputs.columns = _columns(0)
    state.location = evaluate(state, side.location)
    state.scale = evaluate(state, side.scale)
    state.share = clamp(evaluate(state, side.share), 0.0, 1.0) if rule.has_atom(stage) else 0.0


@inline
def quantile(state: Pointer, level: int) -> float:
    q = state.location + state.scale * evaluate(state, state.side.levels[level])
    return clamp(through_link(state.side, q), state.lower, state.upper)


@inline
def narrow(state: Pointer, q: float, right: bool) -> None:
    state.lower, state.upper = (q, state.upper) if right else (state.lower, q)


@inline
def map_stage(
    plan: Pointer,
    stage: Pointer,
    y: float,
    draw: float,
    nearest: int,
    sim: Pointer,
    data: Pointer,
) -> float:
    value = rule.dithered(stage, y, draw)
    sim.follows, data.follows = 0, 1
    prepare(sim, stage, stage.sim)
    prepare(data, stage, stage.data)
    lo, hi = -1, plan.n_levels
    while hi - lo > 1:
        mid = (lo + hi) >> 1
        q = quantile(sim, mid)
        right = q <= value
        if not rule.has_atom(stage):
            narrow(data, quantile(data, mid), right)
        narrow(sim, q, right)
        lo, hi = (mid, hi) if right else (lo, mid)
    found = sim.lower, sim.upper
    if not rule.has_atom(stage):
        return rule.plain_result(
            plan, stage, y, value, found, (data.lower, data.upper), hi, nearest
        )

    continuum = rule.continuum_cdf(plan, stage, value, found, hi)
    level = rule.level_in_data(stage, y, draw, continuum, sim.share, data.share)
    data.follows = 0
    lo, hi = -1, plan.n_levels
    while hi - lo > 1:
        mid = (lo + hi) >> 1
        right = plan.alphas[mid + 1] <= level
        narrow(data, quantile(data, mid), right)
        lo, hi = (mid, hi) if right else (lo, mid)
    return rule.atom_result(plan, stage, y, value, found, level, (data.lower, data.upper), hi)


@inline
def map_singly(plan: Pointer, events: Pointer, nearest: int, out: Pointer) -> None:
    size, inputs, sim, data = events.size, events.inputs, _new_side(), _new_side()
    raw, moved, sim.hidden, data_hidden = sim.inputs, data.inputs, _new_hidden(), _new_hidden()
    raw.values, raw.ranks, raw.piece_ranks = _new_values(), _new_ranks(), _new_piece_ranks()
    moved.values, moved.ranks, moved.piece_ranks = _new_values(), _new_ranks(), _new_piece_ranks()
    sim.slots = data.slots = _new_slots()
    for event in range(size):
        for position in range(plan.n_stages):
            stage = plan.stages[position]
            for index in range(stage.n_inputs):
                set_input(raw, stage, index, inputs[size * index + event])
                if index < plan.n_controls:
                    moved.values[index], moved.ranks[index] = raw.values[index], raw.ranks[index]
                else:
                    set_input(moved, stage, index, out[size * (index - plan.n_controls) + event])
            apply_trunks(stage, raw.values, sim.hidden)
            data.hidden = data_hidden if position else sim.hidden
            if position:
                apply_trunks(stage, moved.values, data.hidden)
            y, result = inputs[size * stage.n_inputs + event], nan
            if is_finite(y) and rule.conditions_usable(stage, events, event):
                draw = rule.draw(stage, events, event)
                result = map_stage(plan, stage, y, draw, nearest, sim, data)
            out[size * position + event] = result
