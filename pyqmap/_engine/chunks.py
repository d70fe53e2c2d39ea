"""Spread a job over chunks of events and over threads."""

import math
import threading
from collections.abc import Callable

_SMALLEST_SHARE = 4096  # fewer events are not worth a thread
_LINE = 8  # events in a cache line; the kernel is faster if its columns start at one


def for_each_chunk(work: Callable[[slice], None], size: int, longest: int, threads: int) -> None:
    """Call `work` on consecutive slices of about equal length that cover `range(size)`.

    The threads end with the call, so nothing hangs after a `fork`. The calling thread works too,
    and sees Ctrl-C between two chunks.
    """
    if size == 0:
        return None
    if size <= min(longest, _SMALLEST_SHARE):  # the bookkeeping would outlast so few events
        return work(slice(0, size))
    threads = max(min(threads, size // _SMALLEST_SHARE), 1)
    n_chunks = threads * math.ceil(size / (longest * threads))  # as many for each thread
    length = min(_LINE * math.ceil(size / (_LINE * n_chunks)), longest)
    pending = list(reversed(range(0, size, length)))
    errors: list[BaseException] = []

    def drain() -> None:
        try:
            while not errors:
                try:
                    start = pending.pop()
                except IndexError:
                    return
                work(slice(start, min(start + length, size)))
        except BaseException as error:
            errors.append(error)

    helpers = [threading.Thread(target=drain) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    drain()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
