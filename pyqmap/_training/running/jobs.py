"""Run independent jobs on threads or on the user's executor, and show their progress."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any, TypeVar

from pyqmap._floats import default_floats
from pyqmap._shards import Report
from pyqmap._training.running.blas import limit_this_thread, one_blas_thread
from pyqmap._training.running.turns import Turns
from pyqmap._waiting import as_client, watching

Item = TypeVar("Item")
Result = TypeVar("Result")
Job = Callable[[Any, int, Report], Result]  # takes what all share, its threads, and where to report


def run_jobs(
    jobs: Sequence[Job[Result]],
    shared: object,
    threads: int,
    executor: Executor | None,
    show: Report,
    turns: Turns | None,
) -> list[Result]:
    """Each job's result. `threads` is for each job on an executor, and for all of them without.

    Jobs that take `turns` need no executor, and each gets all of the threads while it works.
    """
    done = [0.0] * len(jobs)

    def report(job: int, fraction: float) -> None:
        done[job] = fraction
        show(sum(done) / len(jobs))

    with one_blas_thread():
        if executor is not None:
            return _on_executor(jobs, shared, threads, executor, report)
        workers = turns.at_once if turns else min(threads, len(jobs))
        share = threads if turns else threads // workers
        calls = [partial(job, shared, share, partial(report, i)) for i, job in enumerate(jobs)]
        if turns:
            calls = [partial(turns.take_part, call) for call in calls]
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


def _on_executor(
    jobs: Sequence[Job[Result]],
    shared: object,
    threads: int,
    executor: Executor,
    report: Callable[[int, float], None],
) -> list[Result]:
    if (client := as_client(getattr(executor, "_client", None))) is None:
        return _gather([executor.submit(_afar, job, shared, threads) for job in jobs], report)
    with watching(client) as watch:
        # Dask's scheduler would keep a copy for each task, so what they share gets a task of its
        # own. Unlike scattered data, that task's result is made again if its worker dies.
        sent = client.submit(_itself, shared, pure=False)
        futures = [executor.submit(_afar, job, sent, threads) for job in jobs]
        try:
            return watch.result(partial(_gather, futures, report))
        finally:
            for future in futures:
                future.cancel()


def _itself(value: object) -> object:
    return value


def _afar(job: Job[Result], shared: object, threads: int) -> Result:
    """Run a job on an executor, which may be another process and hears no reports."""
    with default_floats(), one_blas_thread():
        return job(shared, threads, lambda fraction: None)
