"""Keep NumPy's linear algebra on one thread while any fit runs.

A fit's matrices are small. BLAS would gain nothing from more threads, but would keep every core
spinning whatever `threads` says, and its sums could depend on their number.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

# The limit belongs to the process, so the first fit sets it and the last one lifts it.
_lock, _limit = threading.Lock(), ExitStack()
_fits = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _fits
    with _lock:
        if not _fits:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _fits += 1
    try:
        yield
    finally:
        with _lock:
            _fits -= 1
            if not _fits:
                _limit.close()
