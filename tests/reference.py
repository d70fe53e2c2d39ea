"""The matching rule of docs/method.md in plain NumPy: slow, and with none of the kernels' ideas."""

import hashlib

import numpy as np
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


def ends(stage, side):
    """Where a side's continuum ends, widened by half a step."""
    low, high = stage.bounds
    if side.edge is not None:
        low, high = (low, side.edge) if stage.atom_is_high else (side.edge, high)
    return low - (stage.step or 0) / 2, high + (stage.step or 0) / 2


def side_quantiles(stage, side, inputs):
    levels = np.column_stack([sum_values(stage, level, inputs) for level in side.levels])
    location, scale = (sum_values(stage, s, inputs)[:, None] for s in (side.location, side.scale))
    q = side.offset + side.factor * LINKS[side.link](location + scale * levels)
    return uncrossed(np.clip(q, *ends(stage, side)))


def linear(y, s, d):
    """Rules 2 and 3 for one event. Bounds, if any, are the outermost of `s` and `d`."""
    k = np.searchsorted(s, y, "right") - 1
    if k < 0 or k == len(s) - 1:
        return d[max(k, 0)] + (y - s[max(k, 0)])
    return min(d[k] + (y - s[k]) / (s[k + 1] - s[k]) * (d[k + 1] - d[k]), d[k + 1])


def nearest(y, s, d):
    k = np.searchsorted(s, y, "right") - 1
    if k < 0 or k == len(s) - 1:
        return d[max(k, 0)]
    return d[k] if y - s[k] <= s[k + 1] - y else d[k + 1]


def knots(stage, side, q):
    """One event's quantiles, with those of levels 0 and 1."""
    low, high = ends(stage, side)
    first = low if np.isfinite(low) else q[0] - stage.tails[0]
    return np.array([first, *q, high if np.isfinite(high) else q[-1] + stage.tails[1]])


def between(x, xs, ys):
    """Linear between the knots, and constant beyond them."""
    return ys[0] if x < xs[0] else ys[-1] if x >= xs[-1] else linear(x, xs, ys)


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


def on_atom(stage, y):
    return stage.atom is not None and y in (stage.atom, float(np.float32(stage.atom)))


def beyond_atom(stage, y):
    return stage.atom is not None and (y > stage.atom if stage.atom_is_high else y < stage.atom)


def moved(stage, alphas, y, r, s, d, p_sim, p_data):
    """Rules 2, 3, 5 and 6 for one event."""
    low, high = stage.bounds
    if not on_atom(stage, y) and (y < low or y > high or beyond_atom(stage, y)):
        return y
    value, half = y + (r - 0.5) * (stage.step or 0), (stage.step or 0) / 2
    if stage.atom is None:
        first, last = ([end] if np.isfinite(end) else [] for end in ends(stage, stage.sim))
        is_at_bound = value in first + last
        result = value if is_at_bound else linear(value, [*first, *s, *last], [*first, *d, *last])
    else:
        levels, s, d = [0, *alphas, 1], knots(stage, stage.sim, s), knots(stage, stage.data, d)
        mirror = (lambda f: 1 - f) if stage.atom_is_high else (lambda f: f)
        continuum = mirror(between(value, s, levels))
        u = r * p_sim if on_atom(stage, y) else p_sim + (1 - p_sim) * continuum
        if u < p_data:
            return stage.atom
        result = between(mirror((u - p_data) / (1 - p_data)), levels, d)
        is_open = np.isinf(ends(stage, stage.sim))
        result += min(value - s[0], 0) * is_open[0] + max(value - s[-1], 0) * is_open[1]
    if stage.step is None:
        return result
    least, greatest = ends(stage, stage.data)
    on_grid = stage.origin + np.floor((result - stage.origin) / stage.step + 0.5) * stage.step
    return np.clip(on_grid, least + half, greatest - half)


def map_events(model, events, keys=(), interpolation="linear"):
    raw = np.column_stack([np.asarray(events[name], float) for name in model.inputs])
    corrected, results = raw.copy(), {}
    for index, stage in enumerate(model.stages, start=len(model.controls)):
        s, d = side_quantiles(stage, stage.sim, raw), side_quantiles(stage, stage.data, corrected)
        p_sim = np.clip(sum_values(stage, stage.sim.share, raw), 0, 1)
        p_data = np.clip(sum_values(stage, stage.data.share, corrected), 0, 1)
        words = np.array(keys, object).T if keys else (raw[:, : index + 1] + 0.0).view(np.uint64)
        low, high = stage.bounds
        for i, y in enumerate(raw[:, index]):
            if interpolation == "nearest":
                corrected[i, index] = nearest(y, s[i], d[i]) if low <= y <= high else y
            else:
                r = draw(model, stage.target.name, words[i])
                corrected[i, index] = moved(
                    stage, model.alphas, y, r, s[i], d[i], p_sim[i], p_data[i]
                )
        results[stage.target.name] = corrected[:, index]
    return results


def quantiles(model, events, side):
    inputs = np.column_stack([np.asarray(events[name], float) for name in model.inputs])
    return {s.target.name: side_quantiles(s, getattr(s, side), inputs) for s in model.stages}


def cdf(model, events, side_name):
    inputs = np.column_stack([np.asarray(events[name], float) for name in model.inputs])
    results, levels = {}, [0, *model.alphas, 1]
    for stage in model.stages:
        side, values = getattr(stage, side_name), events[stage.target.name]
        shares = np.clip(sum_values(stage, side.share, inputs), 0, 1) * (stage.atom is not None)
        found = results[stage.target.name] = []
        for y, q, share in zip(values, side_quantiles(stage, side, inputs), shares, strict=True):
            continuum = between(y + (stage.step or 0) / 2, knots(stage, side, q), levels)
            if on_atom(stage, y) or beyond_atom(stage, y):
                found.append(1 if stage.atom_is_high else share * on_atom(stage, y))
            else:
                found.append((1 - share) * continuum + share * (not stage.atom_is_high))
    return results
