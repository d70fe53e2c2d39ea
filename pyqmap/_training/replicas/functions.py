"""Random errors of a fitted additive function, as large as its true error may be."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from pyqmap._model import Part
from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import CONSTANT
from pyqmap._training.additive.export import Exported, export
from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.additive.gradient import Gradient
from pyqmap._training.additive.regression import Regression
from pyqmap._training.gaussians import normal_draw
from pyqmap._training.rows.sample import Floats
from pyqmap._training.values.table import ValueTable


def has_posterior(function: AdditiveFunction) -> bool:
    """A network has none, and nor have boosted trees. Those that both samples share cancel."""
    return function.offset is None and not any(boost.part for boost in function.boosts)


class FunctionErrors:
    """The `gradient` is that of all rows, whose effective numbers are `sizes`.

    A difference that the fit left out gets better odds along the inputs that are known to `matter`.
    """

    def __init__(
        self,
        regression: Regression,
        gradient: Gradient,
        curvature: Curvature,
        sizes: Floats,
        matter: Set[int],
    ) -> None:
        self._function, self._curvature = regression.function, curvature
        self._prices = (constants.ERROR_LEAF_CHI2 / float((sizes / gradient.copies).sum()),) * 2
        self._posterior, left_out = regression.posterior(gradient, curvature, sizes)
        fitted = self._posterior.mean()
        if_known, if_unknown = constants.LEFT_OUT_ODDS
        known = [block for block in left_out if block[0].features <= matter]
        self._posterior.allow(known, if_known)
        self._posterior.allow([block for block in left_out if block not in known], if_unknown)
        self._bias = self._posterior.mean() - fitted  # what the fit may have lost with them
        self._root = self._posterior.root_of_covariance()

    def drawn(
        self, rng: np.random.Generator, sign: int, parts: list[Part], centred: bool
    ) -> Exported:
        """One error, whose forests join `parts`. If `centred`, its mean is 0 in each sample.

        The bias enters with this `sign`, so that it widens the replicas and does not move them.
        """
        errors = self._root @ rng.standard_normal(self._root.shape[1])
        errors += sign * self._bias
        tables = {e: e.table(own) for e, own in self._posterior.by_effect(errors).items()}
        by_value = {c: _of_values(own, rng) for c, own in self._function.by_value.items()}
        function = AdditiveFunction(self._function.loadings, tables, by_value=by_value)
        function, sums = export(function, self._curvature, parts, self._prices)
        if centred:
            biases = -self._mean_of_effects(function)
            sums = [
                replace(own, bias=bias) for own, bias in zip(sums, biases.tolist(), strict=True)
            ]
        return Exported(function, sums)

    def _mean_of_effects(self, function: AdditiveFunction) -> Floats:
        effects = [effect for effect in function.tables if effect != CONSTANT]
        totals = np.zeros(len(function.loadings))
        for effect, weights in zip(effects, self._curvature.histograms(effects), strict=True):
            totals += (function.loadings @ function.tables[effect] * weights).sum(axis=1)
        return np.asarray(totals / self._curvature.totals)


def _of_values(table: ValueTable, rng: np.random.Generator) -> ValueTable:
    """Errors of the terms for each value. Their mean is left to the function's constant."""
    errors = normal_draw(np.moveaxis(table.covariances, -1, 0), rng).T
    totals = table.information.sum(axis=1)
    means = (errors * table.information).sum(axis=1) / np.where(totals > 0, totals, 1)
    return replace(table, means=errors - means[:, None])
