"""The tables that take an event's value to a row: see `csrc/kernel/ranks.hpp`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine import structs
from pyqmap._engine.groves import Grove, Indices
from pyqmap._model import ZERO_BAND, Forest, Missing

_MAX_POINTS = 1023  # keeps every table small, however many thresholds the forests have together

Points = NDArray[np.float64]


class Rows(NamedTuple):
    """Columns, and for each split the row of the events that go right."""

    columns: list[structs.Record]
    of_split: Indices
    first_rows: Indices  # of each column, and then the number of rows


def grid_points(forests: Sequence[Forest], n_inputs: int) -> list[Points]:
    """For each input, its thresholds or an even sample of them, padded to 2^steps - 1 points."""
    feature = np.concatenate([np.empty(0, np.uint8), *(forest.feature for forest in forests)])
    threshold = np.concatenate([np.empty(0), *(forest.threshold for forest in forests)])
    ends = np.cumsum(np.bincount(feature, minlength=n_inputs))
    grids = []
    for thresholds in np.split(threshold[np.argsort(feature, kind="stable")], ends)[:n_inputs]:
        points = _distinct(thresholds)
        if len(points) > _MAX_POINTS:
            points = points[np.arange(1, _MAX_POINTS + 1) * len(points) // (_MAX_POINTS + 1)]
        grids.append(_padded(points, 2 ** len(points).bit_length() - 1))
    return grids


def grid_record(arena: structs.Arena, points: Points) -> structs.Record:
    steps = len(points).bit_length()
    by_depth = [points[2**height - 1 :: 2 ** (height + 1)] for height in reversed(range(steps))]
    bits = (np.concatenate([[0.0], *by_depth]) + 0.0).view(np.uint64)
    heap = np.where(bits >= np.uint64(2**63), ~bits, bits | np.uint64(2**63))
    return arena.record(structs.GRID, heap=heap, steps=steps)


def rows_of(arena: structs.Arena, groves: Sequence[Grove], grids: Sequence[Points]) -> Rows:
    """The rows of these groves together."""
    kinds = np.concatenate([g.feature.astype(np.int64) * len(Missing) + g.missing for g in groves])
    threshold = np.concatenate([grove.threshold for grove in groves])
    of_split = np.empty(len(kinds), np.int64)
    columns, first_rows = [], [0]
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        feature, missing = divmod(kind, len(Missing))
        splits = np.flatnonzero(kinds == kind)
        thresholds = _distinct(threshold[splits])
        first_row = first_rows[-1]
        of_split[splits] = first_row + 1 + thresholds.searchsorted(threshold[splits])
        columns.append(_column(arena, feature, missing, thresholds, first_row, grids[feature]))
        first_rows.append(first_row + len(thresholds) + 1)
    return Rows(columns, of_split, np.array(first_rows))


def _column(
    arena: structs.Arena, feature: int, missing: int, thresholds: Points, first: int, points: Points
) -> structs.Record:
    # A value of rank r lies in (points[r - 1], points[r]].
    surely_below = np.concatenate([[0], thresholds.searchsorted(points, "right")])
    maybe_below = thresholds.searchsorted(_padded(points, len(points) + 1))
    steps = max(int((maybe_below - surely_below).max()), 0).bit_length()
    if missing == Missing.AS_ZERO:
        below_missing = int(thresholds.searchsorted(0.0))
    else:
        below_missing = 0 if missing in (Missing.NAN_LEFT, Missing.ZERO_LEFT) else len(thresholds)
    return arena.record(
        structs.COLUMN,
        input=feature,
        first_row=first,
        last_row=first + len(thresholds),
        row_of_rank=first + np.concatenate([surely_below, [below_missing]]),
        steps=steps,
        thresholds=_padded(thresholds, len(thresholds) + 2**steps),
        zero_band=ZERO_BAND if missing in (Missing.ZERO_LEFT, Missing.ZERO_RIGHT) else -1.0,
        missing_row=first + below_missing,
    )


def _distinct(values: Points) -> Points:
    """`np.unique`, whose first call spends longer on imports than a whole layout takes."""
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def _padded(points: Points, length: int) -> Points:
    return np.concatenate([points, np.full(length - len(points), np.inf)])
