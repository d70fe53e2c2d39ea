"""Rows in memory: a table of the user's columns, and a sample as a learner sees it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Circle, Control, Grid
from pyqmap._training import constants
from pyqmap._training.rows.hashes import Hashes, mixed
from pyqmap._training.rows.many import ManyValues
from pyqmap._usable import Columns

Floats = NDArray[np.float64]
Groups = NDArray[np.uint16]
Circles = Mapping[int, Circle]  # by the number of the input


@dataclass(frozen=True)
class Table:
    """Finite rows. `ids` look random, and are the same in every pass and in the pilot."""

    columns: Columns
    weights: Floats  # signed, and never zero
    ids: Hashes

    def __len__(self) -> int:
        return len(self.weights)

    def select(self, rows: NDArray[Any] | slice) -> "Table":
        rows = _as_indexes(rows)
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Table(columns, self.weights[rows], self.ids[rows])

    @staticmethod
    def joined(pieces: Sequence["Table"]) -> "Table":
        columns = {n: np.concatenate([own.columns[n] for own in pieces]) for n in pieces[0].columns}
        weights = np.concatenate([own.weights for own in pieces])
        return Table(columns, weights, np.concatenate([own.ids for own in pieces]))


@dataclass(frozen=True)
class StageRows:
    """Some rows of one sample, with the inputs and the target of the stage that is being fitted."""

    features: Floats  # (n, m): the controls, then the earlier targets; m may be 0
    values: Floats  # (n,)
    weights: Floats  # (n,): signed, never zero, of order 1, with a positive total
    ids: Hashes
    groups: Groups  # near copies of a row share its group
    support: tuple[float, float] = (-math.inf, math.inf)  # mapping clips the quantiles to this
    grid: Grid | None = None  # that the values lay on, before they were spread over its cells
    controls: tuple[Control, ...] = ()  # resolved: what the first columns of `features` are
    many: tuple[ManyValues, ...] = ()  # the controls whose values may each get a term
    circles: Circles = field(default_factory=dict)  # of the periodic controls and earlier targets

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def is_held(self) -> NDArray[np.bool_]:
        """Which rows are held out of training, to judge it."""
        return np.asarray(self.groups % constants.HELD_OUT_FOLDS == 0)

    def select(self, rows: NDArray[Any] | slice) -> Self:
        rows = _as_indexes(rows)
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    @staticmethod
    def joined(pieces: Sequence["StageRows"]) -> "StageRows":
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(own, name) for own in pieces]) for name in _BY_ROW
        }
        return replace(pieces[0], **arrays)


_BY_ROW = "features", "values", "weights", "ids", "groups"


def _as_indexes(rows: NDArray[Any] | slice) -> NDArray[Any] | slice:
    """NumPy picks rows several times as fast by their numbers as by a random mask."""
    return np.flatnonzero(rows) if isinstance(rows, np.ndarray) and rows.dtype == bool else rows


def draws(ids: Hashes, *purpose: int) -> Floats:
    """For each row, a number from (0, 1) that depends on its id and on the purpose alone."""
    salt = mixed([np.array([number], np.uint64) for number in purpose])
    return np.asarray(((mixed([ids ^ salt]) >> np.uint64(12)) + 0.5) * 2.0**-52)


def is_held_out(pilot: StageRows) -> NDArray[np.bool_]:
    """Which rows are held out. None are in a pilot so small that it needs them all to train on."""
    is_held = pilot.is_held
    if len(pilot) < constants.FEW_ROWS / 2 or not pilot.weights[~is_held].sum() > 0:
        return np.zeros(len(pilot), bool)
    return is_held
