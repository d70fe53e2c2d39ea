"""Run independent jobs on threads or on the user's executor, and show their progress."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from pyqmap._floats import default_floats
from pyqmap._shards import Report
from pyqmap._training.running.blas import limit_this_thread
from pyqmap._training.running.team import using_threads, waiting, working
from pyqmap._training.running.turns import Turns
from pyqmap._waiting import as_client, watching

Result = TypeVar("Result")
Job = Callable[[Any, Report], Result]  # takes what all share, and where to report
_JobReport = Callable[[int, float], None]  # takes a job's number, and the fraction that it has done


class JobRunner:
    """Runs sets of jobs that all take what is `shared`. That travels to a cluster only once.

    `threads` is for each job on an executor. Without one, the jobs share the threads of the fit.
    """

    def __init__(self, shared: object, threads: int, executor: Executor | None) -> None:
        self._shared, self._threads, self._executor = shared, threads, executor
        self._sent: object = None  # Dask's future for `shared`

    def run(
        self, jobs: Sequence[Job[Result]], show: Report, at_once: int, turns: Turns | None = None
    ) -> list[Result]:
        """Each job's result. They begin in order, and without an executor `at_once` at a time."""
        done = [0.0] * len(jobs)

        def report(job: int, fraction: float) -> None:
            done[job] = fraction
            show(sum(done) / len(jobs))

        if self._executor is None:
            return self._on_threads(jobs, report, at_once, turns)
        return self._on_executor(jobs, report, self._executor)

    def _on_threads(
        self, jobs: Sequence[Job[Result]], report: _JobReport, at_once: int, turns: Turns | None
    ) -> list[Result]:
        """This thread only waits, so that an error or Ctrl-C reaches it at once."""

        def work(number: int) -> Result:
            with working():
                return jobs[number](self._shared, partial(report, number))

        calls = [partial(work, number) for number in range(len(jobs))]
        if turns:
            calls = [partial(turns.take_part, call) for call in calls]
        pool = ThreadPoolExecutor(at_once, initializer=limit_this_thread)
        try:
            with waiting():
                results = _gather([pool.submit(copy_context().run, call) for call in calls], report)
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
    with default_floats(), using_threads(threads):
        return job(shared, lambda fraction: None)
