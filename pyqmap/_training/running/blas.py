"""Hold BLAS to one thread while any fit runs.

A fit's matrices are small, so more threads would only spin, and the bits of a product can depend
on their number. Most libraries have one setting for the whole process, which overlapping fits must
share. MKL, and OpenBLAS built with OpenMP, have one for each thread.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_holders = 0
_original: Any = None  # restores the process's own setting


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The first to enter sets the limit for the process, and the last to leave lifts it."""
    global _holders, _original
    with _lock:
        if not _holders:
            _original = _libraries(per_thread=False).limit(limits=1)
            # threadpoolctl ignores other threads until this one leaves a `with` block.
            with _libraries(per_thread=False).limit(limits=1):
                pass
        _holders += 1
    try:
        with _libraries(per_thread=True).limit(limits=1):
            yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                with _original:
                    pass


def limit_this_thread() -> None:
    """Limit the libraries that have a setting for each thread. It is not lifted again."""
    _libraries(per_thread=True).limit(limits=1)


@cache
def _libraries(per_thread: bool) -> Any:
    """The loaded BLAS libraries whose setting is for each thread, or for the whole process.

    Finding them is slow, so it is done once. A fit uses only NumPy's, which is loaded by then.
    """
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    paths = [info["filepath"] for info in blas.info() if _is_per_thread(info) == per_thread]
    return blas.select(filepath=paths)


def _is_per_thread(info: dict[str, Any]) -> bool:
    kind = info["internal_api"]
    return bool(kind == "mkl" or (kind == "openblas" and info["threading_layer"] == "openmp"))
