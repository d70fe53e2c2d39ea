"""Passes over the parts of the two samples, in chunks that do not depend on how a part is read."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from pyqmap._parts import Parts, Sums, added
from pyqmap._training import constants
from pyqmap._training.blas import one_blas_thread
from pyqmap._training.jobs import thread_map
from pyqmap._training.learner import Floats, Place, Question
from pyqmap._usable import Columns, RowFilter

Piece = tuple[Columns, Floats | None]
OfChunk = Callable[[Piece, Place], Sums]


class Passes:
    """`show` takes the fraction of the whole fit that is done, and the number of the pass."""

    def __init__(
        self, parts: Sequence[Parts], threads: int, show: Callable[[float, int], None]
    ) -> None:
        self._parts, self._threads, self._show = parts, threads, show
        self._done, self._expected = 0, 2 + constants.USUAL_PASSES

    def expect(self, n_groups: int) -> None:
        self._expected = 2 + n_groups * constants.USUAL_PASSES

    def whole(self, parts: Parts) -> Piece:
        return joined(parts.total(lambda _, pieces, __: [list(pieces)], 1, lambda _: None)[0])

    def totals(self, functions: Mapping[int, OfChunk]) -> list[Sums]:
        """One pass, with a function for each of some samples. A cluster works on them together."""

        def report(index: int, fraction: float) -> None:
            done = self._done + (index + fraction) / len(functions)
            self._show(done / max(self._expected, self._done + 2), self._done + 1)

        with ExitStack() as running:
            finishes = [
                running.enter_context(
                    self._parts[side].started(partial(_of_part, own, side), self._threads)
                )
                for side, own in functions.items()
            ]
            found = [finish(partial(report, index)) for index, finish in enumerate(finishes)]
        self._done += 1
        return found

    def answer(self, questions: Sequence[Question]) -> list[Sums]:
        """All of them from one reading of each sample."""
        sides = sorted({question.side for question in questions})
        asked = {
            side: partial(_answers, [q for q in questions if q.side == side]) for side in sides
        }
        found = dict(zip(sides, map(iter, self.totals(asked)), strict=True))
        return [next(found[question.side]).sums for question in questions]


def joined(pieces: Sequence[Piece]) -> Piece:
    """Those without rows may be of any type, and those without weights weigh 1."""
    pieces = [piece for piece in pieces if size_of(piece)] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    columns = {name: np.concatenate([own[name] for own, _ in pieces]) for name in pieces[0][0]}
    if all(weights is None for _, weights in pieces):
        return columns, None
    return columns, np.concatenate([weights_of(piece) for piece in pieces])


def size_of(piece: Piece) -> int:
    return len(next(iter(piece[0].values())))


def weights_of(piece: Piece) -> Floats:
    return np.ones(size_of(piece)) if piece[1] is None else piece[1]


def rows_of(piece: Piece, rows: Any) -> Piece:
    columns, weights = piece
    return {n: own[rows] for n, own in columns.items()}, None if weights is None else weights[rows]


def usable(piece: Piece, row_filter: RowFilter) -> Piece:
    piece = piece[0], (weights := weights_of(piece))
    kept = row_filter.usable(piece[0], weights)
    return piece if kept.all() else rows_of(piece, kept)


def _of_part(
    function: OfChunk, side: int, number: int, pieces: Iterator[Piece], threads: int
) -> Sums:
    def of_chunk(item: tuple[int, Piece]) -> Sums:
        return function(item[1], (side, number, item[0]))

    def all_sums() -> Iterator[Sums]:
        chunks = enumerate(_chunks(pieces))
        while batch := list(islice(chunks, 4 * threads)):
            yield from thread_map(of_chunk, batch, threads)

    with one_blas_thread():
        return added(all_sums())


def _chunks(pieces: Iterable[Piece]) -> Iterator[Piece]:
    pending, size = list[Piece](), constants.CHUNK_ROWS
    for piece in filter(size_of, pieces):
        start = size - sum(map(size_of, pending))
        pending.append(rows_of(piece, slice(start)))
        while start <= size_of(piece):
            yield joined(pending)
            pending, start = [rows_of(piece, slice(start, start + size))], start + size
    if any(map(size_of, pending)):
        yield joined(pending)


class _Answer:
    def __init__(self, sums: Sums) -> None:
        self.sums = sums

    def __add__(self, other: "_Answer") -> "_Answer":
        return _Answer(added([self.sums, other.sums]))


def _answers(questions: Sequence[Question], piece: Piece, place: Place) -> Sums:
    piece = usable(piece, RowFilter(""))
    return [_Answer(question(piece, place) if size_of(piece) else []) for question in questions]
