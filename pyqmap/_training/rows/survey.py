"""The first pass over a table: what is known of all its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._shards import OfShard, Sums, added
from pyqmap._training import constants
from pyqmap._training.rows.fingerprint import Fingerprint
from pyqmap._training.rows.passes import Piece, chunks, size_of, usable
from pyqmap._training.rows.sample import Floats, Table
from pyqmap._training.running.team import streamed
from pyqmap._usable import Columns, RowFilter


class Census(NamedTuple):
    """The values of a discrete control, in increasing order, and how many rows have each."""

    values: Floats
    rows: Floats

    @classmethod
    def of(cls, column: NDArray[Any]) -> Self:
        values, rows = np.unique(column, return_counts=True)
        return cls(values.astype(float), rows.astype(float))


@dataclass(frozen=True)
class Survey:
    """Facts about a table's usable rows. The surveys of its chunks add up to that of the whole."""

    row_filter: RowFilter
    rows: int
    weight: float  # the sum of the weights' sizes
    extremes: Columns  # each column's least and greatest value, or nothing
    censuses: dict[str, Census]  # of the controls that have few values
    fingerprint: Fingerprint

    @property
    def mean_weight(self) -> float:
        return self.weight / self.rows

    def recounted(self, table: Table) -> "Survey":
        """With the rows, the weight and the censuses of the same `table` once copies are merged."""
        sizes, length = np.abs(table.weights), constants.CHUNK_ROWS
        [weight] = added([sizes[i : i + length].sum()] for i in range(0, len(table), length))
        censuses = {name: Census.of(table.columns[name]) for name in self.censuses}
        return replace(self, rows=len(table), weight=float(weight), censuses=censuses)

    def __add__(self, other: "Survey") -> "Survey":
        both = {name: np.append(own, other.extremes[name]) for name, own in self.extremes.items()}
        censuses = {}
        for name in self.censuses:
            if name not in other.censuses:  # it has too many values there
                continue
            values, rows = np.hstack([self.censuses[name], other.censuses[name]])
            values, index = np.unique(values, return_inverse=True)
            censuses[name] = Census(values, np.bincount(index, rows, len(values)).astype(float))
        return Survey(
            self.row_filter + other.row_filter,
            self.rows + other.rows,
            self.weight + other.weight,
            _extremes(both),
            _discrete(censuses),
            self.fingerprint + other.fingerprint,
        )


def surveying(table_name: str, controls: Sequence[str], kept_rows: float) -> OfShard:
    """A pass whose sums are a `Survey` and a list of pieces, or nothing for a table without rows.

    The list spares a small table a second reading. It has the rows of each shard that holds at
    most `kept_rows`, and a `None` for each larger one.
    """
    return partial(_of_shard, table_name, controls, kept_rows)


def _of_shard(
    table_name: str,
    controls: Sequence[str],
    kept_rows: float,
    number: int,
    pieces: Iterator[Piece],
) -> Sums:
    sums: Sums = []
    kept: list[Piece | None] = []
    size = 0
    surveyed = streamed(lambda own: (own, _of_chunk(table_name, controls, own)), chunks(pieces))
    for chunk, survey in surveyed:
        sums = added([sums, [survey]])
        size += size_of(chunk)
        kept = [*kept, chunk] if size <= kept_rows else [None]
    return [*sums, kept] if sums else []


def _of_chunk(table_name: str, controls: Sequence[str], piece: Piece) -> Survey:
    row_filter = RowFilter(table_name)
    table = usable(piece, row_filter)
    censuses = {name: Census.of(table.columns[name]) for name in controls}
    return Survey(
        row_filter,
        len(table),
        float(np.abs(table.weights).sum()),
        _extremes(table.columns),
        _discrete(censuses),
        Fingerprint.of(list(table.columns.values()), table.weights),
    )


def _discrete(censuses: dict[str, Census]) -> dict[str, Census]:
    return {n: own for n, own in censuses.items() if len(own.values) <= constants.DISCRETE_VALUES}


def _extremes(columns: Columns) -> Columns:
    return {
        name: np.array([own.min(), own.max()] if len(own) else [], np.float64)
        for name, own in columns.items()
    }
