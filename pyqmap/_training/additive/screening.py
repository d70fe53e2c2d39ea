"""Pick the effects that are worth a place in a step, each judged as if it alone were added."""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import Effect
from pyqmap._training.additive.factors import Spline
from pyqmap._training.additive.gradient import Gradient
from pyqmap._training.additive.shrinkage import Evidence
from pyqmap._training.rows.sample import Floats


def promising(
    effects: Sequence[Effect],
    gradient: Gradient,
    curvature: Curvature,
    loadings: Floats,
    needed_evidence: Callable[[Effect], float],
) -> list[Effect]:
    """The main effects with enough evidence in some part, and then the best such interactions."""
    surplus = {}
    noises = [
        np.sqrt(np.average(gradient.dispersion, weights=loading**2 * curvature.totals))
        for loading in loadings.T
    ]
    for effect, (block, _) in zip(effects, curvature.own(effects), strict=True):
        curvature.pool.run.report()
        if effect.state not in curvature.screens:
            informations = np.einsum("sp,sij->pij", loadings**2, block)
            curvature.screens[effect.state] = [
                _screen(effect, *own) for own in enumerate(informations)
            ]
        by_part = zip(curvature.screens[effect.state], loadings.T, noises, strict=True)
        evidence = [
            own.evidence(part @ gradient.scores[effect] / noise) for own, part, noise in by_part
        ]
        surplus[effect] = max(evidence) - needed_evidence(effect)
    ranked = sorted((e for e in effects if surplus[e] > 0), key=surplus.__getitem__, reverse=True)
    interactions = [effect for effect in ranked if len(effect.factors) > 1]
    chosen = [e for e in ranked if len(e.factors) == 1] + interactions[: constants.NEW_INTERACTIONS]
    # A curve can mimic a jump, and would leave it no evidence. So jumps get the first turn.
    return sorted(chosen, key=lambda effect: (len(effect.factors), _splines(effect)))


def _splines(effect: Effect) -> int:
    return sum(isinstance(factor, Spline) for factor in effect.factors)


def _screen(effect: Effect, part: int, information: Floats) -> Evidence:
    """Roughly the evidence for an effect, once its margins have taken their share of its score.

    After the margins, each prior's columns are made orthogonal from the largest on. That is
    far faster than rotating them, and the same where their sizes fall steeply or not at all.
    """
    priors = effect.priors[part]
    margins = _margins(tuple((f.basis.shape[1], isinstance(f, Spline)) for f in effect.factors))
    order = np.argsort(-(np.diag(information) @ np.square(priors)), kind="stable")
    order = order[:, : constants.SCREENED_COLUMNS]
    columns = np.array(
        [np.hstack([margins, p[:, own]]) for p, own in zip(priors, order, strict=True)]
    )
    products = columns.swapaxes(1, 2) @ information @ columns
    first, sizes = margins.shape[1], np.einsum("pkk->pk", products)
    for group in sizes[:, :first], sizes[:, first:]:  # a ridge, as columns need not be independent
        group += constants.ROUNDING * group.sum(axis=1, keepdims=True) + 1e-100
    roots = np.linalg.cholesky(products)
    directions = columns @ _lower_inverse(roots)[:, first:].swapaxes(1, 2)
    return Evidence(directions, np.square(roots[:, first:, first:]).sum(axis=1))


def _lower_inverse(lower: Floats) -> Floats:
    """The inverses of lower triangular matrices, by halves: faster than NumPy's general inverse."""
    half = lower.shape[-1] // 2
    if half < 16:
        return np.asarray(np.linalg.inv(lower), np.float64)
    inverse = np.zeros_like(lower)
    first = inverse[:, :half, :half] = _lower_inverse(lower[:, :half, :half])
    second = inverse[:, half:, half:] = _lower_inverse(lower[:, half:, half:])
    inverse[:, half:, :half] = -second @ lower[:, half:, :half] @ first
    return inverse


@cache
def _margins(axes: tuple[tuple[int, bool], ...]) -> Floats:
    """`[coefficient, column]`, from each factor's number of functions and whether it is a spline.

    A margin is the effect without one of its splines. Since a spline's basis adds up to 1, the
    effect's own basis holds it: the constant in a main effect, and both main effects in a pair.
    """
    sizes = [size for size, _ in axes]
    margins = np.empty((math.prod(sizes), 0))
    for axis, (_, is_spline) in enumerate(axes):
        if is_spline:
            by_axis: list[Any] = [
                np.ones((n, 1)) if k == axis else np.eye(n) for k, n in enumerate(sizes)
            ]
            margins = np.hstack([margins, reduce(np.kron, by_axis)])
    return margins
