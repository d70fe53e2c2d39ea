"""A reader of saved maps that follows docs/file-format.md, and imports nothing of pyqmap."""

import bisect
import functools
import hashlib
import json
import math
import operator
import re
import statistics
from fractions import Fraction

import numpy as np
import safetensors.numpy

TYPES = {"U8": "u1", "I32": "<i4", "F32": "<f4", "F64": "<f8"}
STAMP = re.compile(rb'\{"__metadata__":\{"pyqmap":"format (\d+) sha256 ([0-9a-f]{64})"')
ZERO = float(np.float32(1e-35))


def checksum(content):
    start, end = STAMP.match(content, 8).span(2)
    return hashlib.sha256(content[:start] + b"0" * 64 + content[end:]).hexdigest().encode()


def signed(content):
    """With a valid checksum, if it has a stamp."""
    stamp = STAMP.match(content, 8)
    return content.replace(stamp[2], checksum(content), 1) if stamp else content


def written(manifest, arrays, number=1):
    """A file with a valid checksum, whatever its content."""
    text = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
    tensors = arrays | {"manifest": np.frombuffer(text, np.uint8)}
    return signed(safetensors.numpy.save(tensors, {"pyqmap": f"format {number} sha256 {'0' * 64}"}))


def split(content):
    """The header, and the bytes after it."""
    length = int.from_bytes(content[:8], "little")
    return json.loads(content[8 : 8 + length]), content[8 + length :]


def stored_arrays(content):
    assert STAMP.match(content, 8).groups() in [(n, checksum(content)) for n in (b"1", b"2", b"3")]
    header, body = split(content)
    return {name: _array(entry, body) for name, entry in header.items() if name != "__metadata__"}


def _array(entry, within):
    own = within[slice(*entry["data_offsets"])]
    return np.frombuffer(own, TYPES[entry["dtype"]]).reshape(entry["shape"]).copy()


def read(content):
    """The manifest and the other arrays."""
    arrays = stored_arrays(content)
    return json.loads(arrays.pop("manifest").tobytes()), arrays


def records(content):
    """Those of the replicas, then of the variations."""
    arrays = stored_arrays(content)
    contents = json.loads(arrays["members"].tobytes())
    spans = [*contents["replicas"], *contents["variations"].values()]
    return [json.loads(arrays["pool"][start:end].tobytes()) for start, end in spans]


def members(content):
    """The manifest and the arrays of each replica, then of each variation."""
    arrays = stored_arrays(content)
    of_map = arrays["manifest"].tobytes()
    for record in records(content):
        pieces, entries = record["manifest"], record["arrays"].items()
        text = b"".join(p.encode() if isinstance(p, str) else of_map[slice(*p)] for p in pieces)
        own = {name: _array(entry, arrays[entry["in"]].tobytes()) for name, entry in entries}
        yield json.loads(text), arrays | own


def distribution(manifest, arrays, index, side_name, event):
    """One event's quantiles, and the chance that it is on no atom."""
    stage = manifest["stages"][index]
    side = stage[side_name]
    names = manifest["controls"] + [earlier["target"] for earlier in manifest["stages"][:index]]
    inputs = np.array([event[name] for name in names], np.float64)
    if not stage["routes_missing"] and not np.isfinite(inputs).all():
        return [math.nan] * len(manifest["alphas"]), math.nan

    def part(number):
        own, about = f"stage.{index}.part.{number}.", stage["parts"][number]
        if about["kind"] == "forest":
            return _forest(lambda name: arrays[own + name], inputs)
        trunk, layers = about["trunk"], stage["trunks"][about["trunk"]]["layers"]
        values = _trunk(lambda name: arrays[f"stage.{index}.trunk.{trunk}.{name}"], layers, inputs)
        return _head(arrays[own + "weight"], _rectified(values + arrays[own + "shift"]))

    def total(about):
        t = about["bias"]
        for number, factor in about["terms"]:
            t += factor * part(number)
        return _linked(about["link"], t)

    location, scale = total(side["location"]), total(side["scale"])
    quantiles = [location + scale * total(level) for level in side["levels"]]
    if "link" in side:
        quantiles = [side["offset"] + side["factor"] * _linked(side["link"], t) for t in quantiles]
    shares = side["shares"] if "atoms" in stage else [side["share"]] * (stage["atom"] is not None)
    rest = math.prod(1 - min(max(total(share), 0), 1) for share in shares)
    low, high = _limits(stage, side)
    if not (warp := side.get("warp")):
        return _uncrossed(quantiles, low, high), rest
    weights = [min(max(total(weight), 1e-100), 1e100) for weight in warp["weights"]]
    weights = [weight / _in_order(weights) for weight in weights]
    places = [_in_order(np.multiply(weights, own)) for own in zip(*warp["tables"], strict=True)]
    values = (_along(t, places, warp["values"]) for t in _uncrossed(quantiles, -math.inf, math.inf))
    return [min(max(value, low), high) for value in values], rest


def _along(x, xs, ys):
    k = min(max(bisect.bisect_right(xs, x), 1), len(xs) - 1)
    if x >= xs[k]:
        return ys[k]
    return min(ys[k - 1] + max(x - xs[k - 1], 0) / (xs[k] - xs[k - 1]) * (ys[k] - ys[k - 1]), ys[k])


