"""The one way in which a fit meets its rows: a pilot in memory, and passes over all of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from pyqmap._parts import OfPart, Parts, Sums
from pyqmap._training import constants
from pyqmap._training.rows.passes import in_threads, on_tables, totals
from pyqmap._training.rows.sample import Sample, Table
from pyqmap._training.running.run import Run
from pyqmap._weighted import effective_rows

Rows = TypeVar("Rows", Table, Sample)
NewRows = TypeVar("NewRows", Table, Sample)
Steps = tuple[Callable[[Any], Any], ...]


@dataclass(frozen=True)
class Source(Generic[Rows]):
    """One sample. Its `pilot` is a random part of it in a random order, or all of a small one.

    The steps and functions that it is given may travel to a cluster, so they must not hold on to
    any rows.
    """

    pilot: Rows
    factor: float = 1.0  # the total weight of all rows, over the pilot's
    gain: float = 1.0  # their effective number, likewise
    parts: Parts | None = None  # with all rows, unless the pilot has them
    simulator: Callable[[int, np.random.Generator], Table] | None = None  # which gives fresh rows
    steps: Steps = ()  # from the rows of `parts` or `simulator` to rows like the pilot's

    @property
    def size(self) -> float:
        """The effective number of all rows."""
        return self.gain * effective_rows(self.pilot.weights)

    def then(self, step: Callable[[Rows], NewRows]) -> "Source[NewRows]":
        """Take the pilot through `step` now, and other rows as they are read."""
        return replace(self, pilot=step(self.pilot), steps=(*self.steps, step))  # type: ignore[arg-type, return-value]

    def simulated(self, size: int, rng: np.random.Generator) -> Rows:
        assert self.simulator is not None
        return _through(self.steps, self.simulator(size, rng))  # type: ignore[no-any-return]

    def task(self, function: Callable[[Rows], Sums]) -> tuple[Parts, OfPart]:
        """A pass that adds up `function` over chunks of all rows."""
        if self.parts is not None:
            return self.parts, on_tables(partial(_after, self.steps, function))
        pieces = in_chunks(self.pilot)
        return Parts([pieces], iter), lambda _, own, threads: in_threads(function, own, threads)


def over_all_rows(
    sources: Sequence[Source[Rows]], function: Callable[[int, Rows], Sums], run: Run
) -> list[Sums]:
    """For each source, the sum of `function(the source's number, some of its rows)`."""
    return totals([own.task(partial(function, side)) for side, own in enumerate(sources)], run)


def in_chunks(rows: Rows) -> Iterator[Rows]:
    """Of about equal sizes."""
    count = -(-len(rows) // constants.CHUNK_ROWS)
    for index in range(count):
        yield rows.select(slice(index * len(rows) // count, (index + 1) * len(rows) // count))


def _through(steps: Steps, rows: Any) -> Any:
    for step in steps:
        rows = step(rows)
    return rows


def _after(steps: Steps, function: Callable[[Any], Sums], table: Table) -> Sums:
    rows = _through(steps, table)
    return function(rows) if len(rows) else []
