"""Pick the effects that are worth a place in a step, each judged as if it alone were added."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.effects import Effect
from pyqmap._training.shared.factors import Spline
from pyqmap._training.shared.gradient import Gradient
from pyqmap._training.shared.shrinkage import Shrinkage


def promising(
    effects: Sequence[Effect],
    gradient: Gradient,
    curvature: Curvature,
    loadings: Floats,
    needed_evidence: Callable[[Effect], float],
) -> list[Effect]:
    """The main effects with enough evidence in some part, and then the best such interactions."""
    surplus = {}
    for effect, (block, _) in zip(effects, curvature.own(effects), strict=True):
        curvature.pool.progress.report()
        evidence = []
        for part, loading in enumerate(loadings.T):
            key = effect.state, part
            if key not in curvature.screens:
                information = np.tensordot(loading**2, block, 1)
                curvature.screens[key] = _screen(effect, part, information)
            shrinkage, projection = curvature.screens[key]
            dispersion = np.average(gradient.dispersion, weights=loading**2 * curvature.totals)
            score = loading @ gradient.scores[effect] / np.sqrt(dispersion)
            evidence.append(shrinkage.evidence(projection @ score))
        surplus[effect] = max(evidence) - needed_evidence(effect)
    ranked = sorted((e for e in effects if surplus[e] > 0), key=surplus.__getitem__, reverse=True)
    interactions = [effect for effect in ranked if len(effect.factors) > 1]
    chosen = [e for e in ranked if len(e.factors) == 1] + interactions[: constants.NEW_INTERACTIONS]
    # A curve can mimic a jump, and would leave it no evidence. So jumps get the first turn.
    return sorted(chosen, key=lambda effect: (len(effect.factors), _splines(effect)))


def _splines(effect: Effect) -> int:
    return sum(isinstance(factor, Spline) for factor in effect.factors)


def _screen(effect: Effect, part: int, information: Floats) -> tuple[Shrinkage, Floats]:
    """The effect's priors, and the matrix that gives its score, once its margins have theirs.

    A margin is the effect without one of its splines. Since a spline's basis adds up to 1, the
    effect's own basis holds it: the constant in a main effect, and both main effects in a pair.
    """
    sizes = [factor.basis.shape[1] for factor in effect.factors]
    margins = np.empty((effect.size, 0))
    for axis, factor in enumerate(effect.factors):
        if isinstance(factor, Spline):
            by_axis = [np.ones((n, 1)) if k == axis else np.eye(n) for k, n in enumerate(sizes)]
            margins = np.hstack([margins, reduce(np.kron, by_axis)])
    overlap = information @ margins
    inverse = np.linalg.pinv(margins.T @ overlap, constants.ROUNDING, hermitian=True)
    projection = np.eye(effect.size) - overlap @ inverse @ margins.T
    return Shrinkage(effect.priors[part], projection @ information, information), projection
