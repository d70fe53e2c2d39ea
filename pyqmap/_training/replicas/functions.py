"""Random errors of a fitted additive function, as large as its true error may be."""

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
    """The `gradient` is that of all rows, which count as `size` independent ones."""

    def __init__(
        self, regression: Regression, gradient: Gradient, curvature: Curvature, size: float
    ) -> None:
        self._function, self._curvature = regression.function, curvature
        self._prices = (constants.ERROR_LEAF_CHI2 / size,) * 2
        self._posterior, left_out = regression.posterior(gradient, curvature)
        fitted = self._posterior.mean()
        self._posterior.judge(left_out, lambda block: -np.inf)
        self._bias = self._posterior.mean() - fitted  # what the fit may have lost with them
        self._root = self._posterior.root_of_covariance()

    def drawn(self, rng: np.random.Generator, parts: list[Part], centred: bool) -> Exported:
        """One error, whose forests join `parts`. If `centred`, its mean is 0 in each sample."""
        errors = self._root @ rng.standard_normal(self._root.shape[1])
        errors += rng.choice([-1, 1]) * self._bias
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
