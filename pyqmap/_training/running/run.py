"""What one job is told, and how it learns that it was abandoned."""

from collections.abc import Callable
from dataclasses import dataclass

from pyqmap._training.running.turns import Turns


def _ignore(fraction: float) -> None:
    """Take a report that nobody waits for."""


@dataclass
class Run:
    """How to train. The result may depend on `seed` alone."""

    seed: int
    listener: Callable[[float], None] = _ignore  # raises once the fit is abandoned
    turns: Turns | None = None  # with the other jobs that read the same large samples
    done: float = 0.0  # a rough fraction

    def report(self, done: float = 0.0) -> None:
        """Call this often, with the fraction done where that is known."""
        self.done = max(self.done, done)
        self.listener(self.done)

    def within(self, start: float, end: float) -> "Run":
        """For a step that takes the fraction done from `start` to `end`."""

        def listener(done: float) -> None:
            self.report(start + done * (end - start))

        return Run(self.seed, listener, self.turns)
