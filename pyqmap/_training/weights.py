"""Rescale weights so that they count rows, without changing any conditional distribution.

A factor that depends on the controls alone leaves the target's distribution at fixed controls as
it is. Of all such factors, `c = Σw / Σw²` over the rows nearby gives the most effective rows, and
makes the weights add up to that number in every region.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from pyqmap._training import constants
from pyqmap._training.bins import bin_thresholds
from pyqmap._training.learner import Floats
from pyqmap._usable import Columns
from pyqmap._weighted import effective_rows


def counting(weights: Floats) -> Floats:
    """The weights, scaled to add up to the effective number of rows."""
    return np.asarray(weights * (weights.sum() / np.square(weights).sum()))


def balanced(weights: Floats, controls: Sequence[Floats]) -> Floats:
    """The weights times a factor for each bin of each control, set for one control at a time."""
    return counting(_balance(weights, controls)[0])


class Balance(NamedTuple):
    """The factors that `balanced` finds on some rows, for others. They give a mean size of 1."""

    tables: Mapping[str, tuple[Floats, Floats]]  # for a control, its thresholds and its factors
    largest: float
    scale: float

    @classmethod
    def of(cls, weights: Floats, controls: Columns) -> Self:
        largest = float(np.abs(weights).max())
        found, tables = _balance(weights / largest, [c.astype(float) for c in controls.values()])
        return cls(dict(zip(controls, tables, strict=False)), largest, 1 / np.abs(found).mean())

    def __call__(self, weights: Floats, columns: Columns) -> Floats:
        weights = weights / self.largest * self.scale
        for name, (thresholds, factors) in self.tables.items():
            weights *= factors[np.searchsorted(thresholds, columns[name])]
        return weights


def _balance(
    weights: Floats, controls: Sequence[Floats]
) -> tuple[Floats, list[tuple[Floats, Floats]]]:
    bins = min(len(weights) // constants.BALANCE_ROWS, constants.BALANCE_BINS)
    if bins < 2 or not np.ptp(weights):
        return weights, []
    ones = np.ones(len(weights))
    cuts = [bin_thresholds(column, ones, bins) for column in controls]
    codes = list(map(np.searchsorted, cuts, controls))
    given, products = weights, [np.ones(len(own) + 1) for own in cuts]
    for code, product in [*zip(codes, products, strict=True)] * constants.BALANCE_ROUNDS:
        totals, squares = np.bincount(code, weights), np.bincount(code, np.square(weights))
        # A bin whose weights cancel counts as one row, and so keeps their signs.
        factors = np.maximum(totals, np.sqrt(squares)) / np.where(squares > 0, squares, 1)
        weights = weights * factors[code]
        product *= factors
    return (weights, list(zip(cuts, products, strict=True))) if weights.sum() > 0 else (given, [])


def imbalance(table_name: str, weights: Floats) -> str:
    """Words for weights that leave few effective rows of many; empty for any others."""
    effective = effective_rows(weights)
    if effective >= min(constants.FEW_ROWS, constants.UNEVEN * len(weights)):
        return ""
    sizes = np.abs(weights)
    cause = f"the heaviest row holds {sizes.max() / sizes.sum():.0%} of the weight"
    if effective_rows(sizes) > 2 * effective:
        cause = f"negative weights cancel {1 - weights.sum() / sizes.sum():.0%} of the weight"
    return (
        f"the weights of {table_name} make its {len(weights)} rows count as {effective:.3g} "
        f"({cause})"
    )
