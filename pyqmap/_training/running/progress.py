"""A fit's progress bar, through which its threads also learn that it was abandoned."""

import sys
import threading
from concurrent.futures import CancelledError
from typing import Self


class Bar:
    def __init__(self, wanted: bool | None) -> None:
        from tqdm.auto import tqdm

        class WithoutMonitor(tqdm):  # type: ignore[misc]
            monitor_interval = 0  # no thread that outlives the fit

        if wanted is None:
            wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        self._bar = WithoutMonitor(
            desc="Fitting", total=100, bar_format=layout, disable=not wanted, smoothing=0
        )
        self._lock, self._has_ended = threading.Lock(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.show(1.0)
        self._has_ended = True
        self._bar.close()

    def show(self, fraction: float) -> None:
        if self._has_ended:
            raise CancelledError
        with self._lock:
            self._bar.update(int(100 * fraction) - self._bar.n)
