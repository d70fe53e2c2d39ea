"""The facts about a map that `QuantileMap.info` and `repr` give."""

import json
from dataclasses import asdict
from typing import Any

from pyqmap._model import Model
from pyqmap._model.members import Members
from pyqmap._model.provenance import recorded_job


def facts_of(model: Model, members: Members, checksum: str) -> dict[str, Any]:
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
        "replicas": len(members.replicas),
        "variations": list(members.variations),
        "checksum": checksum,
        "note": model.provenance.get("note"),
        "job": recorded_job(model) or None,
        "provenance": dict(model.provenance),
    }
    copy: dict[str, Any] = json.loads(json.dumps(facts))
    return copy


def one_line(model: Model, members: Members) -> str:
    title = "QuantileMap (inverse)" if model.inverted else "QuantileMap"
    facts = [
        f"x={list(model.control_names)}",
        f"y={list(model.targets)}",
        f"{len(model.alphas)} levels",
    ]
    if members.replicas:
        facts.append(f"replicas={len(members.replicas)}")
    if members.variations:
        facts.append(f"variations={list(members.variations)}")
    for name in "select", "select_after", "note":
        if text := recorded_job(model).get(name.replace("_", "-")):
            facts.append(f"{name}={text!r}")
    return f"<{title} {', '.join(facts)}>"
