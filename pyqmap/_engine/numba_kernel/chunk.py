"""The quantiles of a chunk of events, evaluated only along each event's search path."""

import numpy as np

from pyqmap._engine.numba_kernel.common import BLOCK, ROW_BYTES, clamp, lesser
from pyqmap._engine.numba_kernel.forest_block import (
    BLOCK_SCRATCH,
    CODE_SEGMENTS,
    INPUTS,
    forest_for_events,
    splat,
)
from pyqmap._engine.numba_kernel.functions import inline, jit
from pyqmap._engine.numba_kernel.link import IDENTITY, linked, through_link
from pyqmap._engine.numba_kernel.network import apply_head, apply_trunks
from pyqmap._engine.numba_kernel.pointers import Pointer, on_stack, pointer_to
from pyqmap._engine.numba_kernel.ranks import rank_column
from pyqmap._engine.numba_kernel.rule import Bracket, has_atom
from pyqmap._engine.numba_kernel.vectors import store
from pyqmap._engine.structs import DOUBLE, INDEX, PLAN, SIDE, pointer, struct
from pyqmap._model.limits import MAX_INPUTS

# What a search looks for.
SIM_ALONE, BOTH_SIDES, LEVEL = range(3)

SIDE_STATE = struct(
    "SideState",
    side=pointer(SIDE),
    follows=INDEX,
    inputs=INPUTS,
    hidden=pointer(np.float32),
    location=pointer(DOUBLE),
    scale=pointer(DOUBLE),
    share=pointer(DOUBLE),
    brackets=pointer(DOUBLE),  # [2 * event]: lower, upper
)
CHUNK = struct(
    "Chunk",
    plan=pointer(PLAN),
    size=INDEX,
    end=INDEX,  # the address past the arrays taken so far
    sim=SIDE_STATE,
    data=SIDE_STATE,
    scratch=BLOCK_SCRATCH,
    order=pointer(np.uint32),
    spare=pointer(np.uint32),
    starts=pointer(INDEX),
    below=pointer(np.uint16),
    value=pointer(DOUBLE),
    level=pointer(DOUBLE),
    slots=pointer(DOUBLE),
    ranks=pointer(np.uint16),
    hidden=pointer(np.float32),
    n_hidden=INDEX,
)

_bytes, _shorts, _words, _indices = map(pointer_to, (np.uint8, np.uint16, np.uint32, INDEX))
_floats, _doubles = pointer_to(np.float32), pointer_to(DOUBLE)
_value_columns, _rank_columns = pointer_to(pointer(DOUBLE)), pointer_to(pointer(np.uint16))
_new_sums, _new_sides = on_stack(DOUBLE, BLOCK), on_stack(np.uint8, BLOCK)
_new_values = on_stack(DOUBLE, MAX_INPUTS)


@inline
def _take(chunk: Pointer, n_bytes: int) -> int:
    start: int = (chunk.end + 63) & ~63
    chunk.end = start + n_bytes
    return start


@jit
def lay_out(chunk: Pointer, plan: Pointer, size: int, workspace: int) -> None:
    """Divide the workspace among the arrays. With 0, `chunk.end` counts the bytes."""
    chunk.plan, chunk.size, chunk.end = plan, size, workspace
    chunk.scratch.rows = _bytes(_take(chunk, ROW_BYTES * plan.n_rows))
    chunk.scratch.slots = _bytes(_take(chunk, ROW_BYTES * plan.n_split_slots))
    chunk.scratch.codes = _bytes(_take(chunk, BLOCK * CODE_SEGMENTS))
    chunk.order = _words(_take(chunk, 4 * size))
    chunk.spare = _words(_take(chunk, 4 * size))
    chunk.starts = _indices(_take(chunk, 8 * (plan.n_levels + 2)))
    chunk.below = _shorts(_take(chunk, 2 * size))
    chunk.value = _doubles(_take(chunk, 8 * size))
    chunk.level = _doubles(_take(chunk, 8 * size))
    chunk.slots = _doubles(_take(chunk, 8 * size * plan.n_slots))
    chunk.ranks = _shorts(_take(chunk, 2 * size * (plan.n_controls + 2 * plan.n_stages)))
    chunk.hidden = _floats(_take(chunk, 4 * size * plan.n_hidden * lesser(plan.n_stages, 2)))
    for state in chunk.sim, chunk.data:
        state.inputs.values = _value_columns(_take(chunk, 8 * MAX_INPUTS))
        state.inputs.ranks = _rank_columns(_take(chunk, 8 * MAX_INPUTS))
        state.location = _doubles(_take(chunk, 8 * size))
        state.scale = _doubles(_take(chunk, 8 * size))
        state.share = _doubles(_take(chunk, 8 * size))
        state.brackets = _doubles(_take(chunk, 16 * size))


