"""Find where a function jumps, to within a bin."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates
from pyqmap._training.additive.curvature import Curvature
from pyqmap._training.additive.effects import Effect
from pyqmap._training.additive.factors import Edge, Factor, Spline
from pyqmap._training.additive.function import AdditiveFunction
from pyqmap._training.additive.gradient import Gradient
from pyqmap._training.additive.posterior import Block
from pyqmap._training.rows.sample import Floats

_JITTER = 1e-9  # a relative ridge, for known jumps with no rows between them


class _CurveScores(NamedTuple):
    """The scores and information of one part of a curve, in each cell of its spline."""

    spline: Spline
    others: Sequence[Factor]
    by_side: Floats  # [side, cell, coefficient]: the scores of the other factors' product
    scores: Floats
    information: Floats
    rival: Floats  # [cell, column]: the prior of the smooth function with which a jump competes


def propose_jumps(
    function: AdditiveFunction,
    priors: Mapping[Block, Floats],
    gradient: Gradient,
    curvature: Curvature,
    candidates: Candidates,
) -> dict[Effect, Floats]:
    """For each input, the most promising effects at new edges, and their scores.

    A jump is sought along every curve, which is a main effect or one that holds within a region.
    """
    if len(candidates.edges) - len(candidates.flags) >= constants.MAX_EDGES:
        return {}
    splines = {own for k, own in candidates.curves.items() if not candidates.inputs[k].is_category}
    curves = [e for e in gradient.histograms if e.factors and e.factors[-1] in splines]
    profiles = []
    for effect, by_side in zip(curves, curvature.histograms(curves), strict=True):
        for part, loading in enumerate(function.loadings.T):
            scores = loading / gradient.dispersion @ gradient.histograms[effect]
            sums = gradient.histograms[effect], scores, loading**2 / gradient.dispersion @ by_side
            profiles.append(_along_curve(effect, part, function, priors, *sums))

    best: dict[int, tuple[float, _CurveScores, list[int]]] = {}
    for profile in profiles:
        feature = profile.spline.feature
        known = _known_cuts(profile.spline, candidates)
        cuts, total = _best_cuts(profile, known, bool(candidates.inputs[feature].period))
        if cuts and (feature not in best or total > best[feature][0]):
            best[feature] = total, profile, cuts
    jumps = {}
    for feature, (_, (spline, others, by_side, *_), cuts) in best.items():
        edges = {cut: Edge(feature, float(spline.thresholds[cut])) for cut in cuts}
        # On a circle the two edges of a band show only together.
        band = [sorted(cuts)] if len(cuts) == 2 and candidates.inputs[feature].period else []
        for own in [*band, *([cut] for cut in cuts)]:
            region = candidates.region(*(edges[cut] for cut in own))
            passed = np.searchsorted(own, np.arange(len(spline.basis)))
            cells = (passed % 2 == 1) ^ region.has_lowest
            jumps[candidates.effect(*others, region)] = by_side[:, cells].sum(axis=1)
    return jumps


def _along_curve(
    effect: Effect,
    part: int,
    function: AdditiveFunction,
    priors: Mapping[Block, Floats],
    by_side: Floats,
    scores: Floats,
    information: Floats,
) -> _CurveScores:
    *regions, spline = effect.factors
    assert isinstance(spline, Spline)
    inside = slice(-len(spline.basis), None)  # the last cells are those within every region
    by_side, scores, information = by_side[:, inside, None], scores[inside], information[inside]
    if (effect, part) in priors:  # put the fitted curve back, to compete with all of it
        prior = priors[effect, part]
        scores = scores + information * function.tables[effect][part, inside]
    else:
        smooth = spline.priors[part][constants.EDGE_RIVAL_PRIOR]
        prior = smooth * constants.EDGE_RIVAL_SIZE / np.sqrt(information.sum() or 1)
    return _CurveScores(spline, regions, by_side, scores, information, spline.basis @ prior)


def _known_cuts(spline: Spline, candidates: Candidates) -> list[int]:
    """The last cell below each edge of the spline's input."""
    edges = [edge.threshold for edge in candidates.edges if edge.feature == spline.feature]
    means = candidates.inputs[spline.feature].means
    last_bins = np.searchsorted(means, edges, "right") - 1
    return [int(spline.thresholds.searchsorted(means[b])) if b >= 0 else -1 for b in last_bins]


def _best_cuts(
    profile: _CurveScores, known: Sequence[int], is_periodic: bool
) -> tuple[list[int], float]:
    """The thresholds of a few promising jumps, each given those before it, and their total χ²."""
    cuts: list[int] = []
    total = 0.0
    for _ in range(constants.NEW_JUMPS):
        rival = profile.rival
        if is_periodic and not cuts:  # a free line takes up the first jump's return at the seam
            size = constants.EDGE_RIVAL_SIZE / np.sqrt(profile.information.sum() or 1)
            rival = np.column_stack([rival, np.linspace(-size, size, len(rival))])
        chi_squares = jump_chi_squares(profile.scores, profile.information, rival, [*known, *cuts])
        if chi_squares.max() < constants.EDGE_HINT:
            break
        cuts.append(int(chi_squares.argmax()))
        total += chi_squares.max()
    return cuts, total


def jump_chi_squares(
    scores: Floats, weights: Floats, curve: Floats, known: Sequence[int]
) -> Floats:
    """For each threshold of an input, the χ² of a jump there.

    `scores` and `weights` are each bin's score and information. The jump competes with a constant,
    with jumps at the `known` thresholds, and with `curve[bin, column]` times normal numbers.
    """
    bins = np.arange(len(scores))[:, None]
    rivals = np.hstack([curve, bins > np.array([-1, *known])])
    weighted = weights[:, None] * rivals
    precision = rivals.T @ weighted
    has_prior = np.arange(len(precision)) < curve.shape[1]
    ridge = np.where(has_prior, 1, _JITTER * np.diag(precision))
    precision += np.diag(ridge + np.finfo(float).tiny)

    def above(by_bin: Floats) -> Floats:
        return np.cumsum(by_bin[:0:-1], axis=0)[::-1]

    overlaps = above(weighted)
    explained = overlaps @ np.linalg.inv(precision)
    information = above(weights) - np.einsum("ij,ij->i", explained, overlaps)
    score = above(scores) - explained @ (scores @ rivals)
    measured = information > 100 * _JITTER * weights.sum()
    return np.where(measured, score**2 / np.where(measured, information, 1), 0)
