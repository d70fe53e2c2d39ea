"""Relations `a >= b` that hold in every row of the data, and that the correction breaks."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from pyqmap._validation.samples import Samples

_FIRST_ROWS = 100  # which rule out nearly every pair


class Ordering(NamedTuple):
    greater: str
    lesser: str
    before: float  # the shares of the simulation that break it
    after: float


def broken_orderings(
    samples: Samples, inputs: Sequence[str], targets: Sequence[str]
) -> list[Ordering]:
    """The worst first."""
    found, data = [], samples.data.columns
    for a, b in permutations(inputs, 2):
        if (a in targets or b in targets) and all(
            (data[a][rows] >= data[b][rows]).all() for rows in (slice(_FIRST_ROWS), slice(None))
        ):
            before, after = (
                float(np.average(s.columns[a] < s.columns[b], weights=np.abs(s.weights)))
                for s in samples[:2]
            )
            found += [Ordering(a, b, before, after)] * (after > 0)
    return sorted(found, key=lambda ordering: -ordering.after)
