"""Find the wide gaps among a variable's values."""

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats


def wide_gaps(ordered: Floats, rows: Floats | None = None) -> Floats:
    """`[gap, end]`: the two values on either side of each wide gap, in increasing order.

    `ordered` is sorted. If `rows` is given, the values are distinct and it says how often each
    occurs. A gap is wide if it is a noticeable share of the range, and so much wider than the
    spacing on its denser side that chance cannot explain it. The crack between a barrel and an
    endcap is one, and so is the way to a sentinel or to a single wild value. The steps of a
    rounded variable are not.
    """
    if rows is None:
        starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
        ordered, rows = ordered[starts], np.diff(starts, append=len(ordered)).astype(float)
    if len(ordered) < 3:
        return np.empty((0, 2))
    widths, last = np.diff(ordered), len(ordered) - 1
    outer = int(constants.GAP_OUTER_SHARE * len(ordered))
    extent = ordered[last - outer] - ordered[outer]
    below = np.flatnonzero(widths > constants.GAP_WIDTH * extent)
    above = below + 1
    spacing = np.minimum(
        _spacing(ordered, np.maximum(below - constants.GAP_NEIGHBOURS, 0), below),
        _spacing(ordered, above, np.minimum(above + constants.GAP_NEIGHBOURS, last)),
    )
    with np.errstate(over="ignore"):
        steps = np.minimum(widths[below] / spacing, 2 * constants.GAP_SPACINGS)
    lacking = steps * np.minimum(rows[below], rows[above])  # the rows that would fill the gap
    is_wide = steps > constants.GAP_SPACINGS
    is_wide |= (steps > constants.GAP_STEPS) & (lacking > constants.GAP_ROWS)
    return np.column_stack([ordered[below[is_wide]], ordered[above[is_wide]]])


def _spacing(ordered: Floats, first: NDArray[np.intp], last: NDArray[np.intp]) -> Floats:
    """The mean distance between the values from `first` to `last`.

    It is infinite if they are too few to tell, unless the variable has hardly more.
    """
    count = last - first
    is_enough = count >= min(constants.GAP_NEIGHBOURS, (len(ordered) - 1) // 2)
    return np.where(is_enough, (ordered[last] - ordered[first]) / np.maximum(count, 1), np.inf)
