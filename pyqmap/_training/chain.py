"""From the tables of simulation and data to whole models."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyqmap._model import Control, Intervals, Model
from pyqmap._shards import Report
from pyqmap._training import constants
from pyqmap._training.beyond.borders import with_borders
from pyqmap._training.frames.rows import tables_in_frame
from pyqmap._training.learner import Learner
from pyqmap._training.ranges.constant import placed_among_data
from pyqmap._training.ranges.resolve import Resolved
from pyqmap._training.rows.bins import without_twins
from pyqmap._training.rows.tables import (
    TrainingTable,
    common_ranges,
    constant_in_sim,
    has_continuous_control,
    informative,
)
from pyqmap._training.running.jobs import run_jobs
from pyqmap._training.running.progress import Bar
from pyqmap._training.running.run import Run
from pyqmap._training.running.turns import Turns
from pyqmap._training.stage import FittedStage, fit_stage, with_limits_of_column
from pyqmap._version import __version__


@dataclass(frozen=True)
class Request:
    """Everything that decides what is fitted."""

    tables: Sequence[TrainingTable]
    controls: tuple[Control, ...]
    chain: Sequence[Resolved]
    learner: Learner
    alphas: tuple[float, ...]
    seed: int
    coverage: tuple[Intervals, ...]


def fit_models(
    request: Request,
    replicas: Sequence[int | None],
    threads: int,
    executor: Executor | None,
    bar: Bar,
    stacklevel: int,
) -> list[Model]:
    """A model for each bootstrap replica, where `None` stands for the samples as they are."""
    tables, controls, targets = request.tables, request.controls, range(len(request.chain))
    names = [control.name for control in controls]
    ranges = tuple(
        common_ranges(tables, [own.name])[0] if own.labels is None else (0.0, len(own.labels) - 1.0)
        for own in controls
    )
    continuous = has_continuous_control(tables, names)
    provenance = {
        "pyqmap": __version__,
        "numpy": np.__version__,
        "learner": request.learner._provenance(),
        "seed": request.seed,
        "rows": {table.name: table.survey.rows for table in tables},
        "fingerprints": {table.name: table.survey.fingerprint.as_json() for table in tables},
    }
    if constant := constant_in_sim(tables, names):
        provenance["constant_in_sim"] = constant
    jobs = [(replica, target) for replica in replicas for target in targets]
    turns = None
    if any(table.survey.rows > constants.MEMORY_ROWS for table in tables):
        # The threads or the cluster work on the passes, and a few replicas share each reading.
        at_once = min(len(replicas), constants.SHARED_READING) if request.learner._streams else 1
        executor, turns = None, Turns(len(jobs), at_once)
    request = replace(request, tables=_without_twins(placed_among_data(tables, controls)))
    calls = [partial(_job, replica, target, turns) for replica, target in jobs]
    found = run_jobs(calls, request, threads, executor, bar, turns)
    for message in dict.fromkeys(text for own in found for text in own.warnings):
        warnings.warn(message, stacklevel=stacklevel + 1)
    stages = {job: own.stage for job, own in zip(jobs, found, strict=True)}
    models = (
        Model(
            controls,
            request.alphas,
            tuple(stages[replica, target] for target in targets),
            ranges,
            request.seed,
            has_continuous_control=continuous,
            coverage=request.coverage,
            provenance=provenance if replica is None else provenance | {"replica": replica},
        )
        for replica in replicas
    )
    pilots = [table.source.pilot for table in request.tables]
    return [with_borders(model, pilots, [own.source.size for own in tables]) for model in models]


def _without_twins(tables: Sequence[TrainingTable]) -> list[TrainingTable]:
    """The tables with one value for the float32 and float64 forms of each input's grid points.

    Only the pilots are changed. Bins are cut on them, so no threshold then falls between twins,
    and the other rows land in the right bins as they are.
    """
    pilots = [table.source.pilot for table in tables]
    columns = [dict(pilot.columns) for pilot in pilots]
    for name in list(pilots[0].columns)[:-1]:  # the last target is no input
        both = np.concatenate([own[name] for own in columns], dtype=float)
        if (kept := without_twins(both)) is not both:
            for own, column in zip(columns, np.split(kept, [len(pilots[0])]), strict=True):
                own[name] = column
    return [
        replace(table, source=replace(table.source, pilot=replace(pilot, columns=own)))
        for table, pilot, own in zip(tables, pilots, columns, strict=True)
    ]


def _job(
    replica: int | None,
    target: int,
    turns: Turns | None,
    request: Request,
    threads: int,
    report: Report,
) -> FittedStage:
    """Fit one target of one replica."""
    tables = request.tables
    stream = 0 if replica is None else replica + 1
    if replica is not None:  # every target of a replica sees the same weights
        seeds = np.random.SeedSequence(request.seed, spawn_key=(stream,)).generate_state(2)
        tables = [table.resampled(int(seed)) for table, seed in zip(tables, seeds, strict=True)]
    [seed] = np.random.SeedSequence(request.seed, spawn_key=(stream, target)).generate_state(1)
    run = Run(int(seed >> 1), threads, report, turns)
    chain, alphas = request.chain[: target + 1], np.array(request.alphas)
    controls, (*earlier, own) = request.controls, chain
    tables = informative(tables)
    if not (own.frame and own.in_frame):
        return fit_stage(tables, controls, chain, request.learner, alphas, run)
    names = [control.name for control in controls] + [r.target.name for r in chain]
    framed = tables_in_frame(tables, own.frame, names, 0 in own.in_frame.atoms, run.seed)
    fitted = fit_stage(
        informative(framed), controls, [*earlier, own.in_frame], request.learner, alphas, run
    )
    fitted = fitted._replace(stage=replace(fitted.stage, frame=own.frame))
    if own.frame.transforms:
        fitted = with_limits_of_column(fitted, tables, controls, chain, alphas, run)
    return fitted
