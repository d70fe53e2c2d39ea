"""Spread a job over chunks of events and over threads."""

import math
import threading
from collections.abc import Callable

_SMALLEST_SHARE = 4096  # fewer events are not worth a thread


def for_each_chunk(work: Callable[[slice], None], size: int, longest: int, threads: int) -> None:
    """Call `work` on consecutive slices of about equal length that cover `range(size)`.

    The threads end with the call, so nothing hangs after a `fork`. The calling thread works too,
    and sees Ctrl-C between two chunks.
    """
    if 0 < size <= min(longest, _SMALLEST_SHARE):  # the bookkeeping would outlast so few events
        return work(slice(0, size))
    threads = max(min(threads, size // _SMALLEST_SHARE), 1)
    n_chunks = threads * math.ceil(size / (longest * threads))  # as many for each thread
    pending = list(reversed(range(n_chunks)))
    errors: list[BaseException] = []

    def drain() -> None:
        try:
            while not errors:
                try:
                    chunk = pending.pop()
                except IndexError:
                    return
                work(slice(size * chunk // n_chunks, size * (chunk + 1) // n_chunks))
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
