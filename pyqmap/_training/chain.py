"""From the tables of simulation and data to whole models."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pyqmap._model import Control, Intervals, Model, Side, Stage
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
from pyqmap._training.running.jobs import JobRunner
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
    replicas: int


class _Found(NamedTuple):
    """What the job of one target returns."""

    stage: Stage
    warnings: list[str]
    replicas: list[Stage]  # none if its fit has no posterior to draw them from


def fit_models(
    request: Request, threads: int, executor: Executor | None, bar: Bar, stacklevel: int
) -> tuple[Model, list[Model]]:
    """The map's model, and those of its replicas."""
    tables, controls, targets = request.tables, request.controls, range(len(request.chain))
    names = [control.name for control in controls]
    ranges = tuple(
        common_ranges(tables, [own.name])[0] if own.labels is None else (0.0, len(own.labels) - 1.0)
        for own in controls
    )
    continuous = has_continuous_control(tables, names)
    provenance = _provenance(request)
    request = replace(request, tables=_without_twins(placed_among_data(tables, controls)))
    # Where samples are read in passes, the threads or the cluster work on those.
    in_passes = any(table.survey.rows > constants.MEMORY_ROWS for table in tables)
    runner = JobRunner(request, threads, None if in_passes else executor)
    at_once = _targets_at_once(request, threads) if in_passes else threads

    # Until the stages are fitted, it is not known which of them need a fit for each replica.
    share = 0.5 if request.replicas else 1.0
    # Later targets have more inputs and mostly take longer, so they begin first.
    fits = [partial(_fit_and_draw, k) for k in reversed(targets)]
    found = runner.run(fits, lambda done: bar.show(share * done), at_once)[::-1]
    for message in dict.fromkeys(text for own in found for text in own.warnings):
        warnings.warn(message, stacklevel=stacklevel + 1)
    model = Model(
        controls,
        request.alphas,
        tuple(own.stage for own in found),
        ranges,
        request.seed,
        has_continuous_control=continuous,
        coverage=request.coverage,
        provenance=provenance,
    )
    pilots = [table.source.pilot for table in request.tables]
    model = with_borders(model, pilots, [own.source.size for own in tables])

    numbers = range(request.replicas)
    stages = {(r, k): own for k in targets for r, own in enumerate(found[k].replicas)}
    if lacking := [job for job in product(numbers, targets) if job not in stages]:
        turns = None
        if in_passes and request.learner._streams:  # several replicas share each pass
            at_once = min(request.replicas, constants.SHARED_READING)
            turns = Turns(len(lacking), at_once)
        calls = [partial(_fit_anew, *job, turns=turns) for job in lacking]
        refitted = runner.run(
            calls, lambda done: bar.show(share + (1 - share) * done), at_once, turns
        )
        stages |= dict(zip(lacking, refitted, strict=True))
    return model, [_replica(model, r, [stages[r, k] for k in targets]) for r in numbers]


def _targets_at_once(request: Request, threads: int) -> int:
    """How many targets of large samples to fit at a time. Each takes memory of its own."""
    shards = [table.source.shards for table in request.tables]
    if not request.learner._streams or any(own and own.client for own in shards):
        return 1
    return min(threads, constants.LARGE_TARGETS)


def _provenance(request: Request) -> dict[str, Any]:
    tables, names = request.tables, [control.name for control in request.controls]
    provenance: dict[str, Any] = {
        "pyqmap": __version__,
        "numpy": np.__version__,
        "learner": request.learner._provenance(),
        "seed": request.seed,
        "rows": {table.name: table.survey.rows for table in tables},
        "fingerprints": {table.name: table.survey.fingerprint.as_json() for table in tables},
    }
    if constant := constant_in_sim(tables, names):
        provenance["constant_in_sim"] = constant
    return provenance


def _replica(model: Model, number: int, stages: Sequence[Stage]) -> Model:
    """A model of these stages, which keep the map's limits and what it does beyond the rows."""

    def with_ends(side: Side, own: Side) -> Side:
        return replace(
            side, limits=own.limits, scales_from=own.scales_from, far_factor=own.far_factor
        )

    stages = [
        replace(
            new,
            sim=with_ends(new.sim, own.sim),
            data=with_ends(new.data, own.data),
            frame=own.frame,
        )
        for new, own in zip(stages, model.stages, strict=True)
    ]
    return replace(model, stages=tuple(stages), provenance={**model.provenance, "replica": number})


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


def _fit_and_draw(target: int, request: Request, report: Report) -> _Found:
    run = Run(_seed(request, 0, target), report)
    fitted, replicas = _fit_target(target, request, run), []
    if fitted.draw:
        for replica in range(request.replicas):
            run.report()
            replicas.append(fitted.draw(np.random.default_rng(_seed(request, replica + 1, target))))
    return _Found(fitted.stage, fitted.warnings, replicas)


def _fit_anew(
    replica: int, target: int, request: Request, report: Report, turns: Turns | None
) -> Stage:
    """One target of a bootstrap replica. All of its targets see the same weights."""
    seeds = np.random.SeedSequence(request.seed, spawn_key=(replica + 1,)).generate_state(2)
    run = Run(_seed(request, replica + 1, target), report, turns)
    return _fit_target(target, request, run, seeds.tolist()).stage


def _seed(request: Request, stream: int, target: int) -> int:
    [seed] = np.random.SeedSequence(request.seed, spawn_key=(stream, target)).generate_state(1)
    return int(seed >> 1)


def _fit_target(
    target: int, request: Request, run: Run, bootstrap: Sequence[int] = ()
) -> FittedStage:
    chain, alphas = request.chain[: target + 1], np.array(request.alphas)
    controls, (*earlier, own) = request.controls, chain
    tables = informative(request.tables)
    if not (own.frame and own.in_frame):
        return fit_stage(tables, controls, chain, request.learner, alphas, run, bootstrap)
    names = [control.name for control in controls] + [r.target.name for r in chain]
    framed = informative(
        tables_in_frame(tables, own.frame, names, 0 in own.in_frame.atoms, run.seed)
    )
    fitted = fit_stage(
        framed, controls, [*earlier, own.in_frame], request.learner, alphas, run, bootstrap
    )
    fitted = fitted._replace(stage=replace(fitted.stage, frame=own.frame))
    if own.frame.transforms and not bootstrap:
        fitted = with_limits_of_column(fitted, tables, controls, chain, alphas, run)
    return fitted
