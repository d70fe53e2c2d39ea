"""A function of the features for each sample, held as a common part and a difference."""

from collections.abc import Sequence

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
        return np.arange(len(self.pool.rows)) - self.pivot

    def by_sample(self, table: Floats) -> Floats:
        """`[sample, cell]` from `[COMMON or DIFFERENCE, cell]`."""
        return np.asarray(table[COMMON] + self.levers[:, None] * table[DIFFERENCE])

    def varies(self, part: int) -> bool:
        return bool(self.forests[part]) or any(t[part].any() for t in self.tables.values())

    def trees(self, part: int) -> int:
        return sum(len(forest.tree_leaves) for forest in self.forests[part])

    def repivot(self, pivot: float) -> None:
        """Divide the same functions in another way, unless the difference has trees already."""
        if not self.forests[DIFFERENCE]:
            for table in self.tables.values():
                table[COMMON] += (pivot - self.pivot) * table[DIFFERENCE]
            self.pivot = pivot
