"""Random numbers for picking rows, independent of those in the user's samples."""

import numpy as np

_SALT = 0x9F4A_C3B1_7D25_E86B


def generator(*seeds: int) -> np.random.Generator:
    """A generator from these seeds and a fixed salt.

    The user may have made a column with `default_rng(0)`. Picking rows with that same stream would
    pick them by that column's values.
    """
    return np.random.default_rng([_SALT, len(seeds), *seeds])
