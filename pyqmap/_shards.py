"""A sample that lies in shards, such as files or Dask's partitions, and passes over them."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from pyqmap._floats import default_floats
from pyqmap._waiting import Watch, watching

Sums = list[Any]  # each entry adds up over rows with `+`, as arrays, numbers and lists do
OfShard = Callable[[int, Iterator[Any]], Sums]  # takes a shard's number and its pieces

Report = Callable[[float], None]

_GROUP = 8  # shards whose sums are added on a worker. The order of all sums is fixed by this.


@dataclass(frozen=True)
class Shards:
    """One sample, with an item for each shard. `read(item)` gives that shard's rows, in pieces.

    An item that is a delayed object of Dask is computed before it is read.
    """

    items: Sequence[Any]
    read: Callable[[Any], Iterable[Any]]
    # Dask's. With one, the shards are read on its workers, and only sums travel.
    client: Any = None
    # Like `read`, for the pass that finds the labels of categories. It is `None` without any text.
    read_labels: Callable[[Any], Iterable[Any]] | None = None

    def total(self, function: OfShard, report: Report) -> Sums:
        """The sum of `function` over the shards, with the same bits here as on a cluster.

        `report` is called with the fraction done.
        """
        with self.started(function) as finish:
            return finish(report)

    @contextmanager
    def started(self, function: OfShard) -> Iterator[Callable[[Report], Sums]]:
        """Begin a pass, and give the function that waits for its sums.

        A cluster starts work at once, and its tasks are cancelled when the block ends. Without a
        cluster, the work is done when that function is called.
        """
        numbers = range(len(self.items))
        groups = [numbers[start : start + _GROUP] for start in numbers[::_GROUP]]
        if self.client is None:
            yield partial(self._here, function, groups)
            return
        with watching(self.client) as watch:
            futures = self._submitted(function, groups)
            try:
                yield lambda report: added(_results(futures, watch, report))
            finally:
                watch.cancel(futures)

    def _here(self, function: OfShard, groups: Sequence[range], report: Report) -> Sums:
        def of_shard(number: int) -> Sums:
            item = self.items[number]
            item = item.compute() if hasattr(item, "__dask_graph__") else item
            sums = function(number, iter(self.read(item)))
            report((number + 1) / len(self.items))
            return sums

        return added(added(map(of_shard, group)) for group in groups)

    def _submitted(self, function: OfShard, groups: Sequence[range]) -> list[Any]:
        import cloudpickle
        import dask

        # As a task's result, the model travels once to each worker and survives the loss of one.
        parcel = self.client.submit(bytes, cloudpickle.dumps((self.read, function)), pure=False)
        on_shard, add = dask.delayed(_on_worker, pure=False), dask.delayed(added, pure=False)
        # Dask would take a plain item apart, and look for its own keys in it.
        items = [i if hasattr(i, "__dask_graph__") else _Opaque(i) for i in self.items]
        tasks = [add([on_shard(parcel, n, items[n]) for n in group]) for group in groups]
        return list(self.client.compute(tasks, optimize_graph=False))


def _results(futures: list[Any], watch: Watch, report: Report) -> Iterator[Sums]:
    """In order. Each future leaves the list once it is used, so that its worker can forget it."""
    total = len(futures)

    def report_progress() -> None:
        report(1 - sum(not future.done() for future in futures) / total)

    while futures:
        report_progress()
        yield watch.result(futures[0].result, report_progress)
        del futures[0]


def added(all_sums: Iterable[Sums]) -> Sums:
    """The lists added entry by entry. An empty list stands for no rows, and `None` for zero."""
    return reduce(_add_lists, all_sums, [])


def _add_lists(first: Sums, second: Sums) -> Sums:
    if not (first and second):
        return first or second
    return [_add(a, b) for a, b in zip(first, second, strict=True)]


def _add(first: Any, second: Any) -> Any:
    if first is None:
        return second
    if second is None:
        return first
    return first + second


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

    with default_floats(), _reusing_memory():
        return function(number, pieces())  # type: ignore[no-any-return]


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Let glibc keep freed memory for reuse within the block.

    Dask's workers tell it to return freed memory to the system at once. The arrays of every chunk
    would then be mapped anew, which is slow.
    """
    setting = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if not (mallopt and setting.isdigit()):
        yield
        return
    trim_threshold, mmap_threshold = -1, -3
    mallopt(trim_threshold, 1 << 26)
    mallopt(mmap_threshold, 1 << 24)
    try:
        yield
    finally:
        mallopt(trim_threshold, int(setting))
        mallopt(mmap_threshold, 1 << 17)
