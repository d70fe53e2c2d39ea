"""A sample that lies in parts, such as files or Dask's partitions, and passes over them."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

Sums = list[Any]  # each entry adds up over rows with `+`, as arrays, numbers and lists do
OfPart = Callable[[int, Iterator[Any], int], Sums]  # takes a part's number, its pieces and threads

Report = Callable[[float], None]

_GROUP = 8  # parts whose sums are added on a worker. The order of all sums is fixed by this.


@dataclass(frozen=True)
class Parts:
    """`read(item)` gives one part's pieces. An item may be delayed, and is then computed first."""

    items: Sequence[Any]
    read: Callable[[Any], Iterable[Any]]
    client: Any = (
        None  # of Dask. With one, the parts are read on its workers, and only sums travel.
    )

    def total(self, function: OfPart, threads: int, report: Report) -> Sums:
        """One pass. It gives the same bits wherever it runs. `report` takes the fraction done."""
        with self.started(function, threads) as finish:
            return finish(report)

    @contextmanager
    def started(self, function: OfPart, threads: int) -> Iterator[Callable[[Report], Sums]]:
        """A pass that a cluster begins at once, and drops if the block ends before it does."""
        numbers = range(len(self.items))
        groups = [numbers[start : start + _GROUP] for start in numbers[::_GROUP]]
        if self.client is None:
            yield partial(self._here, function, threads, groups)
            return
        futures = self._submitted(function, groups)
        try:
            yield lambda report: added(_results(futures, report))
        finally:
            self.client.cancel(futures)

    def _here(
        self, function: OfPart, threads: int, groups: Sequence[range], report: Report
    ) -> Sums:
        def of_part(number: int) -> Sums:
            item = self.items[number]
            item = item.compute() if hasattr(item, "__dask_graph__") else item
            sums = function(number, iter(self.read(item)), threads)
            report((number + 1) / len(self.items))
            return sums

        return added(added(map(of_part, group)) for group in groups)

    def _submitted(self, function: OfPart, groups: Sequence[range]) -> list[Any]:
        import cloudpickle
        import dask

        # As a task's result, the model travels once to each worker and survives the loss of one.
        parcel = self.client.submit(bytes, cloudpickle.dumps((self.read, function)), pure=False)
        on_part, add = dask.delayed(_on_worker, pure=False), dask.delayed(added, pure=False)
        # Dask would take a plain item apart, and look for its own keys in it.
        items = [i if hasattr(i, "__dask_graph__") else _Opaque(i) for i in self.items]
        tasks = [add([on_part(parcel, n, items[n]) for n in group]) for group in groups]
        return list(self.client.compute(tasks, optimize_graph=False))


def _results(futures: list[Any], report: Report) -> Iterator[Sums]:
    """In order. Each future leaves the list once it is used, so that its worker can forget it."""
    total = len(futures)

    def fraction_done() -> float:
        return 1 - sum(not future.done() for future in futures) / total

    while futures:
        report(fraction_done())
        # A timeout in `result` would break off the transfer, and could spoil the client's next one.
        ended = threading.Event()
        futures[0].add_done_callback(lambda _, ended=ended: ended.set())
        while not (futures[0].done() or ended.wait(0.5)):
            report(fraction_done())
        yield futures.pop(0).result()


def added(all_sums: Iterable[Sums]) -> Sums:
    """An empty list stands for no rows."""

    def add(first: Sums, second: Sums) -> Sums:
        return (
            [_add(a, b) for a, b in zip(first, second, strict=True)]
            if first and second
            else first or second
        )

    return reduce(add, all_sums, [])


def _add(first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else first + second


def default_client() -> Any:
    """The client that Dask's collections would be computed on, if there is one."""
    try:
        return sys.modules["distributed"].get_client()
    except (KeyError, ValueError):
        return None


class _Opaque:
    def __init__(self, item: Any) -> None:
        self.item = item


def _on_worker(parcel: bytes, number: int, item: Any) -> Sums:
    import pickle

    from distributed import get_worker

    read, function = pickle.loads(parcel)
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())

    def pieces() -> Iterator[Any]:
        for piece in read(item.item if isinstance(item, _Opaque) else item):
            if task is not None and task.state == "cancelled":  # Dask cannot stop a running task
                raise CancelledError
            yield piece

    with _reusing_memory():
        return function(number, pieces(), 1)  # type: ignore[no-any-return]


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Dask has glibc return each freed array to the system, and a chunk's would be mapped anew."""
    setting = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if not (mallopt and setting.isdigit()):
        yield
        return
    trim_threshold, mmap_threshold = -1, -3
    mallopt(trim_threshold, 1 << 26), mallopt(mmap_threshold, 1 << 24)
    try:
        yield
    finally:
        mallopt(trim_threshold, int(setting)), mallopt(mmap_threshold, 1 << 17)
