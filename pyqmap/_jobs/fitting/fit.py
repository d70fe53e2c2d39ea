"""Run a job: read its samples, fit its map and replicas, and check them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyqmap
from pyqmap._extras import require_extra
from pyqmap._files import outputs
from pyqmap._files.formats import is_table
from pyqmap._files.locations import local
from pyqmap._jobs import cluster
from pyqmap._jobs.fitting import checking
from pyqmap._jobs.fitting.blocks import Purpose
from pyqmap._jobs.fitting.sides import JobSide, scan_together, sides_of
from pyqmap._jobs.inputs import Definitions
from pyqmap._jobs.record import record_of
from pyqmap._jobs.schema import KEYS, JobKeys
from pyqmap._map import QuantileMap
from pyqmap._model import Model, checked_alphas
from pyqmap._notices import warn
from pyqmap._usable import MIN_ROWS
from pyqmap._validation import Report

OnFitted = Callable[[QuantileMap, Sequence[int]], None]  # also takes the rows used of each side

_DEFAULT_HOLD_OUT = 0.2


def whole_tables(job: JobKeys) -> list[dict[str, Any]]:
    if "weight" in (*job.x, *job.y):
        raise ValueError(
            "an input is named 'weight', as the tables' weights are; give it another name, and "
            "define that in `column`"
        )
    sides = _sides(replace(job, cut={}, derived={}, select_after=None, key=()), "tables")
    with cluster.connected(job.scheduler) as client:
        scan_together(sides, client)
        return [side.whole() for side in sides]


def fit_and_check(job: JobKeys) -> tuple[QuantileMap, Report | None]:
    job = _with_hold_out(job)
    return _run(job, _sides(job), lambda *_: None)


def fit_to_files(
    job: JobKeys, further_inputs: Sequence[Path], on_saved: OnFitted
) -> tuple[Report, Path] | None:
    """Write the job's map, and then its report, which is returned with its path if there is one.

    The outputs are checked before any work. None may be one of `further_inputs`.
    """
    job = _with_hold_out(job)
    output, report_path = job.output, job.report
    assert output is not None
    if job.hold_out:
        require_extra("plot", "the report")
        report_path = report_path or output.with_suffix(".html")
    sides = _sides(job)
    inputs = [*further_inputs, *local(location for side in sides for location in side.locations)]
    _check_outputs(output, report_path, inputs, job.force)

    def save(qmap: QuantileMap, rows: Sequence[int]) -> None:
        qmap._write(output, job.force)
        on_saved(qmap, rows)

    _, report = _run(job, sides, save)
    if report is None or report_path is None:
        return None
    checking.save(report, report_path, job.force)
    return report, report_path


def _run(
    job: JobKeys, sides: Sequence[JobSide], on_fitted: OnFitted
) -> tuple[QuantileMap, Report | None]:
    arguments = _fit_arguments(job)
    with cluster.connected(job.scheduler) as client:
        scan_together(sides, client)
        for side in sides:
            _check_hold_out(side, job.hold_out)
        arguments |= {side.name: side.to_fit() for side in sides}
        made = _provenance(job, sides)
        model = _with_provenance(pyqmap.fit(**arguments), made)
        replicas = pyqmap.bootstrap(replicas=job.replicas, **arguments) if job.replicas else []
        qmap = QuantileMap(model, [_with_provenance(replica, made) for replica in replicas])
        on_fitted(qmap, [side.total("objects") - side.total("held_objects") for side in sides])
        if not job.hold_out:
            return qmap, None
        return qmap, checking.check(qmap, qmap.replicas, job.output, job, sides)


def _with_hold_out(job: JobKeys) -> JobKeys:
    if job.hold_out is None and job.report is not None:
        return replace(job, hold_out=_DEFAULT_HOLD_OUT)
    if job.hold_out is None and (job.cut or job.derived):
        warn("cuts and derived quantities are checked only with `hold_out`")
    return job


def _sides(job: JobKeys, purpose: Purpose = "fit") -> list[JobSide]:
    """Without a hold-out there is no report, and so the columns that only it needs are not read."""
    if not job.hold_out:
        job = replace(job, cut={}, derived={})
    return sides_of(job, Definitions([*job.x, *job.y], {}, undecided=job.x), purpose)


def _fit_arguments(job: JobKeys) -> dict[str, Any]:
    """Those of `pyqmap.fit`, but for the samples."""
    if job.learner == "sqr":
        require_extra("torch", "`learner='sqr'`")
    settings: dict[str, dict[str, Any]] = {name: {} for name in (*job.x, *job.y)}
    for name, key in KEYS.items():
        if key.setting is not None:
            for column, text in getattr(job, name).items():
                settings[column][key.setting.argument] = key.setting.value(text)
    return {
        "x": [pyqmap.Control(control, **settings[control]) for control in job.x],
        "y": [pyqmap.Target(target, **settings[target]) for target in job.y],
        "learner": pyqmap.SQR() if job.learner == "sqr" else pyqmap.Trees(),
        "alphas": checked_alphas(pyqmap.ALPHAS if job.alphas is None else job.alphas),
        "seed": job.seed,
    }


def _check_outputs(output: Path, report: Path | None, inputs: Sequence[Path], force: bool) -> None:
    if is_table(output):
        outputs.protect_inputs([output], inputs)
        raise ValueError(f"{output} is named like a table; end a map's name in .qmap")
    if report and report.resolve() == output.resolve():
        raise ValueError(f"the map and the report would both be {report}; give another `report`")
    outputs.check_output(output, inputs, force)
    if report:
        outputs.check_output(report, inputs, force)


def _check_hold_out(side: JobSide, share: float | None) -> None:
    held, total = side.total("held_objects"), side.total("objects")
    if share and min(held, total - held) < MIN_ROWS:
        raise ValueError(
            f"a share of {share:g} holds out {held:,} of the {total:,} rows of "
            f"{side.locations[0]}; a report and a fit each need at least {MIN_ROWS}"
        )


def _provenance(job: JobKeys, sides: Sequence[JobSide]) -> dict[str, Any]:
    """What a job adds to the provenance of its map: see docs/file-format.md."""
    names, files = {}, {}
    for side in sides:
        names[side.name] = [
            [str(location.absolute()) for location in locations] for _, locations in side.samples
        ]
        files[side.name] = [
            {
                "name": str(location.absolute()),
                "size": facts.version.size,
                "events": facts.events,
                "objects": facts.objects,
            }
            for location, facts in zip(side.locations, side.facts, strict=True)
        ]
    made = {"job": record_of(job, names), "files": files}
    return made | {"note": job.note} if job.note else made


def _with_provenance(qmap: QuantileMap, made: dict[str, Any]) -> Model:
    return replace(qmap._model, provenance={**qmap._model.provenance, **made})
