"""Fit maps to tables."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pyqmap._floats import with_default_floats
from pyqmap._map import QuantileMap
from pyqmap._model import ALPHAS, Control, Model, Target, checked_alphas
from pyqmap._model.limits import MAX_INPUTS, MAX_REPLICAS
from pyqmap._tables import column_names, shards_of
from pyqmap._tables.labelling import with_categories
from pyqmap._threads import resolve_threads
from pyqmap._training.learner import Learner
from pyqmap._training.trees import Trees
from pyqmap._waiting import making_room

if TYPE_CHECKING:
    from concurrent.futures import Executor

_TREES = Trees()


def fit(
    sim: Any,
    data: Any,
    *,
    x: str | Control | Sequence[str | Control] = (),
    y: str | Target | Sequence[str | Target],
    learner: Learner = _TREES,
    alphas: ArrayLike = ALPHAS,
    sim_weight: str | ArrayLike | None = None,
    data_weight: str | ArrayLike | None = None,
    seed: int = 0,
    replicas: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> QuantileMap:
    """Learn the map that moves each simulated event to the same quantile of the data.

    Parameters
    ----------
    sim, data
        Tables: anything that gives a column for ``table[name]``. Rows with a non-finite value are
        dropped, with a warning. Samples of over a million rows are read in passes, and Dask's
        partitions stay on their workers.
    x
        The controls, on which the quantiles depend, as names or `Control` objects. A column of
        text is a category.
    y
        The targets, as names or `Target` objects. Each is also conditioned on those before it.
    learner
        What fits the quantiles: `Trees()`, which is the default, or `SQR()`.
    alphas
        The levels of the quantiles, increasing and between 0 and 1.
    sim_weight, data_weight
        A column name or an array. Negative weights count with their sign.
    seed
        The same seed fits the same map, whatever `threads` or `executor`.
    replicas
        How many maps to add as `QuantileMap.replicas`, whose spread is the statistical uncertainty.
    threads
        How many cores to use; by default all that this process may. With an `executor` it counts
        for each task, and the default is 1.
    executor
        A `concurrent.futures.Executor` that gets one task for each target. It is not used for
        samples that are read in passes.
    progress
        Whether to show a bar; by default only on a terminal or in a notebook.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> pt = rng.uniform(20, 80, 20_000)
    >>> sim = {"pt": pt, "energy": rng.normal(pt, 5)}
    >>> data = {"pt": pt, "energy": rng.normal(1.1 * pt, 5)}
    >>> qmap = fit(sim, data, x="pt", y="energy")
    >>> qmap.map_events({"pt": [50.0], "energy": [50.0]})["energy"].round()
    array([55.])
    """
    options = learner, alphas, sim_weight, data_weight, seed, threads, executor, progress
    if not _is_integer(replicas) or not 0 <= replicas <= MAX_REPLICAS:
        raise ValueError(f"replicas is {replicas!r}; use a whole number from 0 to {MAX_REPLICAS}")
    return QuantileMap(*_fit_models(replicas, sim, data, x, y, *options))


def bootstrap(
    sim: Any,
    data: Any,
    *,
    replicas: int,
    x: str | Control | Sequence[str | Control] = (),
    y: str | Target | Sequence[str | Target],
    learner: Learner = _TREES,
    alphas: ArrayLike = ALPHAS,
    sim_weight: str | ArrayLike | None = None,
    data_weight: str | ArrayLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> list[QuantileMap]:
    """The replicas alone, as a list: those of ``fit(..., replicas=replicas)``."""
    if not _is_integer(replicas) or replicas < 1:
        raise ValueError(f"replicas is {replicas!r}; use a whole number of at least 1")
    options = learner, alphas, sim_weight, data_weight, seed, threads, executor, progress
    _, models, _ = _fit_models(replicas, sim, data, x, y, *options)
    return list(map(QuantileMap, models))


@with_default_floats
def _fit_models(
    replicas: int,
    sim: Any,
    data: Any,
    x: str | Control | Sequence[str | Control],
    y: str | Target | Sequence[str | Target],
    learner: Learner,
    alphas: ArrayLike,
    sim_weight: str | ArrayLike | None,
    data_weight: str | ArrayLike | None,
    seed: int,
    threads: int | None,
    executor: Executor | None,
    progress: bool | None,
) -> tuple[Model, list[Model], dict[str, Model]]:
    """The models of the map, of its replicas and of its variations."""
    from pyqmap._training.beyond.variation import extrapolation
    from pyqmap._training.chain import Request, fit_models
    from pyqmap._training.frames.targets import resolve_targets
    from pyqmap._training.ranges.controls import resolve_controls
    from pyqmap._training.ranges.covered import find_coverage, warn_of_little_overlap
    from pyqmap._training.rows.tables import training_tables
    from pyqmap._training.running.progress import Bar
    from pyqmap._training.running.run import Run
    from pyqmap._training.running.team import using_threads

    controls, targets, levels = _controls(x), _targets(y), checked_alphas(alphas)
    names = _inputs(controls, targets)
    _check_options(learner, seed, executor)
    threads = 1 if executor is not None and threads is None else resolve_threads(threads)
    given = {"sim": (sim, sim_weight), "data": (data, data_weight)}
    conditions = names[: len(controls)]
    shards = {
        side: shards_of(
            table, names, weight, table_name=side, weight_name=f"{side}_weight", controls=conditions
        )
        for side, (table, weight) in given.items()
    }
    clients = [own.client for own in shards.values()]
    _let_allocator_reuse_memory()
    with Bar(progress) as bar, making_room(clients), using_threads(threads):
        run = Run(0, bar.show)
        controls, shards = with_categories(controls, shards)
        tables = training_tables(shards, conditions, learner._streams, run, stacklevel=4)
        controls, tables = resolve_controls(controls, tables)
        chain, tables = resolve_targets(targets, controls, tables, run)
        coverage = find_coverage(tables, controls, chain)
        request = Request(
            tables, controls, chain, learner, levels, int(seed), coverage, int(replicas)
        )
        model, of_replicas = fit_models(request, threads, executor, bar, stacklevel=4)
        warn_of_little_overlap(tables, controls, coverage, run)
    return model, of_replicas, {"extrapolation": extrapolation(model, tables)}


def _let_allocator_reuse_memory() -> None:
    """Take and free a large block, which halves the page faults of a fit under glibc.

    glibc returns freed memory to the system, but keeps about twice the largest block that it has
    seen freed, for blocks of up to 32 MB. The arrays of one chunk then serve the next.
    """
    np.empty(30 << 20, np.uint8)


def _controls(x: Any) -> tuple[Control, ...]:
    if isinstance(x, Control):
        return (x,)
    if isinstance(x, list | tuple) and any(isinstance(item, Control) for item in x):
        return tuple(item if isinstance(item, Control) else Control(item) for item in x)
    return tuple(map(Control, column_names(x, "x")))


def _targets(y: Any) -> list[Target]:
    items = [y] if isinstance(y, str | Target) or not hasattr(y, "__iter__") else list(y)
    if isinstance(y, set | frozenset) or not all(isinstance(i, str | Target) for i in items):
        raise TypeError(f"y is {y!r}; use a column name, a Target, or a list of them in order")
    if not items:
        raise ValueError("y is empty; name at least one column to correct")
    return [Target(str(item)) if isinstance(item, str) else item for item in items]


def _inputs(controls: Sequence[Control], targets: Sequence[Target]) -> tuple[str, ...]:
    names = tuple(own.name for own in controls) + tuple(own.name for own in targets)
    if len(names) > MAX_INPUTS:
        raise ValueError(f"x and y name {len(names)} columns; the limit is {MAX_INPUTS}")
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"x and y name {name!r} more than once; use each column once")
    return names


def _check_options(learner: object, seed: int, executor: object) -> None:
    from concurrent.futures import Executor

    if not isinstance(learner, Learner):
        raise TypeError(f"learner is {learner!r}; use a learner such as pyqmap.Trees()")
    if not _is_integer(seed):
        raise TypeError(f"seed is {seed!r}; use a whole number")
    if not 0 <= seed < 2**63:
        raise ValueError(f"seed is {seed}; use a whole number from 0 to 2**63 - 1")
    if not isinstance(executor, Executor | None):
        raise TypeError(
            f"executor is {executor!r}; use a concurrent.futures.Executor, "
            "such as a Dask client's get_executor()"
        )


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
