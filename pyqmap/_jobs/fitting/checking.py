"""The closure report of a job: on the rows that a fit held out, or on files of their own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pyqmap._atomic import atomic_path
from pyqmap._expressions import truth
from pyqmap._extras import require_extra
from pyqmap._files.locations import Location, local
from pyqmap._files.outputs import check_output
from pyqmap._jobs.fitting.blocks import ReportExpressions, presence_key
from pyqmap._jobs.fitting.sides import JobSide, scan_together, sides_of
from pyqmap._jobs.inputs import Definitions
from pyqmap._jobs.record import recorded_keys
from pyqmap._jobs.schema import JobKeys, JobSample
from pyqmap._map import QuantileMap
from pyqmap._tables.definitions import InputColumns
from pyqmap._validation import Report
from pyqmap._validation.compare import compare
from pyqmap._validation.report.base import Presentation

_FILES_SHOWN = 12
_TITLES = {"sim": "Simulation", "data": "Data"}


def check_files(
    qmap: QuantileMap,
    map_path: Path,
    job: JobKeys,
    with_replicas: bool,
    output: Path | None,
    further_inputs: Sequence[Path],
) -> Report:
    """Check a saved map on all rows of a job's samples, and write the report if it has an `output`.

    That may be neither a file that is read, nor one of `further_inputs`.
    """
    replicas = qmap._find_replicas() if with_replicas else []
    job = replace(job, bounds=recorded_keys(qmap).get("bounds", {}))
    sides = sides_of(job, Definitions.of_map(qmap, {}), "report")
    if output:
        require_extra("plot", "the report")
        samples = local(location for side in sides for location in side.locations)
        maps = [own._path for own in (qmap, *replicas) if own._path]
        check_output(output, [*maps, *samples, *further_inputs], job.force)
    scan_together(sides)
    report = check(qmap, replicas, map_path, job, sides)
    if output:
        save(report, output, job.force)
    return report


def check(
    qmap: QuantileMap,
    replicas: Sequence[QuantileMap],
    map_path: Path | None,
    job: JobKeys,
    sides: Sequence[JobSide],
) -> Report:
    """`sides` have been scanned. With a hold-out, only its rows are checked.

    Without `replicas`, those that the map holds are used.
    """
    (sim, data), shares = zip(*(side.to_check() for side in sides), strict=True)
    expressions, key = sides[0].expressions, sim.keys or None
    if key is None and job.hold_out:
        key = np.arange(len(sim.is_held))
    selection = None
    if job.select_after is not None:
        selection = partial(_is_true, table_function(qmap, expressions, "select_after", ""))
    report = compare(
        qmap,
        InputColumns(sim.columns),
        InputColumns(data.columns),
        sim_weight=sim.weights,
        data_weight=data.weights,
        key=key,
        cuts={title: table_function(qmap, expressions, "cut", title) for title in job.cut},
        derived={
            title: table_function(qmap, expressions, "derived", title) for title in job.derived
        },
        replicas=replicas or None,
        selection=selection,
    )
    checked = dict(zip(_TITLES, shares, strict=True))
    counted = "held_events" if job.hold_out else "events"
    events = {side.name: round(side.total(counted) * checked[side.name]) for side in sides}
    is_jagged = any(facts.depth for side in sides for facts in side.facts)
    report._describe(_about(qmap, map_path, job, sides), events, checked, is_jagged)
    return report


def tell_of_refit(report: Report, refitted: QuantileMap) -> None:
    """Say that the map which the report checks was then replaced by one of all rows."""
    report._remark(
        "After this check, the map was fitted again to all rows, with those that were held out. "
        "The numbers here are those of the fit without them.",
        {"Refitted map's checksum": refitted._checksum},
    )


def save(report: Presentation, path: Path, force: bool) -> None:
    page = report._page()
    with atomic_path(path, replace=force) as partial:
        partial.write_text(page, encoding="utf-8")


def table_function(
    qmap: QuantileMap, expressions: ReportExpressions, key: str, title: str
) -> Callable[[Any], Any]:
    """A cut or a derived quantity, as a report takes it. It is NaN where a column is null."""
    expression = expressions.parsed[key, title]
    columns = {
        name: name if name in qmap.inputs else expressions.aliases.get(name, name)
        for name in expression.names
    }

    def function(table: Any) -> Any:
        values = {name: table[column] for name, column in columns.items()}
        present = np.ones(len(table[qmap.inputs[0]]), bool)
        for column in set(columns.values()).difference(qmap.inputs):
            present &= table[presence_key(column)] == 1
        if present.all():
            return np.broadcast_to(expression(values), len(present))
        result = np.full(len(present), np.nan)
        result[present] = expression({name: own[present] for name, own in values.items()})
        return result

    return function


def _is_true(function: Callable[[Any], Any], table: Any) -> Any:
    return truth(function(table))


def _about(
    qmap: QuantileMap, map_path: Path | None, job: JobKeys, sides: Sequence[JobSide]
) -> dict[str, str]:
    """The lines of the report's head that `closure` cannot know from flat tables."""
    about = {"Map": str(map_path)} if map_path else {}
    if (fitted_on := recorded_keys(qmap).get("select")) != job.select:
        about["Map's selection"] = fitted_on or "none"
    about["Selection"] = job.select or "none"
    if job.select_after is not None:
        about["Selection after the correction"] = job.select_after
    for side in sides:
        title, weights = _TITLES[side.name], []
        for number, (sample, locations) in enumerate(side.samples, start=1):
            heading = f"{title} {number}" if len(side.samples) > 1 else title
            about[heading] = described(sample, locations, job)
            weights.append(sample.weight or "none")
        about[f"{title}'s weights"] = "; ".join(weights) if len(set(weights)) > 1 else weights[0]
    if job.hold_out:
        about["Events"] = f"the {job.hold_out:.0%} that were held out of the fit"
    for title, texts in ("Input", job.column), ("Cut", job.cut), ("Derived", job.derived):
        about |= {f"{title} {name}": text for name, text in texts.items()}
    return about


def described(sample: JobSample, locations: Sequence[Location], job: JobKeys) -> str:
    """A sample's files, and what it has that the whole job has not."""
    names = list(map(str, locations[:_FILES_SHOWN]))
    if len(locations) > _FILES_SHOWN:
        names.append(f"and {len(locations) - _FILES_SHOWN:,} more")
    words = [", ".join(names)]
    words += [f"{n} = {text}" for n, text in sample.column.items() if text != job.column.get(n)]
    if sample.select:
        words.append(f"selection {sample.select}")
    return "; ".join(words)
