"""Choices of rows that depend only on the number of rows, so that a report can be repeated."""

import numpy as np
from numpy.typing import NDArray

from pyqmap._validation.samples.table import Integers

PICTURE_ROWS = 500_000  # of each sample, for profiles, shifts, correlations and the classifier
_BLOCK = 32  # neighbouring rows, such as the objects of one event, that go to the same fold


def spaced_rows(n_rows: int, limit: int) -> Integers | slice:
    """All rows if there are at most `limit`, or else a random one of each of `limit` stretches."""
    if n_rows <= limit:
        return slice(None)
    starts = np.arange(limit + 1) * n_rows // limit
    return starts[:-1] + (np.random.default_rng(0).random(limit) * np.diff(starts)).astype(np.intp)


def folds(n_rows: int, n_folds: int) -> NDArray[np.uint8]:
    """The fold of each row. Blocks of rows are dealt at random to folds of equal size."""
    block = int(np.clip(n_rows // 500, 1, _BLOCK))
    n_blocks = (n_rows + block - 1) // block
    dealt = np.random.default_rng(n_folds).permutation(n_blocks) % n_folds
    return np.repeat(dealt.astype(np.uint8), block)[:n_rows]
