"""A function of the features for each sample, held as a common part and a difference."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from pyqmap._model import Forest
from pyqmap._training.learner import Floats
from pyqmap._training.shared.pool import Pool

COMMON, DIFFERENCE = 0, 1


class Surface:
    """Sample `s` has `constants[s] + common + (s - pivot) * difference`.

    Each of the two is a sum of tables and forests. `values` follows the result on the pool's rows.
    """

    def __init__(self, pool: Pool, constants: Sequence[float] | Floats | None = None) -> None:
        self.pool = pool
        self.constants = np.zeros(len(pool.rows)) if constants is None else np.array(constants)
        self.pivot = 0.0
        self.tables: dict[tuple[int, ...], Floats] = {}  # {features: [COMMON or DIFFERENCE, cell]}
        self.forests: tuple[list[Forest], list[Forest]] = [], []
        self.values = pool.by_row(self.constants)

    @property
    def levers(self) -> Floats:
        """For each sample, the coefficient of the difference."""
        return np.arange(len(self.pool.rows), dtype=np.float64) - self.pivot

    def by_sample(self, table: Floats) -> Floats:
        """`[sample, cell]` from `[COMMON or DIFFERENCE, cell]`."""
        return np.asarray(table[COMMON] + self.levers[:, None] * table[DIFFERENCE])

    @property
    def varies(self) -> bool:
        return bool(self.tables) or any(self.forests)

    def trees(self, part: int) -> int:
        return sum(len(forest.tree_leaves) for forest in self.forests[part])

    def repivot(self, pivot: float) -> None:
        """Divide the same functions in another way, unless the difference has trees already."""
        if not self.forests[DIFFERENCE]:
            for table in self.tables.values():
                table[COMMON] += (pivot - self.pivot) * table[DIFFERENCE]
            self.pivot = pivot

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.constants, twin.values = self.constants.copy(), self.values.copy()
        twin.tables = {key: table.copy() for key, table in self.tables.items()}
        twin.forests = list(self.forests[COMMON]), list(self.forests[DIFFERENCE])
        return twin

    def move_back(self, earlier: Self, share: float) -> None:
        """Undo a share of all that was added since `earlier` was copied from this surface."""
        earlier.repivot(self.pivot)
        kept = 1 - share
        self.constants = kept * self.constants + share * earlier.constants
        self.values += share * (earlier.values - self.values)
        tables = {key: kept * table for key, table in self.tables.items()}
        for key, table in earlier.tables.items():
            tables[key] = tables.get(key, 0) + share * table
        self.tables = {key: table for key, table in tables.items() if table.any()}
        for own, old in zip(self.forests, earlier.forests, strict=True):
            own[len(old) :] = [replace(f, value=kept * f.value) for f in own[len(old) :] if kept]
