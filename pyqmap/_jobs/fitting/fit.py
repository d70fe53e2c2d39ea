"""Run a job: read its samples, fit its map with replicas and variations, and check it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyqmap
from pyqmap._extras import require_extra
from pyqmap._files.locations import local
from pyqmap._jobs import cluster
from pyqmap._jobs.fitting import checking, provenance, saving
from pyqmap._jobs.fitting.blocks import Purpose
from pyqmap._jobs.fitting.sides import JobSide, scan_together, sides_of
from pyqmap._jobs.fitting.variations import check_all, variations_of
from pyqmap._jobs.inputs import Definitions
from pyqmap._jobs.schema import KEYS, JobKeys
from pyqmap._map import QuantileMap
from pyqmap._model import checked_alphas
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
    return _JobRun(job).run(lambda *_: None)


def fit_to_files(
    job: JobKeys, further_inputs: Sequence[Path], on_saved: OnFitted
) -> tuple[Report, Path] | None:
    """Write the job's map, and then its report, which is returned with its path if there is one.

    The outputs are checked before any work. None may be one of `further_inputs`.
    """
    work, output = _JobRun(job), job.output
    assert output is not None
    report_path = None
    if work.job.hold_out:
        require_extra("plot", "the report")
        report_path = job.report or saving.report_beside(output)
    saving.check_outputs(output, report_path, [*further_inputs, *work.local_files], job.force)

    with ExitStack() as at_the_end:

        def save(qmap: QuantileMap, rows: Sequence[int]) -> None:
            qmap._write(output, job.force)
            at_the_end.callback(saving.warn_of_leftovers, qmap, output, report_path)
            on_saved(qmap, rows)

        _, report = work.run(save)
        if report is None or report_path is None:
            return None
        checking.save(report, report_path, job.force)
        return report, report_path


class _JobRun:
    """One run of a job. To make it lists the job's files, and opens none."""

    def __init__(self, job: JobKeys) -> None:
        self.job = _with_hold_out(job)
        self._arguments = _fit_arguments(job)
        self._sides = _sides(self.job)
        self._variations = variations_of(self.job, self._sides)

    @property
    def local_files(self) -> list[Path]:
        sides = [*self._sides, *(side for own in self._variations for side in own.sides)]
        return list(local(location for side in sides for location in side.locations))

    def run(self, on_fitted: OnFitted) -> tuple[QuantileMap, Report | None]:
        """`on_fitted` gets the map as soon as it is complete."""
        job, sides, report = self.job, self._sides, None
        with cluster.connected(job.scheduler) as client:
            scan_together(sides, client)
            for side in sides:
                _check_hold_out(side, job.hold_out)
            check_all(self._variations, job, sides, client)

            if job.hold_out and job.refit:
                report = checking.check(self._fitted(with_held=False), (), job.output, job, sides)
            qmap = self._with_variations(self._fitted(with_held=job.refit), client)
            on_fitted(qmap, [_rows_fitted(side, job.refit) for side in sides])
            if report is not None:
                checking.tell_of_refit(report, qmap)
            elif job.hold_out:
                report = checking.check(qmap, (), job.output, job, sides)
        return qmap, report

    def _fitted(self, with_held: bool) -> QuantileMap:
        samples: dict[str, Any] = {side.name: side.to_fit(with_held) for side in self._sides}
        qmap = pyqmap.fit(**samples, **self._arguments, replicas=self.job.replicas or 0)
        return provenance.added(qmap, self._provenance())

    def _with_variations(self, qmap: QuantileMap, client: Any) -> QuantileMap:
        """They stand in the job's order, and remember the map's definitions."""
        fitted = {}
        for own in self._variations:
            found = own.fit(qmap, self._arguments, client)
            made = {"variation": own.name, "files": provenance.of_files(own.sides)}
            fitted[own.name] = provenance.added(found, self._provenance() | made)
        return qmap.with_variations(
            {
                name: qmap.scaled(keys["strength"]) if "strength" in keys else fitted[name]
                for name, keys in self.job.variation.items()
            }
        )

    def _provenance(self) -> dict[str, Any]:
        varied_sides = {own.name: own.sides for own in self._variations}
        return provenance.of_job(self.job, self._sides, varied_sides)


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


def _rows_fitted(side: JobSide, with_held: bool) -> int:
    """A fit ignores the rows of weight zero."""
    held = 0 if with_held else side.total("held_weighted_objects")
    return side.total("weighted_objects") - held


def _check_hold_out(side: JobSide, share: float | None) -> None:
    held, total = side.total("held_objects"), side.total("objects")
    if share and min(held, total - held) < MIN_ROWS:
        raise ValueError(
            f"a share of {share:g} holds out {held:,} of the {total:,} rows of "
            f"{side.locations[0]}; a report and a fit each need at least {MIN_ROWS}"
        )
