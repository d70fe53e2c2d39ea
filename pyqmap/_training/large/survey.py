"""The first pass over a large sample: what is known of all its rows, and a random few of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pyqmap._parts import Parts, Sums, added
from pyqmap._seeds import generator
from pyqmap._training import constants
from pyqmap._training.fingerprint import fingerprint, joint_fingerprint
from pyqmap._training.large.passes import (
    Passes,
    Piece,
    joined,
    rows_of,
    size_of,
    usable,
    weights_of,
)
from pyqmap._training.learner import Floats, Place
from pyqmap._usable import Columns, RowFilter


@dataclass(frozen=True)
class Survey:
    row_filter: RowFilter
    rows: int  # that are usable
    moments: Floats  # the sum of their weights, and of the squares
    extremes: Columns  # each column's least and greatest value, or nothing
    fingerprint: dict[str, str]

    def __add__(self, other: "Survey") -> "Survey":
        both = {n: np.append(own, other.extremes[n]) for n, own in self.extremes.items()}
        prints = joint_fingerprint([self.fingerprint, other.fingerprint])
        return Survey(
            self.row_filter + other.row_filter,
            self.rows + other.rows,
            self.moments + other.moments,
            _extremes(both),
            prints,
        )


class Size(NamedTuple):
    """Of a sample. All but the first are of its usable rows."""

    given: int
    rows: int
    sizes: float  # the sum of the weights' sizes
    share: float  # that the pilot takes of the rows of ordinary weight


def measured(parts: Parts) -> Size:
    given, rows, sizes = parts.total(_sizes, 1, lambda _: None)
    return Size(given, rows, sizes, min(constants.PILOT_ROWS / max(rows, 1), 1.0))


def _sizes(number: int, pieces: Iterator[Piece], threads: int) -> Sums:
    def of_piece(piece: Piece) -> Sums:
        weights = weights_of(usable(piece, RowFilter("")))
        return [size_of(piece), len(weights), float(np.abs(weights).sum())]

    return added([[0, 0, 0.0], *map(of_piece, pieces)])


def surveyed(passes: Passes, sizes: Mapping[str, Size]) -> list[tuple[Survey, Piece]]:
    """With their pilots. A heavy row is likelier to be in one, and then weighs so much less."""
    for name in (name for name, size in sizes.items() if not size.given):
        raise ValueError(f"{name} has no rows")
    found = passes.totals(
        {side: partial(_of_chunk, *own) for side, own in enumerate(sizes.items())}
    )
    return [(survey, joined(pieces)) for survey, pieces in found]


def _of_chunk(name: str, size: Size, piece: Piece, place: Place) -> Sums:
    piece = usable(piece, row_filter := RowFilter(name))
    columns, weights = piece[0], weights_of(piece)
    relative = weights / (size.sizes / size.rows) if size.rows else weights
    moments = np.array([relative.sum(), relative @ relative])
    prints = fingerprint(list(columns.values()))
    survey = Survey(row_filter, len(weights), moments, _extremes(columns), prints)
    favours = np.clip(np.abs(relative) / constants.HEAVY_ROW, 1, 1 / size.share)
    is_taken = generator(*place).random(len(weights)) < size.share * favours
    return [survey, [rows_of((columns, weights / favours), is_taken)]]


def _extremes(columns: Columns) -> Columns:
    return {
        name: np.array([own.min(), own.max()] if len(own) else [], np.float64)
        for name, own in columns.items()
    }
