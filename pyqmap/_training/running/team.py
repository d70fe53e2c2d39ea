"""The threads of a fit, which any step within it may borrow.

A fit works within `using_threads`. Any step then hands independent calls to `side_by_side`, and
such steps may nest. The calling thread works through the calls itself, and starts a helper for each
thread that is idle. So targets run side by side while enough are left, and the last one then finds
the other threads free for its passes. Results come in the order of the calls, so that no sum
depends on the number of threads. Outside `using_threads`, the calling thread does everything.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import islice
from operator import call
from typing import Any, TypeVar

from pyqmap._training.running.blas import limit_this_thread, one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")
_Queue = deque[tuple[Callable[[], Any], Future[Any]]]  # the calls that no thread has begun


class _Team:
    """Counts how many of `size` threads are idle."""

    def __init__(self, size: int) -> None:
        self.size, self.has_ended = size, False
        self._idle, self._lock = size - 1, threading.Lock()

    def add_idle(self, change: int) -> None:
        with self._lock:
            self._idle += change

    def start_helpers(self, queue: _Queue) -> list[threading.Thread]:
        """Start the idle threads on the queue, but leave one call for this thread."""
        with self._lock:
            count = max(min(self._idle, len(queue) - 1), 0)
            self._idle -= count
        helpers = [
            threading.Thread(target=copy_context().run, args=(self._help, queue))
            for _ in range(count)
        ]
        for helper in helpers:
            helper.start()
        return helpers

    def _help(self, queue: _Queue) -> None:
        try:
            limit_this_thread()
            while _work_on_next(queue, BaseException):
                pass
        finally:
            self.add_idle(1)


_current: ContextVar[_Team] = ContextVar("team")
_ALONE = _Team(1)


@contextmanager
def using_threads(threads: int) -> Iterator[None]:
    """A block in which so many threads work at a time, including this one.

    If an error or Ctrl-C ends it, nothing waits for the other threads. Each stops at its next call.
    """
    team = _Team(threads)
    token = _current.set(team)
    try:
        with one_blas_thread():
            yield
    finally:
        team.has_ended = True
        _current.reset(token)


@contextmanager
def waiting() -> Iterator[None]:
    """A block in which this thread does no work, so that another may start in its place."""
    yield from _counted(idle=1)


@contextmanager
def working() -> Iterator[None]:
    """A block in which a further thread, in a copy of the fit's context, counts as one of them."""
    yield from _counted(idle=-1)


def _counted(idle: int) -> Iterator[None]:
    team = _current.get(_ALONE)
    team.add_idle(idle)
    try:
        yield
    finally:
        team.add_idle(-idle)


def side_by_side(function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """`list(map(function, *arguments))`. Of several errors, that of the earliest call is raised."""
    calls = [partial(function, *own) for own in zip(*arguments, strict=True)]
    return list(_results(iter(calls), len(calls)))


def streamed(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, for a long series. This thread alone reads it, and only a few items ahead."""
    return _results((partial(function, item) for item in items), 2 * _current.get(_ALONE).size)


def _results(calls: Iterator[Callable[[], Result]], ahead: int) -> Iterator[Result]:
    """Each call's result. Up to `ahead` calls wait for a thread at a time."""
    team = _current.get(_ALONE)
    if team.size == 1:
        yield from map(call, calls)
        return
    queue: _Queue = deque()
    futures, helpers = deque[Future[Result]](), list[threading.Thread]()
    try:
        while True:
            new = [(own, Future[Result]()) for own in islice(calls, ahead - len(queue))]
            if not (new or queue):
                break
            if team.has_ended:
                raise CancelledError
            futures.extend(future for _, future in new)
            queue.extend(new)
            helpers += team.start_helpers(queue)
            _work_on_next(queue, Exception)
            while futures and futures[0].done():
                yield futures.popleft().result()
        while futures:
            with waiting():
                result = futures.popleft().result()
            yield result
        for helper in helpers:
            helper.join()
    finally:
        queue.clear()


def _work_on_next(queue: _Queue, caught: type[BaseException]) -> bool:
    """Make the next call, and say whether there was one."""
    try:
        own, future = queue.popleft()
    except IndexError:
        return False
    try:
        future.set_result(own())
    except caught as error:
        future.set_exception(error)
    return True
