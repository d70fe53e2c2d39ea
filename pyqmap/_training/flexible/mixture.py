"""The distribution that the default fit's network gives to a target.

The network's outputs `a`, `b` and `c_m` change the additive model's location `μ` and width `σ`,
and mix some increasing broken lines `T_m` of the target's place `t`:

    r = (Σ_m w_m T_m(t) - μ - unit * a) / (σ exp(b)),   with w = softmax(c)

`r` is taken to follow Student's t. The lines are learnt too, as the logarithm of each one's slope
in each cell between two knots. All start as the identity, and keep its slope beyond the knots.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.flexible.layers import Singles
from pyqmap._training.rows.sample import Floats
from pyqmap._weighted import even_points


class MixtureRows(NamedTuple):
    """What the mixture needs to know of some rows. Lengths are in its unit."""

    cells: NDArray[np.intp]
    within: Singles  # the distance from the cell's lower knot, or in the first cell from its upper
    residuals: Singles  # `t - μ`
    widths: Singles


class Mixed(NamedTuple):
    weights: Singles  # [line, row]
    moves: Singles  # [line, row]: `T_m(t) - t`
    slopes: Singles  # [line, row]
    move: Singles  # their means under the weights
    slope: Singles
    cell_slopes: Singles  # [line, cell]


class Mixture(NamedTuple):
    knots: Floats  # cell `k` lies between knots `k - 1` and `k`
    unit: float  # a typical width
    gain: np.float32  # from the learnt numbers to the logarithms of the slopes
    n_lines: int  # a lone one stays the identity

    @classmethod
    def of(cls, places: Floats, unit: float, n_lines: int) -> "Mixture":
        ordered = np.sort(places)[constants.MASS_ROWS : -constants.MASS_ROWS]
        knots = np.unique(even_points(ordered, constants.MIXTURE_KNOTS))
        # Where the inputs fix a target closely, a small change of a slope moves it by many widths.
        gain = 3 * min(constants.NARROW * unit / ordered.std(), 1) if n_lines > 1 else 0
        return cls(knots, unit, np.float32(gain), n_lines)

    def initial_slopes(self) -> Singles:
        """Each line is a little steeper in a stretch of its own, so that they can part."""
        count = self.n_lines
        distances = np.linspace(0, count, len(self.knots) + 1) - 0.5 - np.c_[:count]
        return np.asarray(np.exp(-(distances**2) / 2) / 6, np.float32)

    def placed(self, places: Floats, locations: Floats, widths: Floats) -> MixtureRows:
        cells = np.searchsorted(self.knots, places)
        lengths = places - self.knots[(cells - 1).clip(min=0)], places - locations, widths
        return MixtureRows(
            cells, *((own / self.unit).clip(-1e9, 1e9).astype(np.float32) for own in lengths)
        )

    def lines(self, learnt: Singles) -> tuple[Singles, Singles]:
        """`[line, cell]`: the slopes, and `T_m(t) - t` where `MixtureRows.within` is 0."""
        slopes = np.exp((self.gain * learnt).clip(-12, 12))
        slopes[:, [0, -1]] = 1
        rises = (slopes - 1) * self._lengths
        starts = np.cumsum(rises, axis=1) - rises
        return slopes, starts - starts[:, [len(self.knots) // 2]]

    def mixed(self, learnt: Singles, outputs: Singles, rows: MixtureRows) -> Mixed:
        weights = np.exp(outputs[2:] - outputs[2:].max(axis=0))
        weights /= weights.sum(axis=0)
        cell_slopes, cell_starts = self.lines(learnt)
        slopes = cell_slopes.take(rows.cells, axis=1)
        moves = cell_starts.take(rows.cells, axis=1) + (slopes - 1) * rows.within
        move, slope = (weights * moves).sum(axis=0), (weights * slopes).sum(axis=0)
        return Mixed(weights, moves, slopes, move, slope, cell_slopes)

    def losses(self, learnt: Singles, outputs: Singles, rows: MixtureRows) -> Singles:
        """Each row's `-log density` of `t`."""
        mixed, half = self.mixed(learnt, outputs, rows), constants.NETWORK_STUDENT / 2
        r, widths = _standardised(mixed, outputs, rows)
        area = self.unit * math.sqrt(2 * math.pi * half) * math.gamma(half) / math.gamma(half + 0.5)
        of_r = (half + 0.5) * np.log1p(r * r / (2 * half))
        return np.asarray(of_r + np.log(widths / mixed.slope) + math.log(area))

    def gradients(
        self, learnt: Singles, outputs: Singles, rows: MixtureRows, weights: Singles
    ) -> tuple[Singles, Singles]:
        """The gradients of `Σ weights * losses`, in the outputs and in the learnt slopes."""
        mixed, freedom = self.mixed(learnt, outputs, rows), constants.NETWORK_STUDENT
        r, widths = _standardised(mixed, outputs, rows)
        by_r = weights * (freedom + 1) * r / (freedom + r * r)
        by_move, by_slope = by_r / widths, -weights / mixed.slope
        by_output = np.empty_like(outputs)
        by_output[0], by_output[1] = -by_move, weights - by_r * r
        extra_moves, extra_slopes = mixed.moves - mixed.move, mixed.slopes - mixed.slope
        by_output[2:] = by_move * extra_moves + by_slope * extra_slopes
        by_output[2:] *= mixed.weights

        # A cell's slope acts on its own rows, and moves all those further from the middle knot.
        index = (np.c_[: len(learnt)] * learnt.shape[1] + rows.cells).ravel()
        own, moved = (
            np.bincount(index, (mixed.weights * by_row).ravel(), learnt.size).reshape(learnt.shape)
            for by_row in (by_move * rows.within + by_slope, by_move)
        )
        further = -moved.cumsum(axis=1)
        further[:, len(self.knots) // 2 :] -= further[:, -1:]
        by_learnt = (own + further * self._lengths) * mixed.cell_slopes * self.gain
        by_learnt[:, [0, -1]] = 0
        return by_output, by_learnt.astype(np.float32)

    @property
    def _lengths(self) -> Singles:
        """The length of each cell, with 0 for the two open ones at the ends."""
        lengths = np.zeros(len(self.knots) + 1, np.float32)
        lengths[1:-1] = (self.knots[1:] - self.knots[:-1]) / self.unit
        return lengths


def _standardised(mixed: Mixed, outputs: Singles, rows: MixtureRows) -> tuple[Singles, Singles]:
    """`r`, and the widths."""
    widths = (rows.widths * np.exp(outputs[1].clip(-20, 20))).clip(min=1e-6)
    return ((rows.residuals + mixed.move - outputs[0]) / widths).clip(-1e6, 1e6), widths
