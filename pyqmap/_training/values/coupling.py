"""Let a step of a function's effects allow for the terms of each value, which can follow it.

A drift along the runs, or a slope in an input that differs between modules, can be had from an
effect or from the terms. If the two took turns, each would move only a little. So the terms are
integrated out of the effects' step (a Schur complement), and then move with the effects.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import CONSTANT, Effect
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.rows.cells import histogram
from pyqmap._training.rows.sample import Floats
from pyqmap._training.values.table import ValueTable, slots_of

_MOST_ABSORBED = 1 - 1e-7  # of the information on a constant, which must stay positive


class Coupling:
    """Between a `table` that has just taken its own step, and the coefficients of some effects."""

    def __init__(self, table: ValueTable, effects: Sequence[Effect], curvature: Curvature) -> None:
        self.table, control = table, table.control

        def sums(chunk: Chunk) -> list[Floats]:
            slots, weights, found = slots_of(control, chunk), curvature.weights(chunk), []
            for effect in CONSTANT, *effects:
                axes, lengths = effect.cells(chunk, coarse=True)
                cells = histogram([slots, *axes], [control.n_slots, *lengths], weights)
                found.append(effect.project(cells.reshape(control.n_slots, -1), coarse=True))
            return found

        totals, *by_effect = curvature.pool.total(sums)
        self._totals = totals[:, :, 0]
        # [side, slot, coefficient]: the mean of each basis function among the slot's rows.
        self._means = np.concatenate(by_effect, axis=2) / np.where(totals > 0, totals, 1)

    def absorbed(self, loadings: Floats, dispersion: Floats) -> Floats:
        """The part of the information, over `[part, coefficient]`, that the table takes up."""
        roots = np.sqrt(self.table.information * self._totals / dispersion[:, None])
        shares = _MOST_ABSORBED * roots[:, None] * self.table.covariances * roots
        return np.asarray(
            sum(
                np.kron(
                    np.outer(loadings[one], loadings[other]),
                    self._means[one].T * shares[one, other] @ self._means[other],
                )
                for one, other in np.ndindex(shares.shape[:2])
            )
        )

    def left_to_table(self, by_value: Floats) -> Floats:
        """The part of the effects' scores that the table's next step will take up.

        It is not 0, because the loss is not quadratic. `by_value` has the scores' sum in each slot.
        """
        return np.asarray(np.einsum("skc,sk->sc", self._means, by_value - self.table.pulls))

    def after(self, moves: Floats) -> ValueTable:
        """The table once the coefficients have made these `[side, coefficient]` moves."""
        table = self.table
        pulls = table.information * np.einsum("skc,sc->sk", self._means, moves)
        return replace(table, means=table.means - np.einsum("stk,tk->sk", table.covariances, pulls))
