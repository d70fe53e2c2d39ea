"""How many threads a call may use."""

import os
from numbers import Integral


def resolve_threads(threads: int | None) -> int:
    """`None` means the cores this process may use, capped by `OMP_NUM_THREADS`."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            cores = len(os.sched_getaffinity(0))
        else:
            cores = os.cpu_count() or 1
        cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(cores, int(cap)) if cap.isdecimal() and int(cap) else cores
    if isinstance(threads, bool) or not isinstance(threads, (int, Integral)):  # int is quicker
        raise TypeError(f"threads is {threads!r}; use a whole number, or None for all cores")
    if threads < 1:
        raise ValueError(f"threads is {threads}; use 1 or more, or None for all cores")
    return int(threads)
