"""Hand-built maps with replicas and variations, and files whose members are edited."""

import json
from dataclasses import replace

import numpy as np
import page_reader
from maps import bordered

import pyqmap
from pyqmap._model import Forest, Model
from pyqmap._storage import to_bytes


def with_other_leaves(model: Model, seed: int) -> Model:
    """Its trees keep their splits."""
    rng = np.random.default_rng(seed)

    def shaken(part):
        if not isinstance(part, Forest):
            return replace(part, weight=part.weight * np.float32(rng.uniform(0.5, 1)))
        return replace(part, value=part.value * rng.uniform(0.5, 1, len(part.value)))

    stages = tuple(replace(own, parts=tuple(map(shaken, own.parts))) for own in model.stages)
    return replace(model, stages=stages, provenance={**model.provenance, "replica": seed})


def with_members(name="warps and atoms", **changes):
    """Two replicas, a variation that shares all arrays, and one that has its own and its seed."""
    model = bordered(name, 1, **changes)._model
    variations = {
        "frozen": replace(model, borders=()),
        "Other_2": bordered(name, 2, **changes)._model,
    }
    return pyqmap.QuantileMap(model, [with_other_leaves(model, n) for n in range(2)], variations)


def members_of(qmap):
    return [*qmap.replicas, *qmap.variations.values()]


def content_of(qmap):
    return to_bytes(qmap._model, qmap._members)


def as_text(value):
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def with_list(content, contents, appended=b""):
    """The file with another list of members, and with more bytes at the end of its pool."""
    arrays = page_reader.stored_arrays(content)
    manifest = arrays.pop("manifest").tobytes()
    pool = np.frombuffer(arrays.get("pool", np.uint8([])).tobytes() + appended, np.uint8)
    return page_reader.written(manifest, arrays | {"members": as_text(contents), "pool": pool}, 3)


def with_record(content, record, count=1):
    """The file with so many replicas, which all have this record, as its only members."""
    start, text = len(page_reader.stored_arrays(content).get("pool", ())), as_text(record)
    contents = {"replicas": [[start, start + len(text)]] * count, "variations": {}}
    return with_list(content, contents, text.tobytes())
