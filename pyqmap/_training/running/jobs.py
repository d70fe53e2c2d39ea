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
_JobReport = Callable[[int, float], None]  # takes a job's number, and the fraction that it has done


class JobRunner:
    """Runs sets of jobs that all take what is `shared`. That travels to a cluster only once.

    `threads` is for each job on an executor, and for all of them without.
    """

    def __init__(self, shared: object, threads: int, executor: Executor | None) -> None:
        self._shared, self._threads, self._executor = shared, threads, executor
        self._sent: object = None  # Dask's future for `shared`

    def run(self, jobs: Sequence[Job[Result]], show: Report, turns: Turns | None) -> list[Result]:
        """Each job's result. Jobs that take `turns` each get all of the threads while they work."""
        done = [0.0] * len(jobs)

        def report(job: int, fraction: float) -> None:
            done[job] = fraction
            show(sum(done) / len(jobs))

        with one_blas_thread():
            if self._executor is None:
                return self._on_threads(jobs, report, turns)
            return self._on_executor(jobs, report, self._executor)

    def _on_threads(
        self, jobs: Sequence[Job[Result]], report: _JobReport, turns: Turns | None
    ) -> list[Result]:
        workers = turns.at_once if turns else min(self._threads, len(jobs))
        share = self._threads if turns else self._threads // workers
        calls = [
            partial(job, self._shared, share, partial(report, i)) for i, job in enumerate(jobs)
        ]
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

    def _on_executor(
        self, jobs: Sequence[Job[Result]], report: _JobReport, executor: Executor
    ) -> list[Result]:
        def submitted(shared: object) -> list[Future[Result]]:
            return [executor.submit(_afar, job, shared, self._threads) for job in jobs]

        if (client := as_client(getattr(executor, "_client", None))) is None:
            return _gather(submitted(self._shared), report)
        with watching(client) as watch:
            # Dask's scheduler would keep a copy for each task, so what they share gets a task of
            # its own. Unlike scattered data, that task's result is made again if its worker dies.
            if self._sent is None:
                self._sent = client.submit(_itself, self._shared, pure=False)
            futures = submitted(self._sent)
            try:
                return watch.result(partial(_gather, futures, report))
            finally:
                for future in futures:
                    future.cancel()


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


def _gather(futures: Sequence[Future[Result]], report: _JobReport) -> list[Result]:
    index = {future: job for job, future in enumerate(futures)}
    try:
        for future in as_completed(futures):
            future.result()
            report(index[future], 1.0)
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]


def _itself(value: object) -> object:
    return value


def _afar(job: Job[Result], shared: object, threads: int) -> Result:
    """Run a job on an executor, which may be another process and hears no reports."""
    with default_floats(), one_blas_thread():
        return job(shared, threads, lambda fraction: None)
