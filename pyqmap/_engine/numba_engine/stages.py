"""One stage for a chunk of events. `t` is the `Tables`, and `inputs` is `[input, event]`."""

from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from pyqmap._engine.numba_engine import atoms, beyond, frames, rule, warp
from pyqmap._engine.numba_engine.parts import hidden_of, part_values, ranks_of, rows
from pyqmap._engine.numba_engine.rule import clamp, jit, linked

_LOCATION, _SCALE, _FIRST_LEVEL = range(3)
LINEAR, NEAREST, SIM_CDF, DATA_CDF, SIM_QUANTILES, DATA_QUANTILES = range(6)  # the jobs
# Flags of a search: go on through the tails' knots; seek a level among the alphas, not a value.
_TAILS, _BY_LEVEL = 1, 2

# What a search gives for each event: a row with the quantile below it, the one above it and the
# middle level's; and how many levels and knots lie at or below it.
_Found = tuple[Any, Any]


class _Start(NamedTuple):
    """Each event's own value of the target, its draw, that value dithered, and its place."""

    y: Any
    draws: Any
    values: Any
    places: Any


class _State(NamedTuple):
    """A side, and what all its levels need of every event."""

    side: int
    ranks: Any
    hidden: Any
    kept: Any  # [kept part, event]
    shape: Any  # [location or scale, event]
    shares: Any  # [event, atom]
    weights: Any  # [event, table of the warp]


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
    shares = np.empty((len(events), len(rows(t.atoms, stage.atoms))))
    ranks, hidden = ranks_of(t, stage, inputs), hidden_of(t, stage, inputs)
    weights = np.empty((len(events), t.sides[side].n_tables))
    state = _State(side, ranks, hidden, kept, shape, shares, weights)
    for row, term in enumerate(terms):
        values = part_values(t, t.parts[term.part], state.ranks, state.hidden, events)
        for event in events:
            kept[row, event] = values[event]
    for position in range(_FIRST_LEVEL):
        values = _sum_values(t, state, position, events)
        for event in events:
            shape[position, event] = values[event]
    first_share = _FIRST_LEVEL + stage.n_levels + 2
    for atom in range(shares.shape[1]):
        values = _sum_values(t, state, first_share + atom, events)
        for event in events:
            shares[event, atom] = clamp(values[event], 0.0, 1.0)
    for table in range(weights.shape[1]):
        values = _sum_values(t, state, first_share + shares.shape[1] + table, events)
        for event in events:
            weights[event, table] = values[event]
    for event in events:
        warp.normalise(weights[event])
    return state


@jit
def _places(t: Any, state: _State, values: Any) -> Any:
    lines, places = warp.lines_of(t, t.sides[state.side]), np.empty(len(values))
    for event in range(len(values)):
        places[event] = warp.place_of(lines, state.weights[event], values[event])
    return places


