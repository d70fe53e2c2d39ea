"""``pyqmap fit``."""

from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyqmap
from pyqmap import _storage
from pyqmap._atomic import atomic_path
from pyqmap._cli import checking, cluster, messages, paths, replicas
from pyqmap._cli.blocks import BlockReader
from pyqmap._cli.inputs import Definitions
from pyqmap._cli.job import SIDES, TARGET_SETTINGS, Job, job_of, recorded
from pyqmap._cli.samples import Side
from pyqmap._cli.summary import say_closure, say_targets
from pyqmap._extras import require_extra
from pyqmap._model import checked_alphas
from pyqmap._usable import MIN_ROWS

_DEFAULT_SHARE = 0.2
_WORDS = {"auto": "auto", "none": None}


def run(options: Namespace) -> int:
    job = _checked(job_of(options))
    assert job.output is not None
    arguments = _arguments(job)
    functions = checking.functions_of(
        job if job.report else replace(job, cut={}, derived={}), job.y, {}
    )
    sides = [
        Side(BlockReader(job, name, Definitions([*job.x, *job.y], {}), functions)) for name in SIDES
    ]
    files = paths.local(location for side in sides for location in side.locations)
    map_paths = [job.output, *(replicas.path_of(job.output, n) for n in range(job.replicas or 0))]
    _check_outputs(job, map_paths, [*files, *filter(None, [options.job])])

    with cluster.connected(job.scheduler) if job.scheduler else nullcontext() as client:
        for side in sides:
            side.scan(client)
            _check_hold_out(side, job.hold_out)
        arguments |= {side.name: side.to_fit() for side in sides}
        made = _making(job, sides)
        qmap = _with(pyqmap.fit(**arguments), made)
        made |= {"replica_of": _storage.checksum(qmap._model)}
        varied = pyqmap.bootstrap(replicas=job.replicas, **arguments) if job.replicas else []
        varied = [_with(replica, made) for replica in varied]
        for path, own in reversed(list(zip(map_paths, [qmap, *varied], strict=True))):
            with atomic_path(path, replace=job.force) as partial:
                partial.write_bytes(_storage.to_bytes(own._model))
        n_sim, n_data = (side.total("objects") - side.total("held_objects") for side in sides)
        messages.say(
            f"{job.output}: fitted to {n_sim:,} simulated and {n_data:,} data rows"
            + f", with {len(varied)} replicas" * bool(varied)
        )
        say_targets(qmap)

        if job.report:
            report = checking.check(job.output, qmap, varied, job, functions, sides)
            checking.save(report, job.report, job.force)
            messages.say()
            say_closure(report, job.report)
    return 0


def _checked(job: Job) -> Job:
    """With both `hold_out` and `report`, or neither."""
    assert job.output is not None
    if job.learner == "sqr":
        require_extra("torch", "--learner sqr")
    if not 0 <= job.seed < 2**63:
        raise ValueError(f"--seed is {job.seed}; use a whole number from 0 to 2**63 - 1")
    if job.replicas is not None and not (job.replicas == 0 or 2 <= job.replicas <= 1000):
        raise ValueError(f"--replicas is {job.replicas}; use 2 to 1,000, such as 20, or 0 for none")
    for name in (name for name, count in Counter([*job.x, *job.y]).items() if count > 1):
        raise ValueError(f"-x and -y name {name!r} more than once; use each column once")
    for name in job.derived.keys() & {*job.x, *job.y}:
        raise ValueError(f"--derived names {name!r}, an input of the map; use another name")
    if job.hold_out is None and job.report is None:
        if job.cut or job.derived:
            messages.warn("cuts and derived quantities are checked only with --hold-out")
        return job
    share = _DEFAULT_SHARE if job.hold_out is None else job.hold_out
    if not 0 < share < 1:
        raise ValueError(f"--hold-out is {share:g}; use a share between 0 and 1, such as 0.2")
    require_extra("plot", "the report")
    return replace(job, hold_out=share, report=job.report or job.output.with_suffix(".html"))


def _check_outputs(job: Job, map_paths: Sequence[Path], inputs: Sequence[Path]) -> None:
    if paths.is_table(map_paths[0]):
        paths.protect_inputs(map_paths, inputs)
        raise ValueError(f"{job.output} is named like a table; end a map's name in .qmap")
    if job.report and job.report.resolve() in (path.resolve() for path in map_paths):
        raise ValueError(
            f"the map and the report would both be {job.report}; give another --report"
        )
    for path in *map_paths, *filter(None, [job.report]):
        paths.check_output(path, inputs, job.force)


def _arguments(job: Job) -> dict[str, Any]:
    settings: dict[str, dict[str, Any]] = {name: {} for name in job.y}
    for key, argument in zip(TARGET_SETTINGS, ("bounds", "atoms", "step"), strict=True):
        for name, text in getattr(job, key).items():
            settings[name][argument] = _setting(key, name, text)
    return {
        "x": job.x,
        "y": [pyqmap.Target(name, **settings[name]) for name in job.y],
        "learner": pyqmap.SQR() if job.learner == "sqr" else pyqmap.Trees(),
        "alphas": checked_alphas(pyqmap.ALPHAS if job.alphas is None else job.alphas),
        "seed": job.seed,
    }


def _setting(setting: str, name: str, text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        if setting != "bounds":
            return float(text) if setting == "step" else list(map(float, text.split(",")))
        low, high = (None if end.lower() in ("", "none") else float(end) for end in text.split(":"))
    except ValueError:
        form = "LOW:HIGH, such as 0:1 or 0:" if setting == "bounds" else "a number"
        raise ValueError(f"--{setting} gives {name!r} {text!r}; use {form}, or none") from None
    return low, high


def _check_hold_out(side: Side, share: float | None) -> None:
    held, total = side.total("held_objects"), side.total("objects")
    if share and min(held, total - held) < MIN_ROWS:
        raise ValueError(
            f"a share of {share:g} holds out {held:,} of the {total:,} rows of "
            f"{side.locations[0]}; a report and a fit each need at least {MIN_ROWS}"
        )


def _making(job: Job, sides: Sequence[Side]) -> dict[str, Any]:
    names = {s.name: [[str(f.absolute()) for f in files] for _, files in s.samples] for s in sides}
    files = {
        side.name: [
            {
                "name": str(location.absolute()),
                "size": f.size,
                "events": f.events,
                "objects": f.objects,
            }
            for location, f in zip(side.locations, side.facts, strict=True)
        ]
        for side in sides
    }
    return {"job": recorded(job, names), "files": files} | ({"note": job.note} if job.note else {})


def _with(qmap: pyqmap.QuantileMap, made: dict[str, Any]) -> pyqmap.QuantileMap:
    return pyqmap.QuantileMap(replace(qmap._model, provenance={**qmap._model.provenance, **made}))
