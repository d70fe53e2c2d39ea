"""Random numbers that no user's samples were made with."""

import numpy as np

_SALT = 0x9F4A_C3B1_7D25_E86B


def generator(*seeds: int) -> np.random.Generator:
    """A plain seed such as 0 may have generated a column, and rows picked by it would be biased."""
    return np.random.default_rng([_SALT, len(seeds), *seeds])
