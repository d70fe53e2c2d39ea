"""Progress bars over files and rows."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

# tqdm's own lock is a semaphore, for which Python 3.14 and later start a process that watches it.
_LOCK = threading.RLock()


def progress_bar(items: Iterable[Any] | None = None, *, shown: bool = True, **style: Any) -> Any:
    """A tqdm bar that shows only on a terminal."""
    from tqdm import tqdm

    class Plain(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # no thread that outlives the call

    Plain.set_lock(_LOCK)
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    return Plain(items, disable=not (shown and on_terminal), leave=False, **style)
