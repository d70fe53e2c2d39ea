"""Wait for a Dask cluster, but never for ever.

Dask's own calls wait as long as there is no worker, and a task that waits for other tasks keeps
the thread that they need. So a call that may block runs on a thread of its own here, while the
caller watches the cluster.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, TypeVar

Result = TypeVar("Result")

JOB_CLIENT = "pyqmap"  # the name of a client that lives for just one job

_TICK = 0.5  # seconds between two looks at the cluster

# How long each kind of trouble may last, unless Dask's configuration has `pyqmap.timeouts.KIND`.
_Trouble = Literal["lost-workers", "first-worker", "scheduler"]
_TIMEOUTS: dict[_Trouble, tuple[str, str]] = {
    "lost-workers": ("30s", "has lost all its workers, and got no new one"),
    "first-worker": ("1h", "got no worker"),
    "scheduler": ("120s", "gave no answer"),
}


class ClusterFailed(ConnectionError):
    """The cluster cannot do the work."""


class WorkersDied(ClusterFailed):
    """The cluster gave up one task, since each worker that took it died. Others may still end."""


class Watch:
    """Waits for the tasks of one piece of work. Get it from `watching`."""

    def __init__(self, client: Any) -> None:
        self._client, self._name = client, "the Dask cluster"
        if client.scheduler is not None:
            self._name += f" at {client.scheduler.address}"
        self._had_workers = False
        self._look = _on_a_thread(self._find_trouble)
        self._trouble: _Trouble | None = None
        # In seconds of waiting, so a caller that was busy or suspended blames no cluster for it.
        self._troubled_for = self._unanswered_for = 0.0

    def result(
        self, call: Callable[[], Result], meanwhile: Callable[[], None] = lambda: None
    ) -> Result:
        """What a blocking `call` gives, or `ClusterFailed`. `meanwhile` is called at every tick."""
        outcome = _on_a_thread(call)
        while not wait([outcome], _TICK).done:
            meanwhile()
            self._tick()
        with self.in_plain_words():
            return outcome.result()

    def cancel(self, futures: Sequence[Any]) -> None:
        if self._client.status == "running":
            self._client.cancel(futures)

    @contextmanager
    def in_plain_words(self) -> Iterator[None]:
        """Turn the errors by which Dask reports a failed cluster into `ClusterFailed`."""
        from distributed.scheduler import KilledWorker, NoWorkerError

        try:
            yield
        except ClusterFailed:
            raise
        except KilledWorker as error:
            raise WorkersDied(
                f"each worker of {self._name} that took one of the tasks died, perhaps for want of "
                "memory; see the workers' logs"
            ) from error
        except NoWorkerError as error:
            raise ClusterFailed(f"{self._name} has no workers; start some") from error
        except Exception as error:
            if self._client.status != "running":
                raise self._disconnected() from error
            if isinstance(error, CancelledError):
                raise ClusterFailed(
                    f"{self._name} cancelled the tasks, as it does when it restarts; run again"
                ) from error
            raise

    def _tick(self) -> None:
        if self._client.status != "running":
            raise self._disconnected()
        self._unanswered_for += _TICK
        self._troubled_for += _TICK
        if self._look.done():
            if self._look.exception() is None:
                self._unanswered_for = 0.0
                if self._look.result() != self._trouble:
                    self._trouble, self._troubled_for = self._look.result(), 0.0
                if self._trouble is not None:
                    self._limit(self._trouble, self._troubled_for)
            self._look = _on_a_thread(self._find_trouble)
        self._limit("scheduler", self._unanswered_for)

    def _find_trouble(self) -> _Trouble | None:
        """Ask the scheduler for its workers.

        A cluster without any has lost them if it had some during this wait, or if its last one
        died. It has too if that one was closed during a job, other than by adaptive scaling.
        Otherwise it is new or has scaled down, and its workers may wait in a batch queue.
        """
        if self._client.nthreads():
            self._had_workers = True
            return None
        if self._had_workers:
            return "lost-workers"
        last, has_connected, left_since = None, False, False
        for event in self._events("all"):
            if event.get("action") == "add-client" and event["client"] == self._client.id:
                has_connected = True
            elif event.get("action") == "remove-worker":
                last, left_since = event, has_connected
        if last is None or last["expected"]:
            return "first-worker"
        if left_since and self._client.id.startswith(f"Client-{JOB_CLIENT}-"):
            return "lost-workers"
        actions = {event.get("action") for event in self._events(last["worker"])}
        return "first-worker" if "closing-worker" in actions else "lost-workers"

    def _events(self, topic: str) -> list[dict[str, Any]]:
        return [event for _, event in self._client.get_events(topic) if isinstance(event, dict)]

    def _limit(self, trouble: _Trouble, seconds: float) -> None:
        import dask

        setting, (default, words) = f"pyqmap.timeouts.{trouble}", _TIMEOUTS[trouble]
        limit = dask.utils.parse_timedelta(dask.config.get(setting, default))
        if limit is not None and seconds > limit:
            raise ClusterFailed(
                f"{self._name} {words} in {limit:g} s; check it, or to wait longer, set {setting} "
                "in Dask's configuration"
            )

    def _disconnected(self) -> ClusterFailed:
        return ClusterFailed(f"the scheduler of {self._name} has gone away; restart the cluster")


@contextmanager
def watching(client: Any) -> Iterator[Watch]:
    """A block that gives tasks to a cluster and waits for them."""
    watch = Watch(client)
    with making_room([client]), watch.in_plain_words():
        yield watch


@contextmanager
def making_room(clients: Sequence[Any]) -> Iterator[None]:
    """Within a Dask task, let its worker run other tasks during the block.

    It does nothing outside a task, within another such block, or if all `clients` are `None`.
    """
    task, pool = (
        getattr(sys.modules.get(f"distributed.{module}"), "thread_state", None)
        for module in ("utils", "threadpoolexecutor")
    )
    holds_a_thread = hasattr(task, "key") and getattr(pool, "proceed", False)
    if not holds_a_thread or all(client is None for client in clients):
        yield
        return
    from distributed import rejoin, secede

    secede()
    try:
        yield
    finally:
        rejoin()


def default_client() -> Any:
    """The client that Dask's collections would be computed on, if there is one."""
    if "distributed" not in sys.modules:
        return None
    from dask.base import get_scheduler

    return as_client(getattr(get_scheduler(), "__self__", None))


def as_client(value: object) -> Any:
    """`value` if it is a client of Dask, and otherwise `None`."""
    is_client = isinstance(value, getattr(sys.modules.get("distributed"), "Client", ()))
    return value if is_client else None


def compute(collections: Sequence[Any]) -> list[Any]:
    """As `dask.compute`, in one graph."""
    import dask

    if (client := default_client()) is None:
        return list(dask.compute(*collections, traverse=False))
    with watching(client) as watch:
        futures = client.compute(list(collections), traverse=False)
        try:
            return list(watch.result(partial(client.gather, futures)))
        finally:
            watch.cancel(futures)


def _on_a_thread(call: Callable[[], Result]) -> Future[Result]:
    """The thread is a daemon, so a call that never ends does not keep Python from exiting."""
    outcome = Future[Result]()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
