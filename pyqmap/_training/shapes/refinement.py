"""Refine a location and a width, and add the shapes, by Newton steps on the pinball loss."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import Effect
from pyqmap._training.additive.function import loadings_for
from pyqmap._training.additive.gradient import Gradient, GradientSums
from pyqmap._training.additive.location_scale import LocationScale
from pyqmap._training.additive.pool import Chunk, ChunkedRows
from pyqmap._training.additive.regression import Regression, Scope
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.team import streamed
from pyqmap._training.shapes.base import residual_quantiles
from pyqmap._training.shapes.modes import Modes, with_neighbours
from pyqmap._training.shapes.pinball import Derivatives, Pinball
from pyqmap._training.shapes.quantile_function import QuantileFunction
from pyqmap._training.shapes.shift import move_shift_to_base
from pyqmap._training.values.step import Terms, step_values


class _Totals(NamedTuple):
    """What one pass finds."""

    loss: float
    by_level: Floats  # [side, level]: the mean score
    densities: Floats  # [side, level]: of the standardised residuals, at each quantile
    gradients: Sequence[Gradient]  # for the first few modes


class Refinement:
    """Mode 0 moves the location, mode 1 the log width, and each further one a shape."""

    def __init__(self, first: LocationScale, alphas: Floats, on_grid: bool = False) -> None:
        self._pool = pool = first.pool
        quantiles = residual_quantiles(first, with_neighbours(alphas))
        self._base, self._seen = quantiles[:, 1], 0.0
        smoothing = constants.GRID_SMOOTHING if on_grid else constants.SMOOTHING
        self.modes = Modes(alphas, np.average(quantiles, axis=0, weights=pool.sizes), smoothing)
        self._pinball = Pinball(self.modes, first.location.function, first.log_width.function)
        self._densities = np.tile(self.modes.densities, (pool.sides, 1))
        loadings, zeros = loadings_for(pool.sizes), np.zeros(pool.sides)
        waves = self.modes.basis[2:][: constants.GRID_SHAPES if on_grid else constants.SHAPES]
        shapes = [
            Regression(
                first.candidates, loadings, zeros, constants.SHAPE_ROWS, constants.SHAPE_BUDGET
            )
            for _ in waves
        ]
        self._regressions = [*first.regressions, *shapes]
        self.location_curvature = first.location_curvature()
        self._curvatures = [self.location_curvature, *[first.unit_curvature] * (len(shapes) + 1)]

    @property
    def model(self) -> QuantileFunction:
        functions = [regression.function for regression in self._regressions]
        base, varying = self._base.copy(), []
        for mode, shape in enumerate(functions[2:], start=2):
            if shape.varies:
                varying.append(mode)
            else:
                base += np.outer(shape.constants, self.modes.basis[mode])
        shapes = [functions[mode] for mode in varying]
        return QuantileFunction(functions[0], functions[1], shapes, base, self.modes.basis[varying])

    @property
    def is_spent(self) -> bool:
        return any(fitted.room <= 0 for fitted in self._regressions)

    def run(self, rows: ChunkedRows) -> None:
        """Take steps until the model hardly moves, or until too many have had to be halved.

        The first step looks for interactions only if there are far more `rows` than in the last
        run, since the same rows would show no new one.
        """
        settled = max(constants.REFINED * rows.sizes.sum(), constants.SETTLED_CHI2)
        is_news, self._seen = rows.sizes.sum() > 1.5 * self._seen, rows.sizes.sum()
        totals, halvings = self._totals(rows, is_news and not self.is_spent), 0
        for _ in range(constants.MAX_STEPS):
            before, base, known = totals, self._base, self._effects()
            moves = self._step(before, rows.unseen)
            if moves.sum() < settled:
                return
            # The fall in the loss that one unit of χ² promises, for each mode.
            rates = self._stiffness(len(moves)) * [g.dispersion for g in before.gradients] / 2
            rates = np.average(rates, axis=1, weights=self._pool.sizes)
            needed, slack = constants.ARMIJO * rates @ moves, constants.SLACK_CHI2 * rates[0]
            # A small step that found nothing new has not uncovered an interaction either.
            is_news = not self._effects() <= known or moves.sum() > constants.SMALL_STEP * settled
            screen = is_news and not self.is_spent
            while (totals := self._totals(rows, screen)).loss > before.loss - needed + slack:
                halvings, needed = halvings + 1, needed / 2
                kept = 0.5 if halvings <= constants.HALVINGS else 0.0
                self._base = kept * self._base + (1 - kept) * base
                for regression in self._regressions[: len(moves)]:
                    regression.shorten_step(kept)
                if not kept:
                    return

    def refine_values(self, rows: ChunkedRows) -> None:
        """A last step of the terms for each value, since this loss measures them better."""
        regressions = self._regressions[:2]
        for control in regressions[0].many:
            if any(control in fitted.function.by_value for fitted in regressions):
                model = self.model
                pinball = Pinball(self.modes, model.location, model.log_width)
                terms = partial(_value_terms, pinball, model, self._stiffness(2))
                step_values(regressions, control, terms, rows, centred=True)

    def refine_shift(self, rows: ChunkedRows) -> None:
        """Decide how much of the shift between two samples follows the width."""
        location, width, modes = self._regressions[0], self.model.log_width, self.modes
        if self._pool.sides == 1 or not width.varies or location.function.offset:
            return
        sums = GradientSums(list(location.function.tables), [])
        derivatives = partial(_derivatives, self._pinball, self.model, self._stiffness(2))

        def of_shift(chunk: Chunk) -> list[Floats]:
            scores = derivatives(chunk).by_mode[0]
            return [chunk.weights @ (scores * width.exp(chunk)), *sums.of(chunk, scores)]

        scores, *totals = rows.total(of_shift)
        curvature = self.location_curvature
        in_base = float(modes.duals[0] @ (self.model.base[1] - self.model.base[0]))
        gradient = sums.gradient(totals, curvature)
        moves = move_shift_to_base(location, width, in_base, scores, gradient, curvature)
        self._base = self._base + moves[:, None]

    def derivatives(self, rows: ChunkedRows) -> list[tuple[Regression, Gradient, Curvature]]:
        """For the function of each mode that a step would move, in the order of the modes."""
        gradients = self._totals(rows, screen=False).gradients
        return list(zip(self._regressions, gradients, self._curvatures, strict=False))

    def _effects(self) -> set[tuple[int, Effect]]:
        return {
            (k, e) for k, fitted in enumerate(self._regressions) for e in fitted.function.tables
        }

    def _totals(self, rows: ChunkedRows, screen: bool) -> _Totals:
        """One pass for the loss and the gradients; with `screen`, those of new interactions too."""
        model, pool, modes, pinball = self.model, self._pool, self.modes, self._pinball
        last = max(k for k, r in enumerate(self._regressions) if k < 2 or r.function.varies)
        count = last + constants.LOOKAHEAD + 1
        if screen:
            scopes = [Scope.ALL_PAIRS] + [Scope.RELATED_PAIRS] * (count - 1)
        else:
            scopes = [Scope.MAIN_EFFECTS] * count
        wanted = [r.sums(scope) for r, scope in zip(self._regressions, scopes, strict=False)]
        stiffness = self._stiffness(len(wanted))

        def sums(chunk: Chunk) -> list[Floats | float]:
            loss, by_level, near, scores = _derivatives(pinball, model, stiffness, chunk)
            by_mode = (own.of(chunk, row) for own, row in zip(wanted, scores, strict=True))
            return [loss, by_level, near, *(array for arrays in by_mode for array in arrays)]

        loss, by_level, near, *rest = rows.total(sums)
        gradients = []
        for own, curvature in zip(wanted, self._curvatures, strict=False):
            gradients.append(own.gradient(rest[: own.length], curvature))
            rest = rest[own.length :]
        densities = near / pool.sizes[:, None] / (2 * modes.bandwidths)
        return _Totals(float(loss.sum()), by_level / pool.sizes[:, None], densities, gradients)

    def _stiffness(self, count: int) -> Floats:
        """`[mode, side]`: the mean second derivative of a row's loss in each mode's function."""
        stiffness = (self.modes.basis[:count] ** 2 * self.modes.loss_weights) @ self._densities.T
        stiffness[1] *= self.modes.stretch_per_log_width**2
        return np.asarray(stiffness)

    def _step(self, totals: _Totals, unseen: float) -> Floats:
        """One Newton step of the base and of each function. Returns the χ² of each one's move."""
        modes, count = self.modes, len(totals.gradients)
        self._densities = np.maximum(totals.densities, constants.MIN_DENSITY * modes.densities)
        move = totals.by_level / self._densities
        move -= (move @ modes.duals[:count].T) @ modes.basis[:count]  # the functions make this part
        self._base = self._base + move
        steps = zip(self._regressions, totals.gradients, self._curvatures, strict=False)
        prepared = (fitted.prepared_step(slope, own, unseen=unseen) for fitted, slope, own in steps)
        return np.array(list(streamed(call, prepared)))


def _derivatives(
    pinball: Pinball, model: QuantileFunction, stiffness: Floats, chunk: Chunk
) -> Derivatives:
    """With each score as the step that its row asks of that mode's function, times its `h`."""
    found, modes = pinball.derivatives(model, len(stiffness), chunk), pinball.modes
    scores = found.by_mode
    scores[1] *= modes.stretch_per_log_width
    scores /= stiffness[:, chunk.side, None]
    scores[0] -= modes.shift_per_log_width * scores[1]
    scores[0] /= pinball.first_log_width.exp(chunk)
    return found


def _value_terms(
    pinball: Pinball, model: QuantileFunction, stiffness: Floats, chunk: Chunk
) -> Terms:
    steady = replace(model, location=model.location.steady)
    of_location, _ = _derivatives(pinball, steady, stiffness, chunk).by_mode
    _, of_width = _derivatives(pinball, model, stiffness, chunk).by_mode
    return [(of_location, model.log_width.exp(chunk) ** -2), (of_width, 1.0)]
