"""The matching rule of docs/file-format.md in plain NumPy: slow, and unlike the kernels."""

import hashlib
import math
from functools import partial

import numpy as np
import reference_beyond as beyond
import reference_frames as frames
from reference_network import network_values

from pyqmap._model import ZERO_BAND, Forest, Missing

LINKS = {"identity": lambda v: v, "exp": np.exp, "logistic": lambda v: 1 / (1 + np.exp(-v))}


def forest_values(forest, inputs):
    total, first_leaf = np.zeros(len(inputs)), 0
    for tree, n_leaves in enumerate(forest.tree_leaves):
        pending = [(first_leaf - tree, first_leaf, n_leaves, np.arange(len(inputs)))]
        while pending:
            split, leaf, size, rows = pending.pop()
            if size == 1 or not len(rows):
                total[rows] += forest.value[leaf]
                continue
            values, rule = inputs[rows, forest.feature[split]], Missing(forest.missing[split])
            right = np.where(np.isnan(values), 0, values) > forest.threshold[split]
            if rule != Missing.AS_ZERO:
                band = ZERO_BAND if rule.name.startswith("ZERO") else -1
                right[np.isnan(values) | (np.abs(values) <= band)] = rule.name.endswith("RIGHT")
            left = forest.left_leaves[split]
            pending.append((split + 1, leaf, left, rows[~right]))
            pending.append((split + left, leaf + left, size - left, rows[right]))
        first_leaf += n_leaves
    return total


def sum_values(stage, total, inputs):
    values = np.full(len(inputs), total.bias)
    for index, coefficient in total.terms:
        part = stage.parts[index]
        evaluate = forest_values if isinstance(part, Forest) else network_values
        values += coefficient * evaluate(part, inputs)
    return LINKS[total.link](values)


def uncrossed(q):
    """Rule 1, on `(n, N)` quantiles."""
    q, count = np.array(q, float), np.shape(q)[1]
    pending = [(-1, count)]
    while pending:
        lo, hi = pending.pop()
        if hi - lo > 1:
            mid = (lo + hi) // 2
            floor, ceiling = q[:, lo] if lo >= 0 else -np.inf, q[:, hi] if hi < count else np.inf
            q[:, mid] = np.clip(q[:, mid], floor, ceiling)
            pending += (lo, mid), (mid, hi)
    return q


def step_at(stage, y):
    if stage.mantissa and 0 < abs(y) < math.inf:
        return max(stage.step, 2.0 ** (math.floor(math.log2(abs(y))) - stage.mantissa))
    return stage.step or 0


def dithered(stage, y, r):
    """Rule 6."""
    return y + (r - 0.5) * step_at(stage, y + (r - 0.5) * step_at(stage, y))


def crossing(stage, atom):
    if not (stage.atoms_between_cells and stage.step and atom in stage.inner_atoms):
        return atom
    place = (atom - stage.origin) / stage.step
    return stage.origin + stage.step * (np.ceil(place) + np.floor(place)) / 2


def spread_value(stage, y, r):
    value, on = dithered(stage, y, r), atom_of(stage, y)
    for atom in stage.inner_atoms if stage.atoms_between_cells else ():
        if on is not None and stage.atoms[on] == atom:
            return crossing(stage, atom)
        value = (max if y > atom else min)(value, crossing(stage, atom))
    return value


def support(stage, side):
    """Where a side's continuum ends, widened by half a step."""
    low, high = stage.support(side)
    return dithered(stage, low, 0), dithered(stage, high, 1)


def ends(stage, side):
    """Of its quantiles."""
    return (-np.inf, np.inf) if side.warp else support(stage, side)


def places_of_values(stage, side, inputs):
    """Rule 8: for each event, the places of the warp's values, or None."""
    if not side.warp:
        return [None] * len(inputs)
    weights = np.column_stack([sum_values(stage, total, inputs) for total in side.warp.weights])
    return weights / weights.sum(axis=1, keepdims=True) @ np.array(side.warp.tables)


def to_place(side, places, value):
    return np.interp(value, side.warp.values, places) if side.warp else value


def to_value(stage, side, places, place, excess=0):
    if not side.warp:
        return place
    return np.clip(np.interp(place, places, side.warp.values) + excess, *support(stage, side))


def quantile_values(stage, side, inputs):
    rows = zip(
        places_of_values(stage, side, inputs), side_quantiles(stage, side, inputs), strict=True
    )
    return np.array([to_value(stage, side, *row) for row in rows])


