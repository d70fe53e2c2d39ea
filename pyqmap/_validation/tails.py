"""The shares of events in the far tails of the data's fitted distribution."""

import numpy as np

from pyqmap._validation.findings import TailShares, Three
from pyqmap._validation.samples import Samples
from pyqmap._validation.statistics import Floats
from pyqmap._weighted import effective_rows

_SHARES = np.array([0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5])
_FEWEST = 10  # effective events that a share should have beyond it


def tail_shares(levels: Three[Floats], samples: Samples) -> TailShares:
    """`levels` are the events' places in that distribution, so the conditions drop out."""
    events = min(effective_rows(sample.weights) for sample in samples)
    shares = _SHARES[_SHARES * events >= _FEWEST]
    found = []
    for places, sample in zip(levels, samples, strict=True):
        own = np.empty((2, 2, len(shares)))
        weights = sample.weights / sample.weights.sum()
        for end, outwards in enumerate((places, 1 - places)):
            for index, share in enumerate(shares):
                beyond = weights[outwards < share]
                own[end, :, index] = beyond.sum(), np.sqrt(np.square(beyond).sum())
        found.append(own)
    return TailShares(shares, Three(*found))
