"""``pyqmap info``."""

import json
import platform
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyqmap
from pyqmap._cli.messages import say, say_table
from pyqmap._cli.summary import say_targets
from pyqmap._extras import EXTRAS, has_extra
from pyqmap._jobs.job_file import as_toml
from pyqmap._jobs.record import checked_record
from pyqmap._jobs.schema import SIDES
from pyqmap._model.members import direction
from pyqmap._notices import warn
from pyqmap._threads import resolve_threads

_MOST_LABELS = 20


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
    if not (job := checked_record(qmap)):
        raise ValueError(f"{path} records no job, since no job of this version made it")
    if qmap._model.inverted or {"replica", "variation"} & qmap._model.provenance.keys():
        warn(f"{path} is a replica, a variation or the inverse of the map that this job fits")
    try:
        sys.stdout.buffer.write(as_toml({"output": path.name} | job).encode())
    except UnicodeEncodeError:
        raise ValueError(
            f"the job of {path} has a name that is not UTF-8, which TOML cannot hold; use --json"
        ) from None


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
        say_table([name, _in_words(value)] for name, value in facts.items())


def _in_words(fact: object) -> str:
    if isinstance(fact, list):
        return ", ".join(map(str, fact)) or "none"
    return str(fact)


def _map(path: Path, as_json: bool) -> None:
    qmap = pyqmap.load(path)
    model, ranges = qmap._model, qmap.ranges
    if as_json:
        print(json.dumps(qmap.info, indent=2))
        return
    levels = f"{len(model.alphas)} levels from {model.alphas[0]:g} to {model.alphas[-1]:g}"
    say(f"{path}: {direction(model)}, {levels}, seed {model.seed}")
    say(f"Checksum: {qmap._checksum}")
    say(f"Replicas: {len(qmap._members.replicas) or 'none'}")
    say(f"Variations: {_in_words(list(qmap._members.variations))}")
    if note := model.provenance.get("note"):
        say(f"Note: {note}")
    say_targets(qmap)
    if model.control_names:
        spans = {name: f"{low:g} to {high:g}" for name, (low, high) in (ranges or {}).items()}
        spans |= {own.name: _labels(own.labels) for own in model.controls if own.labels}
        say()
        rows = [[name, spans.get(name, "unknown")] for name in model.control_names]
        say_table([["control", "training range"], *rows])
    if job := checked_record(qmap):
        _say_files(model.provenance.get("files"))
        say()
        say_table([["the job's key", "value"], *_job_rows(job)])


def _labels(labels: Sequence[str]) -> str:
    shown = ", ".join(f"{label!r:.60}" for label in labels[:_MOST_LABELS])
    if len(labels) > _MOST_LABELS:
        return f"{shown}, ... (--json lists all {len(labels):,})"
    return shown


def _job_rows(table: Mapping[str, Any], prefix: str = "") -> Iterator[list[str]]:
    """A row for each key, and for each entry of a table or a sample.

    The job's own files have another table, and those of its variations are listed here.
    """
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _job_rows(value, f"{prefix}{name} ")
        elif isinstance(value, list) and all(isinstance(sample, dict) for sample in value):
            for number, sample in enumerate(value, start=1):
                keys = {key: own for key, own in sample.items() if prefix or key != "files"}
                yield from _job_rows(keys, f"{prefix}{name} {number} ")
        else:
            yield [f"{prefix}{name}", _in_words(value)]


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
