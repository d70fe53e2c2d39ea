"""The shares of events beyond the data's far quantiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyqmap._model import on_atoms
from pyqmap._validation.efficiencies import Efficiency, passing
from pyqmap._validation.statistics import Sums, Three
from pyqmap._validation.verdicts import RATIO_FALSE_ALARMS
from pyqmap._weighted import Weighted, effective_rows, weighted_quantiles

SHARES = 0.03, 0.01, 0.003, 0.001
_FEWEST = 10  # effective events that a share must promise in each sample
_FURTHEST = 3.2  # the factor by which ties may take a share from its nominal one


@dataclass(frozen=True)
class TailCut:
    """The events at or beyond a value, without those on an atom."""

    end: str  # "low" or "high"
    nominal: float
    value: float
    atoms: Sequence[float]

    def count(self, column: Weighted) -> Sums:
        values = column.values.astype(np.float64, copy=False)
        beyond = values >= self.value if self.end == "high" else values <= self.value
        return passing(beyond & ~on_atoms(values, self.atoms), column.weights)


Tails = list[tuple[TailCut, Efficiency]]


def tails(columns: Three[Weighted], n_columns: int, atoms: Sequence[float] = ()) -> Tails:
    """The tails of all `n_columns` columns of a report share one chance of a false alarm."""
    events = min(effective_rows(column.weights) for column in columns)
    shares = [share for share in SHARES if share * events >= _FEWEST * (1 - 1e-9)]
    chance = RATIO_FALSE_ALARMS / (2 * len(SHARES) * n_columns)
    cuts = [cut for end in ("low", "high") for cut in _cuts(columns.data, end, shares, atoms)]
    return [(cut, Efficiency(Three(*map(cut.count, columns)), chance)) for cut in cuts]


def _cuts(
    data: Weighted, end: str, shares: Sequence[float], atoms: Sequence[float]
) -> list[TailCut]:
    """Where values tie, the cut takes or leaves them all, whichever comes nearer its share."""
    sign, rest = (-1 if end == "high" else 1), data.select(~on_atoms(data.values, atoms))
    off_atoms = rest.weights.sum() / data.weights.sum()
    shares = [share for share in shares if share < off_atoms / 2]
    marks = weighted_quantiles(sign * rest.values, rest.weights, np.divide(shares, off_atoms))
    found: dict[float, TailCut] = {}
    for nominal, mark in zip(shares, marks.tolist(), strict=True):
        options = []
        for value in mark, math.nextafter(mark, -math.inf):
            cut = TailCut(end, nominal, sign * value + 0.0, atoms)
            if (share := float(cut.count(data).shares()[0][1])) > 0:
                options.append((max(share / nominal, nominal / share), share, cut))
        if options and (best := min(options, key=lambda option: option[0]))[0] < _FURTHEST:
            found.setdefault(best[1], best[2])
    return list(found.values())
