"""Run independent jobs on threads or on the user's executor, under one progress bar."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any, TypeVar

from pyqmap._training.running.blas import limit_this_thread, one_blas_thread
from pyqmap._training.running.progress import Bar

Item = TypeVar("Item")
Result = TypeVar("Result")
Report = Callable[[float], None]
Job = Callable[[Any, int, Report], Result]  # takes what all share, its threads, and where to report


def run_jobs(
    jobs: Sequence[Job[Result]],
    shared: object,
    threads: int,
    executor: Executor | None,
    bar: Bar,
    at_once: int,
) -> list[Result]:
    """Each job's result. `threads` is for each job on an executor, and for all of them without.

    Without an executor, at most `at_once` jobs run at the same time.
    """
    done = [0.0] * len(jobs)

    def report(job: int, fraction: float) -> None:
        done[job] = fraction
        bar.show(sum(done) / len(jobs))

    with one_blas_thread():
        if executor is not None:
            sent = _sent_once(shared, executor)
            return _gather([executor.submit(_afar, job, sent, threads) for job in jobs], report)
        workers = min(threads, len(jobs), at_once)
        share = threads // workers
        calls = [partial(job, shared, share, partial(report, i)) for i, job in enumerate(jobs)]
        pool = ThreadPoolExecutor(workers, initializer=limit_this_thread)
        try:
            results = _gather([pool.submit(call) for call in calls], report)
        except BaseException:  # the jobs stop at their next report, so Ctrl-C need not wait
            pool.shutdown(wait=False, cancel_futures=True)
            raise
        pool.shutdown()
        return results


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map`, on threads that end with it."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=limit_this_thread)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _gather(
    futures: Sequence[Future[Result]], report: Callable[[int, float], None]
) -> list[Result]:
    index = {future: job for job, future in enumerate(futures)}
    try:
        for future in as_completed(futures):
            future.result()
            report(index[future], 1.0)
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]


def _sent_once(shared: object, executor: Executor) -> object:
    """Dask's scheduler would keep a copy for each task, so there it gets a task of its own.

    Unlike scattered data, that task's result is made again if its worker dies.
    """
    client = getattr(executor, "_client", None)
    if not isinstance(client, getattr(sys.modules.get("distributed"), "Client", ())):
        return shared
    return client.submit(_itself, shared, pure=False)  # type: ignore[union-attr]


def _itself(value: object) -> object:
    return value


def _afar(job: Job[Result], shared: object, threads: int) -> Result:
    """Run a job on an executor, which may be another process and hears no reports."""
    with one_blas_thread():
        return job(shared, threads, lambda fraction: None)