@jit
def begin(chunk: Pointer, stage: Pointer, side: Pointer, events: Pointer) -> None:
    sim, size = chunk.sim, chunk.size
    sim.inputs.count = stage.n_inputs
    for index in range(stage.n_inputs):
        _set_input(chunk, stage, sim, index, events.inputs + size * index, index)
    chunk.n_hidden = stage.n_hidden
    _set_hidden(chunk, stage, sim, chunk.hidden)
    store(chunk.scratch.slots, splat(0))
    store(chunk.scratch.slots + ROW_BYTES, splat(0xFF))
    sim.follows = 0
    _prepare(chunk, stage, sim, side)


@jit
def begin_data(chunk: Pointer, stage: Pointer, corrected: Pointer) -> None:
    plan, sim, data, size = chunk.plan, chunk.sim, chunk.data, chunk.size
    data.inputs.count = stage.n_inputs
    for index in range(plan.n_controls):
        data.inputs.values[index] = sim.inputs.values[index]
        data.inputs.ranks[index] = sim.inputs.ranks[index]
    for index in range(plan.n_controls, stage.n_inputs):
        values = corrected + size * (index - plan.n_controls)
        _set_input(chunk, stage, data, index, values, index + plan.n_stages)
    data.hidden = sim.hidden
    if stage.n_inputs > plan.n_controls:
        _set_hidden(chunk, stage, data, chunk.hidden + size * chunk.n_hidden)
    data.follows = 1
    _prepare(chunk, stage, data, stage.data)


@jit
def search(chunk: Pointer, goal: int) -> None:
    """Bracket `value` on one side or on both, or bracket `level` on the data side."""
    plan, order, spare, starts = chunk.plan, chunk.order, chunk.spare, chunk.starts
    right = _new_sides()
    chunk.data.follows = goal != LEVEL
    _reset_order(chunk)
    starts[0], starts[plan.n_levels + 1] = 0, chunk.size
    for index in range(plan.n_levels):
        node = plan.nodes[index]
        left_end, end, n_right = starts[node.lo + 1], starts[node.hi + 1], 0
        for first in range(left_end, end, BLOCK):
            count = lesser(end - first, BLOCK)
            _visit(chunk, goal, node.mid, order + first, count, right)
            for i in range(count):
                order[left_end] = spare[n_right] = order[first + i]
                left_end += 1 - right[i]
                n_right += right[i]
        for i in range(n_right):
            order[left_end + i] = spare[i]
        starts[node.mid + 1] = left_end
    for k in range(plan.n_levels + 1):
        for i in range(starts[k], starts[k + 1]):
            chunk.below[order[i]] = k


@jit
def all_levels(chunk: Pointer, out: Pointer) -> None:
    sim, n_levels, sums = chunk.sim, chunk.plan.n_levels, _new_sums()
    for first in range(0, chunk.size, BLOCK):
        count = lesser(chunk.size - first, BLOCK)
        for index in range(n_levels):
            node = chunk.plan.nodes[index]
            _raw_quantiles(chunk, sim, node.mid, chunk.order + first, count, sums)
            for event in range(first, first + count):
                q = out + n_levels * event
                q[node.mid] = clamp(
                    sums[event - first],
                    sim.side.low if node.lo < 0 else q[node.lo],
                    sim.side.high if node.hi == n_levels else q[node.hi],
                )


@inline
def bracket(state: Pointer, event: int) -> Bracket:
    return state.brackets[2 * event], state.brackets[2 * event + 1]


