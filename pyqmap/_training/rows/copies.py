"""Rows that are exact copies of one event, and so must not count as several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.rows.hashes import row_hashes
from pyqmap._training.rows.sample import Table
from pyqmap._usable import MIN_ROWS


def merged(table: Table, controls: Sequence[str]) -> Table:
    """The table with each set of copies as one row, which has their total weight.

    Rows can also be equal by chance, if their columns are discrete or have point masses. So equal
    rows are taken for copies only if their numbers say so, or if they alone have some value of a
    continuous target.
    """
    hashes = row_hashes(list(table.columns.values()))
    if np.diff(np.sort(hashes)).all():
        return table
    _, first, index, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    copies = np.full(len(first), _times_listed(sizes))  # of one event, in each set of equal rows
    varying = {name: own[first] for name, own in table.columns.items() if (own != own[0]).any()}
    is_small = sizes <= constants.MAX_COPIES * np.median(sizes)
    for name, values in varying.items():
        if name not in controls and len(varying) > 1:
            copies = np.where(_are_unique(values) & is_small, sizes, copies)
    order, kept_as = np.argsort(index, kind="stable"), np.empty(len(table), np.intp)
    places = np.arange(len(table))
    within_set = places - (np.cumsum(sizes) - sizes)[index[order]]
    kept_as[order] = order[places - within_set % copies[index[order]]]
    weights = np.bincount(kept_as, table.weights, len(table)).astype(np.float64)
    if np.count_nonzero(weights) < MIN_ROWS:
        return table
    return replace(table, weights=weights).select(weights != 0)


def _times_listed(sizes: NDArray[np.intp]) -> int:
    """How many times the table seems to list each event, from the sizes of its sets of equal rows.

    That is the first size that is far too common, such as 3 if it was listed three times, or 1.
    Among independent events, the size of each set is a Poisson number. Whatever their means, the
    numbers `f` of sets with `k` rows then obey `f[k]² <= 1.5 f[k - 1] f[k + 1]`, but for noise.
    """
    f = np.bincount(sizes, minlength=3)[1:].astype(float)
    neighbours = np.append(f, 0) + 3
    is_common = f[1:] ** 2 > constants.REPEATED_SIZE * neighbours[:-2] * neighbours[2:]
    return int(is_common.argmax()) + 2 if is_common.any() else 1


def _are_unique(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of the values occur once. None counts if they lie on a grid, where chance decides."""
    distinct, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    gaps = np.diff(distinct.astype(float))
    is_even = np.isclose(gaps[1:], gaps[:-1], rtol=0.01, atol=0)
    if len(distinct) < MIN_ROWS or is_even.mean() > constants.EVEN_GAPS:
        return np.zeros(len(values), bool)
    return np.asarray(counts[index] == 1)
