"""A table's shards as chunks of usable rows, which do not depend on how a shard is read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from pyqmap._shards import OfShard, Shards, Sums, added
from pyqmap._training import constants
from pyqmap._training.rows.hashes import mixed
from pyqmap._training.rows.sample import Floats, Table
from pyqmap._training.running.blas import one_blas_thread
from pyqmap._training.running.run import Run
from pyqmap._training.running.team import side_by_side, streamed
from pyqmap._usable import Columns, RowFilter

Piece = tuple[Columns, Floats | None]  # as `Shards` of a user's table give them


def totals(tasks: Sequence[tuple[Shards, OfShard]], run: Run) -> list[Sums]:
    """One pass over each of some samples. The threads or a cluster work on them together."""
    with ExitStack() as stack:
        finishes = [stack.enter_context(shards.started(own)) for shards, own in tasks]
        if any(shards.client for shards, _ in tasks):
            return [finish(lambda _: run.report()) for finish in finishes]
        return side_by_side(lambda finish: finish(lambda _: run.report()), finishes)


def on_tables(function: Callable[[Table], Sums]) -> OfShard:
    """A function of one shard that adds up `function` over its usable rows."""
    return partial(_of_shard, function)


def on_pieces(function: Callable[[Any], Sums]) -> OfShard:
    """A function of one shard that adds up `function` over its pieces, just as they are."""
    return lambda _, pieces: _sum_of(function, pieces)


def _sum_of(function: Callable[[Any], Sums], items: Iterable[Any]) -> Sums:
    """The sum of the results, in order. Only a few items are in memory at a time."""
    with one_blas_thread():
        return added(streamed(function, items))


def usable(piece: Piece, row_filter: RowFilter, *place: int) -> Table:
    """The rows of a piece that are finite and have a weight.

    Each gets an id from its position and from `place`: the numbers of its shard and its chunk.
    """
    columns, weights = piece
    size = size_of(piece)
    salt = mixed([np.array([number], np.uint64) for number in (len(place), *place)])
    ids = mixed([np.arange(size, dtype=np.uint64) ^ salt])
    table = Table(columns, np.ones(size) if weights is None else weights, ids)
    kept = row_filter.usable(columns, table.weights)
    return table if kept.all() else table.select(kept)


def joined(pieces: Sequence[Piece]) -> Piece:
    """All rows in one piece. Empty pieces do not affect its types, and absent weights are 1."""
    pieces = [piece for piece in pieces if size_of(piece)] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    columns = {name: np.concatenate([own[name] for own, _ in pieces]) for name in pieces[0][0]}
    weights = [np.ones(size_of(piece)) if piece[1] is None else piece[1] for piece in pieces]
    return columns, np.concatenate(weights)


def chunks(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """The same rows in pieces of `CHUNK_ROWS`, and a shorter last one."""
    pending, size = list[Piece](), constants.CHUNK_ROWS
    for piece in filter(size_of, pieces):
        start = size - sum(map(size_of, pending))
        pending.append(_rows(piece, slice(start)))
        while start <= size_of(piece):
            yield joined(pending)
            pending, start = [_rows(piece, slice(start, start + size))], start + size
    if any(map(size_of, pending)):
        yield joined(pending)


def _of_shard(function: Callable[[Table], Sums], number: int, pieces: Iterator[Piece]) -> Sums:
    def of_chunk(item: tuple[int, Piece]) -> Sums:
        table = usable(item[1], RowFilter(""), number, item[0])
        return function(table) if len(table) else []

    return _sum_of(of_chunk, enumerate(chunks(pieces)))


def size_of(piece: Piece) -> int:
    return len(next(iter(piece[0].values())))


def _rows(piece: Piece, rows: slice) -> Piece:
    columns, weights = piece
    return {n: own[rows] for n, own in columns.items()}, None if weights is None else weights[rows]
