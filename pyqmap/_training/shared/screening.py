"""Pick the effects that are worth a place in a step, each judged as if it alone were added."""

from collections.abc import Callable, Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.effects import CONSTANT, Effect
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
    mean_scores = gradient.scores[CONSTANT] / curvature.totals[:, None]
    surplus = {}
    for effect, (block, overlap) in zip(effects, curvature.own(effects), strict=True):
        scores = gradient.scores[effect] - overlap * mean_scores  # the constant takes the mean
        evidence = []
        for part, loading in enumerate(loadings.T):
            key = effect.state, part
            if key not in curvature.screens:
                taken = overlap[:, :, None] * overlap[:, None] / curvature.totals[:, None, None]
                left, whole = (np.tensordot(loading**2, b, 1) for b in (block - taken, block))
                curvature.screens[key] = Shrinkage(effect.priors[part], left, whole)
            dispersion = np.average(gradient.dispersion, weights=loading**2 * curvature.totals)
            score = loading @ scores / np.sqrt(dispersion)
            evidence.append(curvature.screens[key].evidence(score))
        surplus[effect] = max(evidence) - needed_evidence(effect)
    ranked = sorted((e for e in effects if surplus[e] > 0), key=surplus.__getitem__, reverse=True)
    interactions = [effect for effect in ranked if len(effect.factors) > 1]
    return [e for e in ranked if len(e.factors) == 1] + interactions[: constants.NEW_INTERACTIONS]