def side_quantiles(stage, side, inputs):
    levels = np.column_stack([sum_values(stage, level, inputs) for level in side.levels])
    location, scale = (sum_values(stage, s, inputs)[:, None] for s in (side.location, side.scale))
    q = side.offset + side.factor * LINKS[side.link](location + scale * levels)
    return uncrossed(np.clip(q, *ends(stage, side)))


def with_tails(stage, side, inputs):
    """Rule 3: the knots of the low tail, the quantiles, and the knots of the high tail."""
    q, pieces = side_quantiles(stage, side, inputs), []
    for tail, bound, start, sign in zip(
        side.tails, ends(stage, side), q.T[[0, -1]], (-1, 1), strict=True
    ):
        if tail is None:
            pieces.append(q[:, :0])
            continue
        width = np.maximum(abs(start - q[:, (q.shape[1] - 1) // 2]), tail.least_width)
        distances = np.outer(width * sum_values(stage, tail.stretch, inputs).clip(0), tail.knots)
        if np.isfinite(bound):
            room = abs(bound - start)[:, None]
            distances = room * distances / (room + width[:, None] + distances)
        pieces.append(start[:, None] + sign * distances)
    return np.hstack([pieces[0][:, ::-1], q, pieces[1]])


def all_levels(model, stage):
    """Of `knots`."""
    low, high = (0.5 ** np.arange(1, len(t.knots) + 1 if t else 1) for t in stage.sim.tails)
    alphas = model.alphas
    return [0, *alphas[0] * low[::-1], *alphas, *1 - (1 - alphas[-1]) * high, 1]


def masses(stage, side, inputs, odds):
    """`(n, atoms + 1)`: the probability of each atom, and last that of the continuum."""
    rest, found = np.ones(len(inputs)), []
    for k, total in enumerate(side.shares):
        share = sum_values(stage, total, inputs).clip(0, 1)
        on = share * odds ** (
            (k >= len(side.shares) - stage.end_atoms[1]) - (k < stage.end_atoms[0])
        )
        found.append(rest * on / (on + (1 - share)))
        rest = rest - found[-1]
    return np.transpose([*found, rest])


def linear(y, s, d, bends=None):
    """Rules 2 and 3 for one event. Bounds, if any, are the outermost of `s` and `d`."""
    k = np.searchsorted(s, y, "right") - 1
    if k < 0 or k == len(s) - 1:
        return d[max(k, 0)] + (y - s[max(k, 0)])
    t, bend = (y - s[k]) / (s[k + 1] - s[k]), 1 if bends is None else bends[k]
    t = t if bend == 1 else t / (t + bend * (1 - t))
    return min(d[k] + t * (d[k + 1] - d[k]), d[k + 1])


def nearest(y, s, d):
    k = np.searchsorted(s, y, "right") - 1
    if k < 0 or k == len(s) - 1:
        return d[max(k, 0)]
    return d[k] if y - s[k] <= s[k + 1] - y else d[k + 1]


def knots(stage, side, q):
    """One event's quantiles, with those of levels 0 and 1."""
    low, high = ends(stage, side)
    first = low if np.isfinite(low) else q[0] - stage.margins[0]
    return np.array([first, *q, high if np.isfinite(high) else q[-1] + stage.margins[1]])


def bends_of(side):
    """For each interval between `knots`."""
    low, high = side.n_knots
    bends = np.ones(low + len(side.levels) + high + 1)
    if len(side.levels) > 2:
        bends[[low + 1, -high - 2]] = side.bends
    return bends


def between(x, xs, ys, bends):
    """Linear between the knots, and constant beyond them."""
    return ys[0] if x < xs[0] else ys[-1] if x >= xs[-1] else linear(x, xs, ys, bends)


def draw(model, name, words):
    """Rule 7 for one event."""
    digest = hashlib.sha256(f"{model.seed}/{int(model.inverted)}/{name}".encode()).digest()
    state, mask = int.from_bytes(digest[:8], "little"), 2**64 - 1
    for word in words:
        state = ((state ^ (int(word) & mask)) + 0x9E3779B97F4A7C15) & mask
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & mask
        state = (state ^ state >> 27) * 0x94D049BB133111EB & mask
        state ^= state >> 31
    return (state >> 11) / 2**53


def atom_of(stage, y):
    """The index of the atom that a value is on, or None."""
    return next((k for k, a in enumerate(stage.atoms) if y in (a, float(np.float32(a)))), None)


def mixture(stage, y, continuum, p):
    """The probability of less than `y`, and that of `y` itself."""
    k, (n_low, n_high) = atom_of(stage, y), stage.end_atoms
    y = y if k is None else stage.atoms[k]
    if n_low and y <= stage.atoms[n_low - 1]:
        continuum = 0
    if n_high and y >= stage.atoms[-n_high]:
        continuum = 1
    return p[:-1][np.array(stage.atoms) < y].sum() + p[-1] * continuum, 0 if k is None else p[k]


def moved(stage, levels, y, r, s, d, p_sim, p_data, w_sim, w_data):
    """Rules 2, 3, 5, 6 and 8 for one event."""
    (low, high), (n_low, n_high), atoms = stage.bounds, stage.end_atoms, stage.atoms
    low, high = max([low, *atoms[:n_low][:1]]), min([high, *atoms[::-1][:n_high][:1]])
    if atom_of(stage, y) is None and not low <= y <= high:
        return y
    step = stage.step or 0
    spread, passed = spread_value(stage, y, r), 0
    value = to_place(stage.sim, w_sim, spread)
    excess = (
        spread - np.clip(spread, *np.take(stage.sim.warp.values, [0, -1])) if stage.sim.warp else 0
    )
    of_sim, of_data = bends_of(stage.sim), bends_of(stage.data)
    if not atoms:
        first, last = ([end] if np.isfinite(end) else [] for end in ends(stage, stage.sim))
        s, d, bends = [*first, *s, *last], [*first, *d, *last], (of_sim / of_data)[1 - len(first) :]
        result = spread
        if spread not in support(stage, stage.sim):
            result = to_value(stage, stage.data, w_data, linear(value, s, d, bends), excess)
            result = np.clip(result, *stage.data.within)
    else:
        s, d = knots(stage, stage.sim, s), knots(stage, stage.data, d)
        below, own = mixture(stage, y, between(value, s, levels, of_sim), p_sim)
        u = min(below + own * (1 - r if (n_high, len(atoms)) == (1, 1) else r), 1)
        places = (to_place(stage.data, w_data, crossing(stage, a)) for a in atoms)
        at_atoms = (between(place, d, levels, of_data) for place in places)
        jumps = [mixture(stage, *own, p_data) for own in zip(atoms, at_atoms, strict=True)]
        if n_high and u >= jumps[-1][0]:
            return atoms[-1]
        for atom, (start, mass) in zip(atoms, jumps, strict=True):
            if start <= u < start + mass:
                return atom
        passed = sum(start <= u for start, _ in jumps)
        level = (u - p_data[:passed].sum()) / p_data[-1]
        result = between(1 if value >= s[-1] and y > atoms[-1] else level, levels, d, 1 / of_data)
        is_open, is_off = np.isinf(ends(stage, stage.sim)), atom_of(stage, y) is None
        is_lowest, is_highest = is_off and y < atoms[0], is_off and y > atoms[-1]
        result += min(value - s[0], 0) * is_open[0] * is_lowest
        result += max(value - s[-1], 0) * is_open[1] * is_highest
        excess = min(excess, 0) * is_lowest + max(excess, 0) * is_highest
        result = to_value(stage, stage.data, w_data, result, excess)
    if step:
        own = step_at(stage, result)
        on_grid = stage.origin + np.floor((result - stage.origin) / own + 0.5) * own
        result = np.clip(on_grid, *stage.support(stage.data))
    for atom in stage.inner_atoms:  # the continuum keeps to its own side of each
        place = (atom - stage.origin) / step if step else 0
        if atom in atoms[:passed]:
            result = max(result, stage.origin + (np.floor(place) + 1) * step if step else atom)
        else:
            result = min(result, stage.origin + (np.ceil(place) - 1) * step if step else atom)
    return np.clip(result, *stage.data.within) if atoms else result


def inputs_of(model, events):
    """`(n, inputs)`, with each periodic one in its interval."""
    columns = [np.asarray(events[name], float) for name in model.inputs]
    for index, (circle, frame) in enumerate(zip(model.circles, model.frames, strict=True)):
        if circle:
            stays = [bool(frame) and frames.is_sentinel(frame, index, v) for v in columns[index]]
            wrapped = frames.wrapped(columns[index], circle.seam, circle.period)
            columns[index] = np.where(stays, columns[index], wrapped)
    return np.column_stack(columns)


def rule_of(model, stage, sim_inputs, data_inputs, trends, interpolation):
    """A function that moves a value for the event of some index, with some draw."""
    evaluate = quantile_values if interpolation == "nearest" else with_tails
    sides = (stage, stage.sim, sim_inputs), (stage, stage.data, data_inputs)
    tables = [evaluate(*side) for side in sides]
    tables += [masses(*side, beyond.odds_of(own)) for side, own in zip(sides, trends, strict=True)]
    tables += [places_of_values(*side) for side in sides]
    levels, (low, high) = all_levels(model, stage), stage.bounds

    def rule(i, r, y):
        own = [table[i] for table in tables]
        if interpolation != "nearest":
            return moved(stage, levels, y, r, *own)
        return np.clip(nearest(y, *own[:2]), *stage.data.within) if low <= y <= high else y

    return rule


def trends_of(model, reached, side, tables_side, index):
    """For each event, those of the stage whose target is input `index`."""
    borders, number = beyond.borders_of(model, side), index - len(model.controls)
    return [beyond.trends_taken(borders, number, row, tables_side) for row in reached]


def map_events(model, events, keys=(), interpolation="linear"):
    raw = inputs_of(model, events)
    reached, seen = beyond.reached_and_seen(model, raw, 0)
    corrected, seen_corrected, results = raw.copy(), seen.copy(), {}
    for index, stage in enumerate(model.stages, start=len(model.controls)):
        followed = np.column_stack([reached[:, :index], raw[:, index]])
        of_sim, of_data = (trends_of(model, followed, 0, side, index) for side in (0, 1))
        rule = rule_of(model, stage, seen, seen_corrected, (of_sim, of_data), interpolation)
        middles = [None if interpolation == "nearest" else 0] * len(raw)
        if interpolation != "nearest" and any(of_sim):
            middles = quantile_values(stage, stage.sim, seen)[:, (len(model.alphas) - 1) // 2]
        words = np.array(keys, object).T if keys else (raw[:, : index + 1] + 0.0).view(np.uint64)
        for i, y in enumerate(raw[:, index]):
            r, row = draw(model, stage.target.name, words[i]), raw[i, : index + 1]
            if stage.frame:
                y = frames.into(stage, 0, row, r)
            own = corrected[i, : index + 1]
            trends = of_sim[i], of_data[i]
            own[-1] = beyond.moved(stage, *trends, y, r, middles[i], partial(rule, i, r))
            if stage.frame:
                own[-1] = frames.result(stage.frame, row, own, y, own[-1])
            passed = beyond.passed_on(stage, of_data[i], 1, own, seen_corrected[i])
            ends = reached[i, index], seen[i, index]
            seen_corrected[i, index] = beyond.taken_back(stage, passed, *ends)
        found = corrected[:, index]
        if stage.frame:
            found = np.array([frames.in_data_interval(stage.frame, index, v) for v in found])
        results[stage.target.name] = events[stage.target.name] if model.is_identity else found
    return results


def quantiles(model, events, side):
    inputs = inputs_of(model, events)
    is_data, results = int(side == "data"), {}
    reached, seen = beyond.reached_and_seen(model, inputs, is_data)
    for index, stage in enumerate(model.stages, start=len(model.controls)):
        found = quantile_values(stage, getattr(stage, side), seen)
        for i, trends in enumerate(trends_of(model, reached, is_data, is_data, index)):
            if trends:
                found[i] = beyond.from_border(stage, trends, is_data, found[i])
        if stage.frame:
            rows = zip(inputs, found, strict=True)
            found = np.array([frames.quantiles(stage.frame, side == "data", *own) for own in rows])
        results[stage.target.name] = found
    return results


def cdf(model, events, side_name):
    inputs = inputs_of(model, events)
    is_data, results = int(side_name == "data"), {}
    reached, seen = beyond.reached_and_seen(model, inputs, is_data)
    for index, stage in enumerate(model.stages, start=len(model.controls)):
        side, values = getattr(stage, side_name), events[stage.target.name]
        if stage.frame:
            values = [
                frames.into(stage, side_name == "data", own[: index + 1], 1) for own in inputs
            ]
        taken = trends_of(model, reached, is_data, is_data, index)
        pairs = zip(taken, values, strict=True)
        values = [beyond.to_border(stage, trends, is_data, y) for trends, y in pairs]
        found, levels = results.setdefault(stage.target.name, []), all_levels(model, stage)
        rows = (
            values,
            with_tails(stage, side, seen),
            masses(stage, side, seen, beyond.odds_of(taken)),
        )
        for y, q, p, w in zip(*rows, places_of_values(stage, side, seen), strict=True):
            top = spread_value(stage, y, 1)
            continuum = between(
                to_place(side, w, top), knots(stage, side, q), levels, bends_of(side)
            )
            if side.warp and not side.warp.values[0] < top < side.warp.values[-1]:
                continuum = top > side.warp.values[0]
            found.append(sum(mixture(stage, y, continuum, p)))
    return results
