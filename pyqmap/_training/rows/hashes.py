"""Hashes of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def row_hashes(columns: Sequence[NDArray[Any]]) -> Hashes:
    """A hash of each row's exact values, whatever their types."""
    words = [(column.astype(np.float64) + 0.0).view(np.uint64) for column in columns]
    # A round number has all its bits at the top, from where a product would lose them.
    return mixed([word ^ (word >> np.uint64(32)) for word in words])


def mixed(words: Sequence[NDArray[np.unsignedinteger]]) -> Hashes:
    """The hash that docs/file-format.md gives for fingerprints."""
    state = np.ones(len(words[0]), np.uint64)
    for word in words:
        state ^= word
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            state *= np.uint64(multiplier)
            state ^= state >> np.uint64(29)
    return state
