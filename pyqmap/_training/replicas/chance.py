"""The random numbers of one replica of one fit."""

from collections import defaultdict

import numpy as np


class Chance:
    """What the fit's functions each lose of one trend adds up, so they share some of their luck.

    `sign` is that of every bias, which thus widens the replicas and does not move them. `lots` has
    a uniform number for each set of inputs, which decides whether small errors in those are kept.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.sign = rng, int(rng.choice([-1, 1]))
        self.lots = defaultdict[frozenset[int], float](rng.random)
