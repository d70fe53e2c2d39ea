"""A function's term for each value of one control."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.rows.cells import Cells, histogram
from pyqmap._training.rows.many import ManyValues
from pyqmap._training.rows.sample import Floats
from pyqmap._weighted import normal_scores

_STRIDE = np.uint16(0.618 * constants.GROUPS)  # so that the values in a group draw far apart


@dataclass(frozen=True, eq=False)
class ValueTable:
    """What the rows and the prior say of the term, in each slot of the `control`."""

    control: ManyValues
    means: Floats  # [side, slot]
    covariances: Floats  # [side, side, slot]: of the errors of `means`
    information: Floats  # [side, slot]: that of the rows alone
    pulls: Floats  # [side, slot]: the sum of the scores that the prior keeps `means` from following
    row_variances: Floats  # [side, slot]: that of a measurement by one row
    jitters: bool = False

    @property
    def variances(self) -> Floats:
        """`[side, slot]`: the squared errors of `means`."""
        return np.asarray(np.einsum("ssk->sk", self.covariances))

    def __call__(self, chunk: Chunk) -> Floats:
        """The term in each row. If it `jitters`, each row gets a draw from its posterior.

        A value's location follows its own few rows, which then lie too close to it. Around the
        draws they scatter as they do around the truth, so widths and shapes come out right.
        """
        slots = slots_of(self.control, chunk)
        terms = self.means[chunk.side].take(slots)
        if self.jitters:
            draws = _draws().take((chunk.groups + _STRIDE * slots) % constants.GROUPS)
            terms += np.sqrt(self.variances[chunk.side]).take(slots) * draws
        return np.asarray(terms)


def slots_of(control: ManyValues, chunk: Chunk) -> Cells:
    return chunk.memo(control, lambda own: control.slots(own.features[:, control.feature]))


def sums_by_value(control: ManyValues, chunk: Chunk, by_row: Floats) -> Floats:
    return histogram([slots_of(control, chunk)], [control.n_slots], by_row)


@cache
def _draws() -> Floats:
    """Normal numbers. Rows choose one by their group, which is random but shared by near copies."""
    return normal_scores((np.arange(constants.GROUPS) + 0.5) / constants.GROUPS)