@jit
def _search(t: Any, stage: Any, state: _State, sought: Any, how: int, table: Any) -> _Found:
    """Place each event among the quantiles or among the alphas.

    Only the levels on an event's path are evaluated: those that reach a level go through it
    together. If `table` has rows, every event takes every path instead, and its quantiles fill it.
    """
    side, size, n_levels = t.sides[state.side], len(sought), stage.n_levels
    alphas = rows(t.alphas, stage.alphas)[stage.first_level :]
    brackets, below = np.empty((size, 3)), np.full(size, stage.first_level - 1)
    brackets[:, 0], brackets[:, 1] = side.low, side.high
    order, right_ones, pending = _every_event(size), _every_event(size), [(-1, n_levels, 0, size)]
    while pending:
        lo, hi, begin, end = pending.pop()
        mid, events, n_left, n_right = (lo + hi) // 2, order[begin:end], 0, 0
        if hi - lo == 1 and hi in (0, n_levels) and how & _TAILS:
            _search_tail(t, stage, state, sought, how, int(hi > 0), events, (brackets, below))
        if hi - lo == 1 or begin == end:
            continue
        levels = _sum_values(t, state, _FIRST_LEVEL + mid, events)
        for i, event in enumerate(events):
            q = state.shape[_LOCATION, event] + state.shape[_SCALE, event] * levels[i]
            if side.link:
                q = side.offset + side.factor * linked(side.link, q)
            if len(table):
                floor = table[event, lo] if lo >= 0 else side.low
                ceiling = table[event, hi] if hi < n_levels else side.high
                table[event, mid] = clamp(q, floor, ceiling)
                continue
            q = clamp(q, brackets[event, 0], brackets[event, 1])
            # `right` is 0 or 1. It is used as a number, since a branch would be mispredicted.
            right = int((alphas[mid] if how & _BY_LEVEL else q) <= sought[event])
            brackets[event, 1 - right] = q
            if hi - lo > n_levels:  # the first level on every path is the middle one
                brackets[event, 2] = q
            below[event] += right * (mid - lo)
            events[n_left] = right_ones[n_right] = event
            n_left, n_right = n_left + 1 - right, n_right + right
        for i in range(n_right):
            events[n_left + i] = right_ones[i]
        pending.append((lo, mid, begin, end - n_right))
        pending.append((mid, hi, begin + n_left, end))
    return brackets, below


@jit
def _search_tail(
    t: Any, stage: Any, state: _State, sought: Any, how: int, end: int, events: Any, found: _Found
) -> None:
    """Go on from knot to knot. Multiplied by `sign`, every tail runs upwards."""
    (brackets, below), sign, alphas = found, 2 * end - 1, rows(t.alphas, stage.alphas)
    tail = t.tails[t.sides[state.side].tails[0] + end]
    stretches = _sum_values(t, state, _FIRST_LEVEL + stage.n_levels + end, events)
    for i, event in enumerate(events):
        start, bound = sign * brackets[event, 1 - end], sign * brackets[event, end]
        width = clamp(start - sign * brackets[event, 2], tail.least_width, inf)
        for size in rows(t.knots, tail.knots):
            distance = width * clamp(stretches[i], 0.0, inf) * size
            inner = sign * brackets[event, 1 - end]
            knot = sign * rule.next_knot(start, bound, width, distance, inner)
            right = int((alphas[below[event] + end] if how & _BY_LEVEL else knot) <= sought[event])
            brackets[event, 1 - right] = knot
            if right != end:
                break
            below[event] += sign


@jit
def _bracket(found: _Found, event: int) -> rule.Bracket:
    return found[0][event, 0], found[0][event, 1], found[1][event]


@jit
def _continuum_cdf(t: Any, stage: Any, state: _State, places: Any, found: _Found) -> Any:
    side, alphas, cdf = t.sides[state.side], rows(t.alphas, stage.alphas), np.empty(len(places))
    for event in range(len(places)):
        cdf[event] = rule.continuum_cdf(stage, side, alphas, places[event], _bracket(found, event))
    return cdf


@jit
def run_stage(t: Any, stage: Any, job: int, side: int, given: Any, far: Any, out: Any) -> None:
    """`given` has the inputs, the same with corrected targets, and the keys.

    `side` reads the inputs, `far` has the `beyond.Excursions`, and `out` is `[event, result]`.
    """
    inputs, moved, keys = given
    y, size, own_frames = inputs[stage.n_inputs], inputs.shape[1], rows(t.frames, stage.frames)
    draws = np.full(size, 0.5 if job < SIM_CDF else 1.0)
    if job < SIM_CDF and (stage.step or len(rows(t.atoms, stage.atoms)) or len(own_frames)):
        for event in range(size):
            draws[event] = rule.draw(stage, inputs, keys, event)
    if len(own_frames):
        y = frames.into_frame(t, stage, side, inputs, draws)
    _run_in_frame(t, stage, job, side, far, (y, draws), out)
    for frame in own_frames:
        if job < SIM_CDF:
            frames.results_out_of_frame(t, frame, inputs, moved, y, out)
        elif job >= SIM_QUANTILES:
            frames.quantiles_out_of_frame(t, frame, side, inputs, out)

    # A non-finite value gives NaN: an input's unless the parts route it, and the target's if read.
    first_row = stage.n_inputs if stage.routes_missing else 0
    end_row = stage.n_inputs if job >= SIM_QUANTILES else stage.n_inputs + 1
    for row in range(first_row, end_row):
        for event in range(size):
            if not np.isfinite(inputs[row, event]):
                out[event, :] = nan
    if job < SIM_CDF:
        for event in range(size):  # the data side of a later stage reads the corrected value
            moved[stage.n_inputs, event] = out[event, 0]
        if len(own_frames) and own_frames[0].period:
            frames.into_data_interval(t, own_frames[0], out)


