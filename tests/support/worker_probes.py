"""Plugins that watch or kill the workers of a test's own cluster. Workers import this module."""

import os
import signal

from distributed import WorkerPlugin

from pyqmap import _storage
from pyqmap._engine import run


class Watcher(WorkerPlugin):
    """Counts the maps that a worker unpickles, and notes the threads that each call takes."""

    name = "watcher"

    def setup(self, worker):
        self.loads, self.threads = 0, []
        self.originals = from_bytes, map_events = _storage.from_bytes, run.map_events

        def counted(*arguments):
            self.loads += 1
            return from_bytes(*arguments)

        def noted(call, *arguments):
            self.threads.append(call.threads)
            return map_events(call, *arguments)

        _storage.from_bytes, run.map_events = counted, noted
        self.cap = os.environ.pop("OMP_NUM_THREADS")  # as on a worker that no nanny started

    def teardown(self, worker):
        _storage.from_bytes, run.map_events = self.originals
        os.environ["OMP_NUM_THREADS"] = self.cap


def watched(dask_worker):
    watcher = dask_worker.plugins["watcher"]
    return watcher.loads, watcher.threads


class KillOnce(WorkerPlugin):
    """The first worker to start more than `tasks` tasks dies, with their results."""

    name = "kill-once"

    def __init__(self, flag, tasks):
        self.flag, self.tasks = flag, tasks

    def transition(self, key, start, finish, **kwargs):
        if finish == "executing":
            self.tasks -= 1
            if self.tasks < 0:
                try:
                    self.flag.touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)
