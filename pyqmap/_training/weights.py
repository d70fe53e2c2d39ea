"""Rescale weights so that they count rows, without changing any conditional distribution.

A factor that depends on the controls alone leaves the target's distribution at fixed controls as
it is. Of all such factors, `c = Σw / Σw²` over the rows nearby gives the most effective rows, and
makes the weights add up to that number in every region.
"""

from collections.abc import Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.bins import bin_thresholds
from pyqmap._training.learner import Floats
from pyqmap._weighted import effective_rows


def counting(weights: Floats) -> Floats:
    """The weights, scaled to add up to the effective number of rows."""
    return np.asarray(weights * (weights.sum() / np.square(weights).sum()))


def balanced(weights: Floats, controls: Sequence[Floats]) -> Floats:
    """The weights times a factor for each bin of each control, set for one control at a time."""
    bins = min(len(weights) // constants.BALANCE_ROWS, constants.BALANCE_BINS)
    if bins < 2 or not np.ptp(weights):
        return counting(weights)
    ones = np.ones(len(weights))
    codes = [np.searchsorted(bin_thresholds(column, ones, bins), column) for column in controls]
    given = weights
    for code in codes * constants.BALANCE_ROUNDS:
        totals, squares = np.bincount(code, weights), np.bincount(code, np.square(weights))
        # A bin whose weights cancel counts as one row, and so keeps their signs.
        factors = np.maximum(totals, np.sqrt(squares)) / np.where(squares > 0, squares, 1)
        weights = weights * factors[code]
    return counting(weights if weights.sum() > 0 else given)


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