@inline
def _set_input(
    chunk: Pointer, stage: Pointer, state: Pointer, index: int, values: Pointer, rank_row: int
) -> None:
    state.inputs.values[index] = values
    state.inputs.ranks[index] = chunk.ranks + chunk.size * rank_row
    rank_column(stage.grids[index], values, chunk.size, state.inputs.ranks[index])


@jit
def _set_hidden(chunk: Pointer, stage: Pointer, state: Pointer, hidden: Pointer) -> None:
    state.hidden, values = hidden, _new_values()
    for event in range(chunk.size if stage.n_trunks else 0):
        for index in range(stage.n_inputs):
            values[index] = state.inputs.values[index][event]
        apply_trunks(stage, values, hidden + stage.n_hidden * event)


@inline
def _reset_order(chunk: Pointer) -> None:
    order = chunk.order
    for event in range(chunk.size):
        order[event] = event


@jit
def _prepare(chunk: Pointer, stage: Pointer, state: Pointer, side: Pointer) -> None:
    state.side, size = side, chunk.size
    _reset_order(chunk)
    _evaluate(chunk, state, side.location, chunk.order, size, state.location)
    _evaluate(chunk, state, side.scale, chunk.order, size, state.scale)
    if has_atom(stage):
        _evaluate(chunk, state, side.share, chunk.order, size, state.share)
        for event in range(size):
            state.share[event] = clamp(state.share[event], 0.0, 1.0)
    brackets, low, high = state.brackets, side.low, side.high
    for event in range(size):
        brackets[2 * event], brackets[2 * event + 1] = low, high


@jit
def _evaluate(
    chunk: Pointer, state: Pointer, total: Pointer, events: Pointer, count: int, out: Pointer
) -> None:
    for index in range(total.n_jobs):
        job = total.jobs[index]
        part, slot = job.part, chunk.slots + chunk.size * job.slot
        if job.shared and state.follows:
            continue
        if part.head:
            for i in range(count):
                slot[i] = apply_head(part.head, state.hidden + chunk.n_hidden * events[i])
        else:
            forest_for_events(part, state.inputs, events, count, chunk.scratch, slot)
    bias, link = total.bias, total.link
    for i in range(count):
        out[i] = bias
    for index in range(total.n_terms):
        term = total.terms[index]
        slot, coefficient = chunk.slots + chunk.size * term.slot, term.coefficient
        if term.kept:
            for i in range(count):
                out[i] += coefficient * slot[events[i]]
        else:
            for i in range(count):
                out[i] += coefficient * slot[i]
    if link != IDENTITY:
        for i in range(count):
            out[i] = linked(link, out[i])


@jit
def _quantiles(
    chunk: Pointer, state: Pointer, mid: int, events: Pointer, count: int, out: Pointer
) -> None:
    _raw_quantiles(chunk, state, mid, events, count, out)
    brackets = state.brackets
    for i in range(count):
        out[i] = clamp(out[i], brackets[2 * events[i]], brackets[2 * events[i] + 1])


@jit
def _raw_quantiles(
    chunk: Pointer, state: Pointer, mid: int, events: Pointer, count: int, out: Pointer
) -> None:
    side, location, scale = state.side, state.location, state.scale
    _evaluate(chunk, state, side.levels[mid], events, count, out)
    for i in range(count):
        out[i] = location[events[i]] + scale[events[i]] * out[i]
    if side.link != IDENTITY:
        for i in range(count):
            out[i] = through_link(side, out[i])


@inline
def _narrow(state: Pointer, events: Pointer, count: int, q: Pointer, right: Pointer) -> None:
    brackets = state.brackets
    for i in range(count):
        brackets[2 * events[i] + 1 - right[i]] = q[i]


@inline
def _visit(
    chunk: Pointer, goal: int, mid: int, events: Pointer, count: int, right: Pointer
) -> None:
    q, value = _new_sums(), chunk.value
    if goal == LEVEL:
        for i in range(count):
            right[i] = chunk.plan.alphas[mid + 1] <= chunk.level[events[i]]
    else:
        _quantiles(chunk, chunk.sim, mid, events, count, q)
        for i in range(count):
            right[i] = q[i] <= value[events[i]]
        _narrow(chunk.sim, events, count, q, right)
    if goal != SIM_ALONE:
        _quantiles(chunk, chunk.data, mid, events, count, q)
        _narrow(chunk.data, events, count, q, right)
