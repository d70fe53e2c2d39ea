"""From the columns of simulation and data to whole models."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from pyqmap._model import Model, Stage
from pyqmap._training.fingerprint import fingerprint
from pyqmap._training.jobs import Report, run_jobs
from pyqmap._training.learner import Learner, Run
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
    replicas: Sequence[int | None],
    threads: int,
    executor: Executor | None,
    progress: bool | None,
) -> list[Model]:
    """A model for each bootstrap replica, where `None` stands for the samples as they are."""
    tables, controls, targets = request.tables, request.controls, len(request.chain)
    ranges = common_ranges(tables, controls)
    continuous = has_continuous_control(tables, controls)
    provenance = {
        "pyqmap": __version__,
        "numpy": np.__version__,
        "learner": request.learner._provenance(),
        "seed": request.seed,
        "rows": {table.name: len(table.weights) for table in tables},
        "fingerprints": {t.name: fingerprint(list(t.columns.values())) for t in tables},
    }
    jobs = [partial(_job, r, target) for r in replicas for target in range(targets)]
    stages = iter(run_jobs(jobs, request, threads, executor, progress))
    return [
        Model(
            controls,
            request.alphas,
            tuple(next(stages) for _ in range(targets)),
            ranges,
            request.seed,
            has_continuous_control=continuous,
            provenance=provenance if replica is None else provenance | {"replica": replica},
        )
        for replica in replicas
    ]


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