def _linked(link, t):
    return {"identity": t, "exp": _exp(t), "logistic": 1 / (1 + _exp(-t))}[link]


def _exp(t):
    x = min(max(float(t), -300), 300)
    k, p = round(x * 1.4426950408889634), 1
    r = x - k * float.fromhex("0x1.62e42feep-1") - k * float.fromhex("0x1.a39ef35793c76p-33")
    for j in range(12, 0, -1):
        p = 1 + p * (r * (1 / j))
    return p * 2.0**k


def _limits(stage, side):
    limits = list(stage["bounds"] or (None, None))
    if "atoms" in stage:
        limits = [b if e is None else e for b, e in zip(limits, side["edges"], strict=True)]
    elif stage["atom"] is not None:
        limits[stage["atom_is_high"]] = side["edge"]
    low, high = limits
    half = (stage["step"] or 0) / 2
    return -math.inf if low is None else low - half, math.inf if high is None else high + half


def _uncrossed(quantiles, low, high):
    if not quantiles:
        return []
    mid = (len(quantiles) - 1) // 2
    kept = min(max(quantiles[mid], low), high)
    below, above = quantiles[:mid], quantiles[mid + 1 :]
    return [*_uncrossed(below, low, kept), kept, *_uncrossed(above, kept, high)]


def _in_order(numbers):
    return functools.reduce(operator.add, numbers, 0.0)


@functools.lru_cache(100)
def _groves(counts, values):
    """The bias, and for each grove: its first tree, its unit, and the integers of each tree."""
    leaves = iter(np.frombuffer(values).tolist())
    trees = [[next(leaves) for _ in range(count)] for count in np.frombuffer(counts, "<i4")]
    offsets = [min(max(0.0, min(tree)), max(tree)) for tree in trees]
    trees = [[leaf - offset for leaf in tree] for tree, offset in zip(trees, offsets, strict=True)]
    b = float(sum(map(Fraction, offsets)))
    c = 100 * statistics.median_low([abs(leaf) for tree in trees for leaf in tree if leaf] or [0])
    means = [_in_order(min(abs(leaf), c) for leaf in tree) / len(tree) for tree in trees]
    top = max(means)
    s = top and 4 * top * math.sqrt(_in_order((m / top) * (m / top) for m in means))
    tolerance, runs, run, groves = 1e-7 * (s + min(abs(b), 100 * s)), {}, None, []
    for index, tree in enumerate(trees):
        if run is None or len(run) == 256 or sum(map(len, run)) - len(run) >= 32_768:
            run = runs[index] = []
        run.append(tree)
    for first, run in runs.items():
        while any(map(any, run)):
            above = _in_order(max(0, max(tree)) for tree in run)
            reach = max(above, _in_order(max(0, -min(tree)) for tree in run))
            unit = 2.0 ** max(math.frexp(reach * 1.000001)[1] - 31, -1074)
            groves.append((first, unit, [[round(leaf / unit) for leaf in tree] for tree in run]))
            if unit * math.sqrt(len(run) / 12) <= tolerance:
                break
            run = [[leaf - round(leaf / unit) * unit for leaf in tree] for tree in run]
    return b, groves


def _forest(array, inputs):
    reached = list(_leaves_reached(array, inputs))
    total, groves = _groves(array("tree_leaves").tobytes(), array("value").tobytes())
    for first, unit, trees in groves:
        total += unit * sum(tree[reached[index]] for index, tree in enumerate(trees, first))
    return total


def _leaves_reached(array, inputs):
    """Counted within each tree."""
    first_split = 0
    for n_leaves in array("tree_leaves"):
        i, k, below = first_split, 0, n_leaves
        while below > 1:
            left = array("left_leaves")[i]
            if _goes_right(inputs[array("feature")[i]], array("threshold")[i], array("missing")[i]):
                i, k, below = i + left, k + left, array("right_leaves")[i]
            else:
                i, below = i + 1, left
        yield k
        first_split += n_leaves - 1


def _goes_right(value, threshold, missing):
    if math.isnan(value):
        return threshold < 0 if missing == 0 else missing in (2, 4)
    return missing == 4 if missing >= 3 and abs(value) <= ZERO else value > threshold


def _fused(a, b, c):
    """`a * b + c`, rounded once to float32."""
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    unit = Fraction(2) ** max(math.frexp(exact)[1] - 24, -149)
    return np.float32(round(exact / unit) * unit)


def _trunk(array, layers, inputs):
    v = np.clip((inputs[array("feature")] - array("centre")) * array("slope"), -1, 1)
    values = (v * (1.5 - 0.5 * v * v)).astype(np.float32)
    for layer in range(layers):
        given, values = _rectified(values) if layer else values, array(f"bias.{layer}").copy()
        for (unit, source), weight in np.ndenumerate(array(f"weight.{layer}")):
            values[unit] = _fused(weight, given[source], values[unit])
    return values


def _head(weights, values):
    lanes = np.zeros(16, np.float32)
    for unit, weight in enumerate(weights):
        lanes[unit % 16] = _fused(weight, values[unit], lanes[unit % 16])
    while len(lanes) > 1:
        lanes = np.add(*np.split(lanes, 2))
    return float(lanes[0])


def _rectified(t):
    c = np.clip(t, 0, 1)
    return c * (t - c / 2)
