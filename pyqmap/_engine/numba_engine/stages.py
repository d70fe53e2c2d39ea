"""One stage for a chunk of events. `t` is the `Tables`, and `inputs` is `[input, event]`."""

from math import nan
from typing import Any, NamedTuple

import numpy as np

from pyqmap._engine.numba_engine import rule
from pyqmap._engine.numba_engine.parts import hidden_of, part_values, ranks_of, rows
from pyqmap._engine.numba_engine.rule import clamp, jit, linked

_LOCATION, _SCALE, _SHARE, _FIRST_LEVEL = range(4)
LINEAR, NEAREST, CDF, QUANTILES = 0, 1, 2, 4  # the last two take 1 more for the data side


class _State(NamedTuple):
    """A side, and what all its levels need of every event."""

    side: int
    ranks: Any
    hidden: Any
    kept: Any  # [kept part, event]
    shape: Any  # [location, scale or share, event]


@jit
def _sum_values(t: Any, state: _State, position: int, events: Any) -> Any:
    total = t.sums[t.sides[state.side].sums[0] + position]
    sums = np.full(len(events), total.bias)
    for term in rows(t.terms, total.terms):
        if term.kept >= 0:
            for i, event in enumerate(events):
                sums[i] += term.coefficient * state.kept[term.kept, event]
        else:
            values = part_values(t, t.parts[term.part], state.ranks, state.hidden, events)
            for i in range(len(events)):
                sums[i] += term.coefficient * values[i]
    if total.link:
        for i in range(len(events)):
            sums[i] = linked(total.link, sums[i])
    return sums


@jit
def _every_event(size: int) -> Any:
    events = np.empty(size, np.uint32)  # unsigned, so that indexing need not test for negatives
    for event in range(size):
        events[event] = event
    return events


@jit
def _prepared(t: Any, stage: Any, side: int, inputs: Any) -> _State:
    events, terms = _every_event(inputs.shape[1]), rows(t.terms, t.sides[side].terms)
    kept, shape = np.empty((len(terms), len(events))), np.empty((_FIRST_LEVEL, len(events)))
    state = _State(side, ranks_of(t, stage, inputs), hidden_of(t, stage, inputs), kept, shape)
    for row, term in enumerate(terms):
        values = part_values(t, t.parts[term.part], state.ranks, state.hidden, events)
        for event in events:
            kept[row, event] = values[event]
    for position in range(_FIRST_LEVEL):
        values = _sum_values(t, state, position, events)
        for event in events:
            value = values[event]
            shape[position, event] = clamp(value, 0.0, 1.0) if position == _SHARE else value
    return state


@jit
def _search(t: Any, state: _State, sought: Any, by_level: bool, table: Any) -> tuple[Any, Any]:
    """Each event's bracket and its number of levels below, among the quantiles or the alphas.

    Only the levels on an event's path are evaluated: those that reach a level go through it
    together. If `table` has rows, every event takes every path instead, and its quantiles fill it.
    """
    side, size, n_levels = t.sides[state.side], len(sought), len(t.alphas) - 2
    brackets, below = np.empty((size, 2)), np.zeros(size, np.int64)
    brackets[:, 0], brackets[:, 1] = side.low, side.high
    order, right_ones, pending = _every_event(size), _every_event(size), [(-1, n_levels, 0, size)]
    while pending:
        lo, hi, begin, end = pending.pop()
        if hi - lo == 1 or begin == end:
            continue
        mid, events, n_left, n_right = (lo + hi) // 2, order[begin:end], 0, 0
        levels = _sum_values(t, state, _FIRST_LEVEL + mid, events)
        for i, event in enumerate(events):
            q = state.shape[_LOCATION, event] + state.shape[_SCALE, event] * levels[i]
            q = side.offset + side.factor * linked(side.link, q) if side.link else q
            if len(table):
                floor = table[event, lo] if lo >= 0 else side.low
                table[event, mid] = clamp(
                    q, floor, table[event, hi] if hi < n_levels else side.high
                )
                continue
            q = clamp(q, brackets[event, 0], brackets[event, 1])
            right = int((t.alphas[mid + 1] if by_level else q) <= sought[event])
            brackets[event, 1 - right] = q
            below[event] += right * (mid - lo)
            events[n_left] = right_ones[n_right] = event
            n_left, n_right = n_left + 1 - right, n_right + right
        for i in range(n_right):
            events[n_left + i] = right_ones[i]
        pending.append((lo, mid, begin, end - n_right))
        pending.append((mid, hi, begin + n_left, end))
    return brackets, below


@jit
def _place(found: tuple[Any, Any], event: int) -> rule.Place:
    return found[0][event, 0], found[0][event, 1], found[1][event]


@jit
def run_stage(t: Any, stage: Any, job: int, inputs: Any, keys: Any, moved: Any, out: Any) -> None:
    """`moved` holds the controls and the corrected targets, and `out` is `[event, result]`."""
    y, has_atom = inputs[stage.n_inputs], stage.atom == stage.atom
    sim, data = t.sides[stage.sides[0]], t.sides[stage.sides[0] + 1]
    draws, values, levels = np.full(len(y), 0.5), np.empty(len(y)), np.empty(len(y))
    for event in range(len(y)):
        if stage.step or has_atom:
            draws[event] = 1.0 if job >= CDF else rule.draw(stage, inputs, keys, event)
        values[event] = y[event] + (draws[event] - 0.5) * stage.step
    first = _prepared(t, stage, stage.sides[0] + job % 2 * (job >= CDF), inputs)
    found = _search(t, first, values, False, out[: len(y) * (job >= QUANTILES)])

    if job < CDF:
        second = _prepared(t, stage, stage.sides[0] + 1, moved)
        for event in range(len(y)):
            levels[event] = t.alphas[
                found[1][event]
            ]  # which leads the data side down the same path
            if has_atom:
                cdf = rule.continuum_cdf(stage, t.alphas, values[event], _place(found, event))
                shares = first.shape[_SHARE, event], second.shape[_SHARE, event]
                levels[event] = rule.level_in_data(stage, y[event], draws[event], cdf, *shares)
        in_data = _search(t, second, levels, True, out[:0])
        for event in range(len(y)):
            value, here, there = values[event], _place(found, event), _place(in_data, event)
            outside = y[event] < stage.low or y[event] > stage.high
            if (outside or rule.beyond_atom(stage, y[event])) and not rule.on_atom(stage, y[event]):
                out[event, 0] = y[event]
            elif has_atom and levels[event] < 0:
                out[event, 0] = stage.atom
            else:
                if has_atom:
                    value = rule.at_level(stage, t.alphas, value, here, levels[event], there)
                elif job == NEAREST or sim.low < value < sim.high:
                    value = rule.matched(value, here, there, len(t.alphas) - 2, job == NEAREST)
                out[event, 0] = rule.on_grid(stage, data, value)
    elif job < QUANTILES:
        for event in range(len(y)):
            cdf = rule.continuum_cdf(stage, t.alphas, values[event], _place(found, event))
            share = first.shape[_SHARE, event]
            out[event, 0] = rule.with_atom_cdf(stage, y[event], cdf, share) if has_atom else cdf

    for row in range(stage.n_inputs * stage.routes_missing, stage.n_inputs + (job < QUANTILES)):
        for event in range(len(y)):
            if not np.isfinite(inputs[row, event]):
                out[event, :] = nan
