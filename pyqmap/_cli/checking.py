"""The closure report of a job, for ``closure`` and for the rows that ``fit`` holds out."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import pyqmap
from pyqmap._atomic import atomic_path
from pyqmap._cli import job_file
from pyqmap._cli.blocks import Functions
from pyqmap._cli.job import Job
from pyqmap._cli.samples import Side
from pyqmap._validation.report import Report

_FILES_SHOWN = 12
_TITLES = {"sim": "Simulation", "data": "Data"}


def functions_of(job: Job, targets: Sequence[str], remembered: Mapping[str, str]) -> Functions:
    texts = {(f, name): text for f in ("cut", "derived") for name, text in getattr(job, f).items()}
    definitions = [remembered | job.columns(sample) for sample in job.all_samples]  # type: ignore[operator]
    aliases = {own[target]: target for own in definitions for target in targets if target in own}
    return Functions(texts, targets, aliases)


def check(
    path: Path,
    qmap: pyqmap.QuantileMap,
    replicas: Sequence[pyqmap.QuantileMap],
    job: Job,
    functions: Functions,
    sides: Sequence[Side],
) -> Report:
    def of_flag(flag: str) -> dict[str, Callable[[Any], Any]]:
        return {
            name: _function(qmap, functions, flag, name)
            for own, name in functions.texts
            if own == flag
        }

    (sim, data), shares = zip(*(side.to_check() for side in sides), strict=True)
    report = pyqmap.closure(
        qmap,
        sim.columns,
        data.columns,
        sim_weight=sim.weights,
        data_weight=data.weights,
        key=sim.keys or (np.arange(len(sim.is_held)) if job.hold_out else None),
        cuts=of_flag("cut"),
        derived=of_flag("derived"),
        replicas=replicas or None,
    )
    checked = dict(zip(_TITLES, shares, strict=True))
    counted = "held_events" if job.hold_out else "events"
    events = {side.name: round(side.total(counted) * checked[side.name]) for side in sides}
    is_jagged = any(facts.depth for side in sides for facts in side.facts)
    report._describe(_about(path, qmap, job, sides), events, checked, is_jagged)
    return report


def _function(
    qmap: pyqmap.QuantileMap, functions: Functions, flag: str, title: str
) -> Callable[[Any], Any]:
    expression = functions.expressions[flag, title]
    columns = {n: n if n in qmap.inputs else functions.aliases.get(n, n) for n in expression.names}

    def function(table: Any) -> Any:
        result = expression({name: table[column] for name, column in columns.items()})
        return np.broadcast_to(result, len(table[qmap.inputs[0]]))

    return function


def _about(path: Path, qmap: pyqmap.QuantileMap, job: Job, sides: Sequence[Side]) -> dict[str, str]:
    """What only the command line knows."""
    about = {"Map": str(path)}
    if (fitted_on := job_file.of_map(qmap).get("select")) != job.select:
        about["Map's selection"] = fitted_on or "none"
    about["Selection"] = job.select or "none"
    for side in sides:
        title, weights = _TITLES[side.name], []
        for number, (sample, locations) in enumerate(side.samples, start=1):
            names = list(map(str, locations[:_FILES_SHOWN]))
            names += [f"and {len(locations) - len(names):,} more"] * (len(locations) > len(names))
            words = [", ".join(names), *(f"{n} = {text}" for n, text in sample.column.items())]
            words += [f"selection {sample.select}"] * bool(sample.select)
            about[f"{title} {number}" if len(side.samples) > 1 else title] = "; ".join(words)
            weights.append(sample.weight or "none")
        about[f"{title}'s weights"] = "; ".join(weights if len(set(weights)) > 1 else weights[:1])
    if job.hold_out:
        about["Events"] = f"the {job.hold_out:.0%} that were held out of the fit"
    for title, texts in ("Input", job.column), ("Cut", job.cut), ("Derived", job.derived):
        about |= {f"{title} {name}": text for name, text in texts.items()}
    return about


def save(report: Report, path: Path, force: bool) -> None:
    page = report._page()
    with atomic_path(path, replace=force) as partial:
        partial.write_text(page, encoding="utf-8")
