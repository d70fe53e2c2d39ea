"""The first pass over a table: what is known of all its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._parts import OfPart, Sums, added
from pyqmap._training import constants
from pyqmap._training.rows.fingerprint import Fingerprint
from pyqmap._training.rows.passes import Piece, chunks, usable
from pyqmap._training.rows.sample import Floats
from pyqmap._usable import Columns, RowFilter


class Census(NamedTuple):
    """The values of a discrete control, in increasing order, and how many rows have each."""

    values: Floats
    rows: NDArray[np.float64]


@dataclass(frozen=True)
class Survey:
    """Of the usable rows. Surveys add up."""

    row_filter: RowFilter
    rows: int
    weight: float  # the sum of the weights' sizes
    extremes: Columns  # each column's least and greatest value, or nothing
    censuses: dict[str, Census]  # of the controls that have few values
    fingerprint: Fingerprint

    @property
    def mean_weight(self) -> float:
        return self.weight / self.rows

    def __add__(self, other: "Survey") -> "Survey":
        both = {name: np.append(own, other.extremes[name]) for name, own in self.extremes.items()}
        censuses = {}
        for name in filter(other.censuses.__contains__, self.censuses):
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


def surveying(table_name: str, controls: Sequence[str]) -> OfPart:
    """Its sums are one `Survey`, or nothing for a table without rows."""
    return partial(_of_part, table_name, controls)


def _of_part(
    table_name: str, controls: Sequence[str], number: int, pieces: Iterator[Piece], threads: int
) -> Sums:
    return added([_of_chunk(table_name, controls, chunk)] for chunk in chunks(pieces))


def _of_chunk(table_name: str, controls: Sequence[str], piece: Piece) -> Survey:
    row_filter = RowFilter(table_name)
    table, censuses = usable(piece, row_filter), {}
    for name in controls:
        values, rows = np.unique(table.columns[name], return_counts=True)
        censuses[name] = Census(values.astype(float), rows.astype(float))
    return Survey(
        row_filter,
        len(table),
        float(np.abs(table.weights).sum()),
        _extremes(table.columns),
        _discrete(censuses),
        Fingerprint.of(list(table.columns.values())),
    )


def _discrete(censuses: dict[str, Census]) -> dict[str, Census]:
    return {n: own for n, own in censuses.items() if len(own.values) <= constants.DISCRETE_VALUES}


def _extremes(columns: Columns) -> Columns:
    return {
        name: np.array([own.min(), own.max()] if len(own) else [], np.float64)
        for name, own in columns.items()
    }