@jit
def _middles(t: Any, stage: Any, state: _State, events: Any) -> Any:
    """The quantile at the middle level, as a value, for each of the `events`."""
    side, middles = t.sides[state.side], np.empty(len(events))
    levels = _sum_values(t, state, _FIRST_LEVEL + (stage.n_levels - 1) // 2, events)
    for i, event in enumerate(events):
        q = state.shape[_LOCATION, event] + state.shape[_SCALE, event] * levels[i]
        if side.link:
            q = side.offset + side.factor * linked(side.link, q)
        q = clamp(q, side.low, side.high)
        middles[i] = warp.value_at(side, warp.lines_of(t, side), state.weights[event], q, 0.0)
    return middles


@jit
def _run_in_frame(
    t: Any, stage: Any, job: int, first_side: int, far: Any, given: Any, out: Any
) -> None:
    """`given` has each event's target in the stage's frame, and its draw."""
    (targets, draws), own, size = given, rows(t.atoms, stage.atoms), len(out)
    first = _prepared(t, stage, stage.sides[0] + first_side, far.seen)
    beyond.tilt_shares(t, stage, far, first_side, first.shares)
    at_border = beyond.to_borders(t, stage, far, first_side, targets, np.int64(0))
    middles = np.empty(0)  # without which each value stands for itself
    if job == LINEAR and len(far.events):
        middles = _middles(t, stage, first, far.events)
    stand_ins = beyond.stand_ins(t, stage, far, targets, at_border, middles)
    y, values = stand_ins[0], np.empty(size)
    for event in range(size):
        values[event] = rule.dithered(stage, y[event], draws[event])
        if stage.atoms_between_cells:
            values[event] = atoms.within_crossings(stage, own, y[event], values[event])
    side, places = t.sides[first.side], _places(t, first, values)
    lines, wants_quantiles = warp.lines_of(t, side), job >= SIM_QUANTILES
    how = 0 if job == NEAREST or wants_quantiles else _TAILS
    found = _search(t, stage, first, places, how, out[: size if wants_quantiles else 0])

    if job < SIM_CDF:
        second = _prepared(t, stage, stage.sides[0] + 1, far.seen_moved)
        beyond.tilt_shares(t, stage, far, np.int64(1), second.shares)
        _map(t, stage, how, _Start(y, draws, values, places), first, found, second, out)
        beyond.carry_back(t, stage, far, targets, draws, stand_ins, out)
    elif not wants_quantiles:
        cdf = _continuum_cdf(t, stage, first, places, found)
        for event in range(size):
            if lines.size and not lines[0, 0] < values[event] < lines[0, -1]:
                cdf[event] = values[event] > lines[0, 0]
            among, shares = atoms.among_atoms(own, y[event]), first.shares[event]
            out[event, 0] = atoms.mixture_cdf(stage, among, cdf[event], shares)
    else:
        for event in range(size):
            for level, place in enumerate(out[event]):
                out[event, level] = warp.value_at(side, lines, first.weights[event], place, 0.0)
        beyond.carry_quantiles_back(t, stage, far, first_side, out)


@jit
def _goals(
    t: Any, stage: Any, start: _Start, first: _State, found: _Found, second: _State, out: Any
) -> tuple[Any, Any]:
    """For a target with atoms, each event's `atoms.goal_in_data`."""
    own, size = rows(t.atoms, stage.atoms), len(start.y)
    cdf, at = _continuum_cdf(t, stage, first, start.places, found), np.empty((size, len(own)))
    how: Any = np.int64(_TAILS)  # for a literal, numba would compile the search again
    for atom in range(stage.first_inner, stage.first_high):
        places = _places(t, second, np.full(size, own[atom].crossing))
        in_data = _search(t, stage, second, places, how, out[:0])
        for event, level in enumerate(_continuum_cdf(t, stage, second, places, in_data)):
            at[event, atom] = level
    levels, counts = np.empty(size), np.empty(size, np.int64)
    for event in range(size):
        among, shares = atoms.among_atoms(own, start.y[event]), first.shares[event]
        levels[event], counts[event] = atoms.goal_in_data(
            stage, among, start.draws[event], cdf[event], shares, second.shares[event], at[event]
        )
    return levels, counts


@jit
def _map(
    t: Any,
    stage: Any,
    how: int,
    start: _Start,
    first: _State,
    found: _Found,
    second: _State,
    out: Any,
) -> None:
    """From the events' brackets in the simulation to their results."""
    alphas, own = rows(t.alphas, stage.alphas), rows(t.atoms, stage.atoms)
    sim, data = t.sides[first.side], t.sides[second.side]
    sim_lines, data_lines = warp.lines_of(t, sim), warp.lines_of(t, data)
    is_nearest = not how & _TAILS
    has_atoms = len(own) > 0 and not is_nearest
    if has_atoms:
        levels, counts = _goals(t, stage, start, first, found, second, out)
    else:
        levels, counts = np.empty(len(out)), found[1]
        for event, below in enumerate(found[1]):
            levels[event] = alphas[below]  # which leads the data side down the same path
    in_data = _search(t, stage, second, levels, how | _BY_LEVEL, out[:0])
    for event, y in enumerate(start.y):
        value, place, weights = start.values[event], start.places[event], second.weights[event]
        of_sim, of_data = _bracket(found, event), _bracket(in_data, event)
        count, is_on = among = atoms.among_atoms(own, y) if has_atoms else (-1, False)
        below_low_atoms = count == 0 and stage.first_inner > 0
        above_high_atoms = count == len(own) and stage.first_high < len(own)
        is_outside = below_low_atoms or above_high_atoms
        bend, excess = rule.bend_of(stage, data, of_data), warp.excess(sim_lines, value)
        if not is_on and (is_outside or y < stage.low or y > stage.high):
            result = y
        elif has_atoms and levels[event] < 0:
            result = own[counts[event]].value
        elif has_atoms:
            kept = atoms.kept_excess(among, len(own))
            place = atoms.at_level(stage, alphas, kept, place, of_sim, levels[event], of_data, bend)
            excess = min(max(excess, kept[0]), kept[1])
            result = warp.value_at(data, data_lines, weights, place, excess)
            result = atoms.between_atoms(stage, data, own, counts[event], result)
            result = rule.limited(data, result)
        elif is_nearest:
            below = of_sim[2] + 1 - stage.first_level
            of_sim = warp.in_values(sim, sim_lines, first.weights[event], of_sim)
            of_data = warp.in_values(data, data_lines, weights, of_data)
            result = rule.limited(data, rule.nearest(value, of_sim, of_data, below, stage.n_levels))
        else:
            if sim.first < value < sim.last:
                place = rule.linear(place, of_sim, of_data, rule.bend_of(stage, sim, of_sim) / bend)
                value = rule.limited(data, warp.value_at(data, data_lines, weights, place, excess))
            result = rule.on_grid(stage, data, value)
        out[event, 0] = result
