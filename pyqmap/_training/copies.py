"""Rows that are copies of one event, exactly or nearly, and so must not count as several."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.bins import is_continuous
from pyqmap._training.fingerprint import row_hashes
from pyqmap._training.learner import Floats, Sample
from pyqmap._usable import MIN_ROWS


def merged(sample: Sample) -> Sample:
    """The sample with each set of equal rows as one row, which has their total weight.

    Rows can also be equal by chance, if the target is rounded or has a point mass. So a set counts
    as copies only if it is small, and no other row has its value of the target. Without an input
    that varies, nothing could tell the two apart, and every row counts.
    """
    _, value_index, with_value = np.unique(sample.values, return_inverse=True, return_counts=True)
    if len(with_value) == len(sample.values) or not np.ptp(sample.features, axis=0).any():
        return sample
    hashes = row_hashes([*sample.features.T, sample.values])
    _, first, row_index, equal = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    are_copies = (equal == with_value[value_index[first]]) & (equal <= constants.MAX_COPIES)
    kept_as = np.where(are_copies[row_index], first[row_index], np.arange(len(hashes)))
    weights = np.bincount(kept_as, sample.weights, len(hashes))
    kept = weights != 0
    if kept.sum() < MIN_ROWS:
        return sample
    return replace(sample, weights=weights / np.abs(weights[kept]).mean()).select(kept)


def neighbour_groups(features: Floats) -> NDArray[np.uint16]:
    """For each row a random group, which it shares with any row that has nearly its inputs.

    The inputs are cut into about as many cells as there are rows, and a cell stays together.
    Correlated inputs crowd some cells, which are cut again. Where the inputs are discrete, or a
    cell stays crowded, equal inputs are no sign of a copy, and each row goes its own way.
    """
    rows = len(features)
    cells = row_hashes([np.arange(rows)])
    if any(map(is_continuous, features.T)):
        varying = [column for column in features.T if np.ptp(column) > 0]
        ordered, crowded = [np.sort(column) for column in varying], np.arange(rows)
        slices = _slices([int(np.count_nonzero(np.diff(column))) + 1 for column in ordered], rows)
        cells = ~cells  # unlike the hash of any cell
        while len(crowded) and slices <= rows:
            cuts = zip((_cuts(column, slices) for column in ordered), varying, strict=True)
            joint = row_hashes([np.searchsorted(own, column[crowded]) for own, column in cuts])
            _, index, counts = np.unique(joint, return_inverse=True, return_counts=True)
            roomy = counts[index] <= constants.MAX_COPIES
            cells[crowded[roomy]] = joint[roomy]
            crowded, slices = crowded[~roomy], slices * constants.FINER_CELLS
    return (cells % np.uint64(constants.GROUPS)).astype(np.uint16)


def _cuts(ordered: Floats, slices: int) -> Floats:
    """The last value of each slice of about equal rows. None ends between near copies."""
    padded = np.pad(ordered, constants.MAX_COPIES, mode="reflect", reflect_type="odd")
    reach = 2 * constants.MAX_COPIES
    usual = (padded[reach:] - padded[:-reach]) / reach
    gaps = np.append(np.diff(ordered), np.inf)
    wide = np.flatnonzero(gaps > constants.COPY_GAP * usual)
    return ordered[wide[np.searchsorted(wide, np.arange(1, slices) * len(ordered) // slices)]]


def _slices(distinct: Sequence[int], cells: float) -> int:
    """How many slices of each input make `cells`, if none has more than its `distinct` values."""
    fewest, *others = sorted(distinct)
    even = cells ** (1 / len(distinct))
    return _slices(others, cells / fewest) if others and fewest < even else math.ceil(even)
