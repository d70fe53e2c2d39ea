"""``pyqmap info``."""

import json
import platform
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyqmap
from pyqmap import _storage
from pyqmap._cli import job_file
from pyqmap._cli.job import SIDES
from pyqmap._cli.messages import say, say_table, warn
from pyqmap._cli.summary import say_targets
from pyqmap._extras import EXTRAS, has_extra
from pyqmap._threads import resolve_threads


def run(options: Namespace) -> int:
    if options.job:
        _job(options.map)
    elif options.map is None:
        _installation(options.json)
    else:
        _map(options.map, options.json)
    return 0


def _job(path: Path | None) -> None:
    if path is None:
        raise ValueError("--job needs a MAP; see pyqmap info --help")
    qmap = pyqmap.load(path)
    if not (job := job_file.of_map(qmap)):
        raise ValueError(f"{path} records no job, since pyqmap fit of this version did not make it")
    if qmap._model.inverted or "replica" in qmap._model.provenance:
        warn(f"{path} is a replica or the inverse of the map that this job fits")
    sys.stdout.buffer.write(job_file.as_toml({"output": path.name} | job).encode())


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
            "checksum": _storage.checksum(model),
            "note": model.provenance.get("note"),
            "job": job_file.of_map(qmap) or None,
            "provenance": dict(model.provenance),
        }
        print(json.dumps(facts, indent=2))
        return
    direction = "data to simulation" if model.inverted else "simulation to data"
    levels = f"{len(model.alphas)} levels from {model.alphas[0]:g} to {model.alphas[-1]:g}"
    say(f"{path}: {direction}, {levels}, seed {model.seed}")
    say(f"Checksum: {_storage.checksum(model)}")
    if note := model.provenance.get("note"):
        say(f"Note: {note}")
    say_targets(qmap)
    if model.controls:
        spans = {name: f"{low:g} to {high:g}" for name, (low, high) in (ranges or {}).items()}
        say()
        rows = [[name, spans.get(name, "unknown")] for name in model.controls]
        say_table([["control", "training range"], *rows])
    if job := job_file.of_map(qmap):
        _say_files(model.provenance.get("files"))
        say()
        sides = {
            s: [{k: v for k, v in own.items() if k != "files"} for own in job.get(s, [])]
            for s in SIDES
        }
        for line in job_file.as_toml(job | sides).splitlines():
            say(f"  {line}".rstrip())


def _say_files(files: Any) -> None:
    keys, rows = ("size", "events", "objects"), []
    for side in SIDES:
        try:
            rows += [[side, *(f"{f[key]:,}" for key in keys), str(f["name"])] for f in files[side]]
            rows.append(
                [side, *(f"{sum(f[key] for f in files[side]):,}" for key in keys), "in all"]
            )
        except (KeyError, TypeError, ValueError):
            raise ValueError("the map's record of its files is damaged") from None
    say()
    say_table([["sample", "bytes", "events", "selected objects", "file"], *rows])
