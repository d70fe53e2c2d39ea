"""From the columns of simulation and data to whole models."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyqmap._model import Model, Stage
from pyqmap._training import constants
from pyqmap._training.fingerprint import fingerprint
from pyqmap._training.jobs import Report, run_jobs
from pyqmap._training.large import Samples, with_ask
from pyqmap._training.learner import Ask, Learner, Run
from pyqmap._training.progress import Bar
from pyqmap._training.resolve import Resolved
from pyqmap._training.rows import Rows, common_ranges, has_continuous_control, informative
from pyqmap._training.stage import fit_stage
from pyqmap._version import __version__


@dataclass(frozen=True)
class Request:
    """Everything that decides what is fitted."""

    tables: Sequence[Rows]
    controls: tuple[str, ...]
    chain: Sequence[Resolved]
    learner: Learner
    alphas: tuple[float, ...]
    seed: int


def fit_models(
    request: Request,
    samples: Samples,
    replicas: Sequence[int | None],
    threads: int,
    executor: Executor | None,
    bar: Bar,
) -> list[Model]:
    """A model for each bootstrap replica, where `None` stands for the samples as they are."""
    tables, controls, targets = request.tables, request.controls, range(len(request.chain))
    if samples.surveys:
        facts = [(own.extremes, own.rows, own.fingerprint) for own in samples.surveys]
    else:
        facts = [(t.columns, len(t.weights), fingerprint([*t.columns.values()])) for t in tables]
    names = [table.name for table in tables]
    extremes, rows, prints = (
        dict(zip(names, own, strict=True)) for own in zip(*facts, strict=True)
    )
    ranges = common_ranges(extremes, controls)
    continuous = has_continuous_control(tables, controls)
    provenance = {
        "pyqmap": __version__,
        "numpy": np.__version__,
        "learner": request.learner._provenance(),
        "seed": request.seed,
        "rows": rows,
        "fingerprints": prints,
    }
    if samples.surveys:
        size = constants.SHARED_READING
        batches = [replicas[start : start + size] for start in range(0, len(replicas), size)]
        groups = [[(r, target) for r in batch] for target in targets for batch in batches]
        large = partial(_large_job, request, threads, bar.check)
        found = samples.run([[partial(large, *job) for job in group] for group in groups])
        jobs = [job for group in groups for job in group]
    else:
        jobs = [(replica, target) for replica in replicas for target in targets]
        found = run_jobs([partial(_job, *job) for job in jobs], request, threads, executor, bar)
    stages = dict(zip(jobs, found, strict=True))
    return [
        Model(
            controls,
            request.alphas,
            tuple(stages[replica, target] for target in targets),
            ranges,
            request.seed,
            has_continuous_control=continuous,
            provenance=provenance if replica is None else provenance | {"replica": replica},
        )
        for replica in replicas
    ]


def _large_job(
    request: Request, threads: int, report: Report, replica: int | None, target: int, ask: Ask
) -> Stage:
    request = replace(request, tables=with_ask(request.tables, ask))
    return _job(replica, target, request, threads, report)


def _job(replica: int | None, target: int, request: Request, threads: int, report: Report) -> Stage:
    tables = request.tables
    stream = 0 if replica is None else replica + 1
    if replica is not None:  # every target of a replica sees the same weights
        rng = np.random.default_rng(np.random.SeedSequence(request.seed, spawn_key=(stream,)))
        tables = [table.resampled(rng) for table in tables]
    tables = informative(tables)
    seeds = np.random.SeedSequence(request.seed, spawn_key=(stream, target))
    run = Run(int(seeds.generate_state(1)[0] >> 1), threads, report)
    chain, alphas = request.chain[: target + 1], np.array(request.alphas)
    return fit_stage(tables, request.controls, chain, request.learner, alphas, run)
