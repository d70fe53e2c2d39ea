"""Recognise the values that mark a missing measurement."""

import numpy as np

from pyqmap._model import as_float32
from pyqmap._model.limits import MAX_ATOMS
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats


def find_sentinels(values: Floats) -> list[float]:
    """The values that stand for "not measured", such as -999, 9999, or -1 among positive values.

    They repeat, and are either further from the other values than those span, or the only negative
    ones. Zero is always a measurement.
    """
    distinct, counts = np.unique(values, return_counts=True)
    found: list[float] = []
    for order in slice(None), slice(None, None, -1):
        ordered, rows, most = distinct[order], counts[order], 0
        for count in range(1, min(MAX_ATOMS + 1, len(distinct) - 2)):
            rest, last = ordered[count:], ordered[count - 1]
            gap, span = abs(rest[0] - last), abs(rest[len(rest) * 9 // 10] - rest[0])
            is_far = gap > max(abs(rest[-1] - rest[0]), constants.FAR * span / len(rest))
            is_far |= gap > constants.FAR * span
            is_negative = last < 0 <= rest[0]
            if rows[count - 1] >= constants.MASS_ROWS:
                most = count if is_far or is_negative else most
            elif is_far and is_negative:
                most = count
        found += ordered[:most].tolist()
    twins = {as_float32(value) for value in found if as_float32(value) != value}
    return sorted(set(found) - twins - {0.0})
