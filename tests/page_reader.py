"""A reader of saved maps that follows docs/file-format.md, and imports nothing of pyqmap."""

import hashlib
import json
import math
import re

import numpy as np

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


def split(content):
    """The header, and the bytes after it."""
    length = int.from_bytes(content[:8], "little")
    return json.loads(content[8 : 8 + length]), content[8 + length :]


def read(content):
    """The manifest and the other arrays."""
    assert STAMP.match(content, 8).groups() in [(n, checksum(content)) for n in (b"1", b"2")]
    header, body = split(content)
    arrays = {
        name: np.frombuffer(body[slice(*entry["data_offsets"])], TYPES[entry["dtype"]])
        .reshape(entry["shape"])
        .copy()
        for name, entry in header.items()
        if name != "__metadata__"
    }
    return json.loads(arrays.pop("manifest").tobytes()), arrays


def distribution(manifest, arrays, index, side_name, event):
    """One event's quantiles, and the atom's share."""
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
        return arrays[own + "weight"] @ _rectified(values + arrays[own + "shift"])

    def total(about):
        t = about["bias"] + sum(factor * part(number) for number, factor in about["terms"])
        return _linked(about["link"], t)

    location, scale = total(side["location"]), total(side["scale"])
    quantiles = [location + scale * total(level) for level in side["levels"]]
    if "link" in side:
        quantiles = [side["offset"] + side["factor"] * _linked(side["link"], t) for t in quantiles]
    return _uncrossed(quantiles, *_limits(stage, side)), min(max(total(side["share"]), 0), 1)


def _linked(link, t):
    exponential = math.exp(min(max(t, -300), 300))
    return {"identity": t, "exp": exponential, "logistic": 1 / (1 + 1 / exponential)}[link]


def _limits(stage, side):
    limits = list(stage["bounds"] or (None, None))
    if stage["atom"] is not None:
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


def _forest(array, inputs):
    total, first_split, first_leaf = 0.0, 0, 0
    for n_leaves in array("tree_leaves"):
        i, k, below = first_split, first_leaf, n_leaves
        while below > 1:
            left = array("left_leaves")[i]
            if _goes_right(inputs[array("feature")[i]], array("threshold")[i], array("missing")[i]):
                i, k, below = i + left, k + left, array("right_leaves")[i]
            else:
                i, below = i + 1, left
        total += array("value")[k]
        first_split, first_leaf = first_split + n_leaves - 1, first_leaf + n_leaves
    return total


def _goes_right(value, threshold, missing):
    if math.isnan(value):
        return threshold < 0 if missing == 0 else missing in (2, 4)
    return missing == 4 if missing >= 3 and abs(value) <= ZERO else value > threshold


def _trunk(array, layers, inputs):
    v = np.clip((inputs[array("feature")] - array("centre")) * array("slope"), -1, 1)
    values = array("weight.0") @ (v * (1.5 - 0.5 * v * v)) + array("bias.0")
    for layer in range(1, layers):
        values = array(f"weight.{layer}") @ _rectified(values) + array(f"bias.{layer}")
    return values


def _rectified(t):
    c = np.clip(t, 0, 1)
    return c * (t - c / 2)
