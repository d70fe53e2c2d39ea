"""``pyqmap info``."""

import json
import platform
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import pyqmap
from pyqmap._cli.messages import say, say_table
from pyqmap._cli.summary import say_targets
from pyqmap._extras import EXTRAS, has_extra
from pyqmap._threads import resolve_threads


def run(options: Namespace) -> int:
    if options.map is None:
        _installation(options.json)
    else:
        _map(options.map, options.json)
    return 0


def _installation(as_json: bool) -> None:
    facts = {
        "version": pyqmap.__version__,
        "python": platform.python_version(),
        "backends": pyqmap.backends(),
        "threads": resolve_threads(None),
        "extras": list(filter(has_extra, EXTRAS)),
    }
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        say_table(
            [name, ", ".join(value) or "none" if isinstance(value, list) else str(value)]
            for name, value in facts.items()
        )


def _map(path: Path, as_json: bool) -> None:
    qmap = pyqmap.load(path)
    model, ranges = qmap._model, qmap.ranges
    if as_json:
        facts = {
            "inputs": qmap.inputs,
            "controls": model.controls,
            "targets": list(map(asdict, qmap.targets)),
            "alphas": model.alphas,
            "ranges": ranges,
            "seed": model.seed,
            "inverted": model.inverted,
            "provenance": dict(model.provenance),
        }
        print(json.dumps(facts, indent=2))
        return
    direction = "data to simulation" if model.inverted else "simulation to data"
    levels = f"{len(model.alphas)} levels from {model.alphas[0]:g} to {model.alphas[-1]:g}"
    say(f"{path}: {direction}, {levels}, seed {model.seed}")
    say_targets(qmap)
    if model.controls:
        spans = {name: f"{low:g} to {high:g}" for name, (low, high) in (ranges or {}).items()}
        say()
        rows = [[name, spans.get(name, "unknown")] for name in model.controls]
        say_table([["control", "training range"], *rows])
