"""The one way in which a fit meets its rows: a pilot in memory, and passes over all of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from pyqmap._shards import OfShard, Shards, Sums, added
from pyqmap._training import constants
from pyqmap._training.rows.passes import on_pieces, on_tables, totals
from pyqmap._training.rows.sample import Floats, StageRows, Table
from pyqmap._training.running.run import Run
from pyqmap._weighted import effective_rows

RowsT = TypeVar("RowsT", Table, StageRows)
NewRowsT = TypeVar("NewRowsT", Table, StageRows)
Steps = tuple[Callable[[Any], Any], ...]


class _Question(NamedTuple):
    """Asks for the sum of `function` over the chunks of some shards."""

    shards: Shards
    function: Callable[[Any], Sums]
    over_chunks: Callable[[Callable[[Any], Sums]], OfShard]  # adds a function up within one shard


@dataclass(frozen=True)
class _Answers:
    """The sums for several questions, by their numbers. Those of different rows add up."""

    sums: dict[int, Sums]

    def __add__(self, other: "_Answers") -> "_Answers":
        return _Answers({k: added([own, other.sums[k]]) for k, own in self.sums.items()})


@dataclass(frozen=True)
class RowSource(Generic[RowsT]):
    """One sample. Its `pilot` is a random part of it in a random order, or all of a small one.

    The steps and functions that it is given may travel to a cluster, so they must not hold on to
    any rows.
    """

    pilot: RowsT
    factor: float = 1.0  # the total weight of all rows, over the pilot's
    gain: float = 1.0  # their effective number, likewise
    shards: Shards | None = None  # with all rows, unless the pilot has them
    simulator: Callable[[int, np.random.Generator], Table] | None = None  # which gives fresh rows
    steps: Steps = ()  # from the rows of `shards` or `simulator` to rows like the pilot's

    @property
    def size(self) -> float:
        """The effective number of all rows."""
        return self.gain * effective_rows(self.pilot.weights)

    def then(self, step: Callable[[RowsT], NewRowsT]) -> "RowSource[NewRowsT]":
        """Take the pilot through `step` now, and other rows as they are read."""
        return replace(self, pilot=step(self.pilot), steps=(*self.steps, step))  # type: ignore[arg-type, return-value]

    def simulated(self, size: int, rng: np.random.Generator) -> RowsT:
        assert self.simulator is not None
        return _through(self.steps, self.simulator(size, rng))  # type: ignore[no-any-return]

    def question(self, function: Callable[[RowsT], Sums]) -> _Question:
        """What a pass must do to add up `function` over chunks of all rows."""
        if self.shards is None:
            return _Question(Shards([in_chunks(self.pilot)], iter), function, on_pieces)
        return _Question(self.shards, partial(_after, self.steps, function), on_tables)


def over_all_rows(
    sources: Sequence[RowSource[RowsT]], function: Callable[[int, RowsT], Sums], run: Run
) -> list[Sums]:
    """For each source, the sum of `function(the source's number, some of its rows)`."""
    questions = [own.question(partial(function, side)) for side, own in enumerate(sources)]
    if run.turns:
        return run.turns.ask(questions, partial(_answered, run=run), run.report)
    return _answered(questions, run)


def extremes_of(sources: Sequence[RowSource[StageRows]], run: Run) -> Floats:
    """`[source, end]`: the least and the greatest value of all rows."""
    found = over_all_rows(sources, lambda _, rows: [[rows.values.min(), rows.values.max()]], run)
    return np.array([[min(own), max(own)] for (own,) in found])


def in_chunks(rows: RowsT) -> Iterator[RowsT]:
    """The rows in chunks of about equal sizes, of at most `CHUNK_ROWS` each."""
    count = -(-len(rows) // constants.CHUNK_ROWS)
    for index in range(count):
        yield rows.select(slice(index * len(rows) // count, (index + 1) * len(rows) // count))


def _answered(questions: Sequence[_Question], run: Run) -> list[Sums]:
    """The sums for each question. All questions to the same shards share one reading of them."""
    numbers: dict[int, list[int]] = {}
    for number, question in enumerate(questions):
        numbers.setdefault(id(question.shards), []).append(number)
    tasks = []
    for own in numbers.values():
        shards, _, over_chunks = questions[own[0]]
        functions = {number: questions[number].function for number in own}
        tasks.append((shards, over_chunks(partial(_each_of, functions))))
    found: dict[int, Sums] = {}
    for sums in totals(tasks, run):
        if sums:  # there are none without rows
            found |= sums[0].sums
    return [found.get(number, []) for number in range(len(questions))]


def _each_of(functions: dict[int, Callable[[Any], Sums]], rows: Any) -> Sums:
    return [_Answers({number: function(rows) for number, function in functions.items()})]


def _through(steps: Steps, rows: Any) -> Any:
    for step in steps:
        rows = step(rows)
    return rows


def _after(steps: Steps, function: Callable[[Any], Sums], table: Table) -> Sums:
    rows = _through(steps, table)
    return function(rows) if len(rows) else []
