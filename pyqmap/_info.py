"""The facts about a map that `QuantileMap.info` gives."""

import json
from dataclasses import asdict
from typing import Any

from pyqmap import _storage
from pyqmap._model import Model
from pyqmap._model.provenance import recorded_job


def facts_of(model: Model) -> dict[str, Any]:
    """As `json.loads` would give them, so that they share nothing with the model."""
    ranges = (
        None if model.ranges is None else dict(zip(model.control_names, model.ranges, strict=True))
    )
    facts = {
        "inputs": model.inputs,
        "controls": model.control_names,
        "labels": {own.name: own.labels for own in model.controls if own.labels},
        "targets": [
            asdict(target) | {"atom": stage.own.chief_atom}
            for target, stage in zip(model.targets, model.stages, strict=True)
        ],
        "alphas": model.alphas,
        "ranges": ranges,
        "seed": model.seed,
        "inverted": model.inverted,
        "checksum": _storage.checksum(model),
        "note": model.provenance.get("note"),
        "job": recorded_job(model) or None,
        "provenance": dict(model.provenance),
    }
    copy: dict[str, Any] = json.loads(json.dumps(facts))
    return copy
