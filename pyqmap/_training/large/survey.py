"""The first pass over a large sample: what is known of all its rows, and a random few of them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pyqmap._parts import Sums
from pyqmap._training.fingerprint import fingerprint, joint_fingerprint
from pyqmap._training.large.passes import Passes, Piece, joined, rows_of, size_of, usable
from pyqmap._training.learner import Place
from pyqmap._usable import Columns, RowFilter


@dataclass(frozen=True)
class Survey:
    row_filter: RowFilter
    rows: int  # that are usable
    extremes: Columns  # each column's least and greatest value, or nothing
    fingerprint: dict[str, str]

    def __add__(self, other: "Survey") -> "Survey":
        both = {n: np.append(own, other.extremes[n]) for n, own in self.extremes.items()}
        prints = joint_fingerprint([self.fingerprint, other.fingerprint])
        return Survey(
            self.row_filter + other.row_filter, self.rows + other.rows, _extremes(both), prints
        )


def surveyed(passes: Passes, side: int, name: str, share: float) -> tuple[Survey, Piece]:
    """With about this share of the usable rows."""
    sums = passes.total(side, partial(_of_chunk, name, share))
    if not sums:
        raise ValueError(f"{name} has no rows")
    return sums[0], joined(sums[1])


def _of_chunk(name: str, share: float, piece: Piece, place: Place) -> Sums:
    piece = usable(piece, row_filter := RowFilter(name))
    columns, size = piece[0], size_of(piece)
    survey = Survey(row_filter, size, _extremes(columns), fingerprint(list(columns.values())))
    return [survey, [rows_of(piece, np.random.default_rng(place).random(size) < share)]]


def _extremes(columns: Columns) -> Columns:
    return {
        name: np.array([own.min(), own.max()] if len(own) else [], np.float64)
        for name, own in columns.items()
    }
