"""Rescale weights so that they count rows, without changing any conditional distribution.

A factor that depends on the controls alone leaves the target's distribution at fixed controls as
it is. Of all such factors, `c = Σw / Σw²` over the rows nearby gives the most effective rows, and
makes the weights add up to that number in every region.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from pyqmap._training import constants
from pyqmap._training.rows.bins import bin_thresholds
from pyqmap._training.rows.sample import Floats, Table
from pyqmap._usable import MIN_ROWS
from pyqmap._weighted import effective_rows


class Balance(NamedTuple):
    """A factor for each bin of each control. It also drops the rows of negligible weight."""

    tables: Mapping[str, tuple[Floats, Floats]]  # for a control, its thresholds and its factors
    scale: float
    least: float

    @classmethod
    def of(cls, pilot: Table, controls: Sequence[str]) -> Self:
        """The factors are set for one control at a time, and give the pilot a mean size of 1."""
        weights, tables = pilot.weights, {}
        bins = min(len(weights) // constants.BALANCE_ROWS, constants.BALANCE_BINS)
        if bins > 1 and np.ptp(weights):
            for name in controls:
                cuts = bin_thresholds(pilot.columns[name].astype(float), np.ones(len(pilot)), bins)
                tables[name] = cuts, np.ones(len(cuts) + 1)
        codes = {name: np.searchsorted(own[0], pilot.columns[name]) for name, own in tables.items()}
        for _, name in product(range(constants.BALANCE_ROUNDS), tables):
            totals, squares = (np.bincount(codes[name], own) for own in (weights, weights**2))
            # A bin whose weights cancel counts as one row, and so keeps their signs.
            factors = np.maximum(totals, np.sqrt(squares)) / np.where(squares > 0, squares, 1)
            weights = weights * factors[codes[name]]
            tables[name][1][:] *= factors
        if not weights.sum() > 0:
            weights, tables = pilot.weights, {}
        sizes = np.abs(weights)
        counts = sizes > constants.NEGLIGIBLE_WEIGHT * sizes.mean()
        if counts.sum() < MIN_ROWS:
            return cls(tables, 1 / sizes.mean(), 0.0)
        scale = 1 / sizes[counts].mean()
        return cls(tables, scale, constants.NEGLIGIBLE_WEIGHT * sizes.mean() * scale)

    def applied(self, table: Table) -> Table:
        weights = table.weights * self.scale
        for name, (thresholds, factors) in self.tables.items():
            weights *= factors[np.searchsorted(thresholds, table.columns[name])]
        weights[weights == 0] = np.finfo(float).tiny
        table, counts = replace(table, weights=weights), np.abs(weights) > self.least
        return table if counts.all() else table.select(counts)


def imbalance(table_name: str, weights: Floats) -> str:
    """The start of a warning, if uneven weights leave few effective rows; otherwise empty."""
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
