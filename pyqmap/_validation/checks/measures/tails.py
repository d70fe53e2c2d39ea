"""The shares of events beyond the data's far quantiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyqmap._model import on_atoms
from pyqmap._validation.checks.measures.efficiency import Efficiency
from pyqmap._validation.checks.measures.limits import RATIO_FALSE_ALARMS
from pyqmap._validation.checks.measures.outcomes import Outcomes
from pyqmap._validation.samples.table import BeforeAfterData
from pyqmap._weighted import Weighted, effective_rows, weighted_quantiles

_SHARES = 0.03, 0.01, 0.003, 0.001
_FEWEST = 10  # effective events that each sample must be expected to have beyond a cut
_FURTHEST = 3.2  # A cut is dropped if ties take its share this factor from the nominal one.


@dataclass(frozen=True)
class TailCut:
    """Selects the events at or beyond a value, without those on an atom."""

    end: str  # "low" or "high"
    nominal: float  # the share of the data that the cut aims at
    value: float
    atoms: Sequence[float]

    def outcomes(self, column: Weighted) -> Outcomes:
        values = column.values.astype(np.float64, copy=False)
        beyond = values >= self.value if self.end == "high" else values <= self.value
        return Outcomes.of(beyond & ~on_atoms(values, self.atoms), column.weights)


class TailShare(NamedTuple):
    """One cut of a tail, and the shares of events beyond it."""

    cut: TailCut
    efficiency: Efficiency
    at_fixed_conditions: bool  # whether the cut is on a target's levels, and not on its values

    @property
    def words(self) -> str:
        words = f"{self.cut.end} {100 * self.cut.nominal:g}%"
        return f"{words} at fixed conditions" if self.at_fixed_conditions else words

    def add_replica(self, column: Weighted) -> None:
        self.efficiency.add_replica(self.cut.outcomes(column))


def tail_shares(
    columns: BeforeAfterData[Weighted],
    n_judged: int,
    atoms: Sequence[float] = (),
    at_fixed_conditions: bool = False,
) -> list[TailShare]:
    """Both tails of a column. Those of a report's `n_judged` columns share the false alarms."""
    events = min(effective_rows(column.weights) for column in columns)
    shares = [share for share in _SHARES if share * events >= _FEWEST * (1 - 1e-9)]
    false_alarm = RATIO_FALSE_ALARMS / (2 * len(_SHARES) * n_judged)
    return [
        TailShare(cut, Efficiency(columns.map(cut.outcomes), false_alarm), at_fixed_conditions)
        for end in ("low", "high")
        for cut in _cuts(columns.data, end, shares, atoms)
    ]


def _cuts(
    data: Weighted, end: str, shares: Sequence[float], atoms: Sequence[float]
) -> list[TailCut]:
    """The cuts that leave about these shares of the data beyond them, at one end.

    Where values tie, a cut takes them all or leaves them all, whichever comes nearer its share.
    Of cuts that select the same events, only the first is kept.
    """
    sign = -1 if end == "high" else 1
    rest = data.select(~on_atoms(data.values, atoms))
    off_atoms = rest.weights.sum() / data.weights.sum()
    shares = [share for share in shares if share < off_atoms / 2]
    marks = weighted_quantiles(sign * rest.values, rest.weights, np.divide(shares, off_atoms))
    by_share: dict[float, TailCut] = {}
    for nominal, mark in zip(shares, marks.tolist(), strict=True):
        options = []
        for value in mark, math.nextafter(mark, -math.inf):
            cut = TailCut(end, nominal, sign * value + 0.0, atoms)  # adding 0.0 turns -0.0 into 0.0
            share = cut.outcomes(data).share(passing=True)
            if share > 0:
                options.append((max(share / nominal, nominal / share), share, cut))
        if options:
            factor, share, cut = min(options, key=lambda option: option[0])
            if factor < _FURTHEST:
                by_share.setdefault(share, cut)
    return list(by_share.values())
