"""Random errors of a fitted additive function, as large as its true error may be."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyqmap._model import Part
from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import CONSTANT
from pyqmap._training.additive.export import export
from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.additive.gradient import Gradient
from pyqmap._training.additive.regression import Regression
from pyqmap._training.gaussians import normal_draw
from pyqmap._training.replicas.chance import Chance
from pyqmap._training.replicas.flexible import Basis, BasisErrors, Leaves
from pyqmap._training.replicas.folding import Error
from pyqmap._training.replicas.tables import simplified
from pyqmap._training.rows.sample import Floats
from pyqmap._training.values.table import ValueTable


class WholeFit(NamedTuple):
    """What the errors of one function need to know of the fit that it belongs to."""

    sizes: Floats  # the effective numbers of all rows
    thresholds: Mapping[int, Floats]  # of its forests, for each input
    is_spent: bool = False  # whether a budget kept it from finding all effects
    network: Basis | None = None


class FunctionErrors:
    """The `gradient` is that of all rows.

    A difference that the fit left out gets better odds along the inputs that are known to `matter`.
    """

    def __init__(
        self,
        regression: Regression,
        gradient: Gradient,
        curvature: Curvature,
        matter: Set[int],
        fit: WholeFit,
    ) -> None:
        self._function, self._curvature, self._fit = regression.function, curvature, fit
        self._rows = float((fit.sizes / gradient.copies).sum())
        self._posterior, left_out = regression.posterior(gradient, curvature, fit.sizes)
        fitted = self._posterior.mean()
        if_known, if_unknown = constants.LEFT_OUT_ODDS
        known = [block for block in left_out if block[0].features <= matter]
        self._posterior.allow(known, if_known)
        self._posterior.allow([block for block in left_out if block not in known], if_unknown)
        self._bias = self._posterior.mean() - fitted  # what the fit may have lost with them
        self._root = self._posterior.root_of_covariance()

        precisions = self._function.loadings[:, -1] ** 2 / gradient.dispersion
        self._flexible = [BasisErrors(fit.network, curvature, precisions)] if fit.network else []
        # The errors of trees that the samples share cancel in a map.
        if forests := [trees.forest for trees, part in self._function.boosts if part]:
            seen = min(curvature.pool.sizes.sum(), constants.TREE_ROWS) / fit.sizes.sum()
            leaves = Leaves.of(forests)
            self._flexible += [
                BasisErrors(leaves, curvature, seen * precisions, leaves.forest.value)
            ]

    def drawn(self, chance: Chance, mixing: Floats, centred: bool) -> list[Error]:
        """One error of each sample, added up under each row of `mixing`, which is `[sum, side]`.

        If `centred`, each sum has a mean of 0 over the rows.
        """
        errors = self._root @ chance.rng.standard_normal(self._root.shape[1])
        errors += chance.sign * self._bias
        if self._fit.is_spent or self._fit.network:
            errors *= constants.LACKING_ERROR
        tables = {e: e.table(own) for e, own in self._posterior.by_effect(errors).items()}
        by_value = {c: _of_values(own, chance.rng) for c, own in self._function.by_value.items()}
        loadings = mixing @ self._function.loadings
        flexible = [own.drawn(chance, loadings[:, -1]) for own in self._flexible]
        found = []
        for row in range(len(mixing)):
            function = AdditiveFunction(
                np.ones((1, 1)),
                {effect: loadings[[row]] @ table for effect, table in tables.items()},
                by_value={
                    c: replace(t, means=mixing[[row]] @ t.means) for c, t in by_value.items()
                },
            )
            function = simplified(
                function, self._curvature, self._rows, self._fit.thresholds, chance.lots
            )
            found.append(
                Error.total([self._exported(function, centred), *(f[row] for f in flexible)])
            )
        return found

    def _exported(self, function: AdditiveFunction, centred: bool) -> Error:
        parts: list[Part] = []
        prices = [constants.ERROR_LEAF_CHI2 / self._rows]
        function, [total] = export(function, self._curvature, parts, prices)
        if not centred:
            return Error(total.bias, parts)
        effects = [effect for effect in function.tables if effect != CONSTANT]
        pairs = zip(effects, self._curvature.histograms(effects), strict=True)
        mean = sum(function.tables[effect][0] @ weights.sum(axis=0) for effect, weights in pairs)
        return Error(-float(mean / self._curvature.totals.sum()), parts)


def _of_values(table: ValueTable, rng: np.random.Generator) -> ValueTable:
    """Errors of the terms for each value. Their mean is left to the function's constant."""
    errors = normal_draw(np.moveaxis(table.covariances, -1, 0), rng).T
    totals = table.information.sum(axis=1)
    means = (errors * table.information).sum(axis=1) / np.where(totals > 0, totals, 1)
    return replace(table, means=errors - means[:, None])
