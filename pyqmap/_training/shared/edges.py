"""Find where a function jumps: first to a bin, and then to the gap between two rows."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.bins import midpoints
from pyqmap._training.learner import Floats
from pyqmap._training.shared.candidates import Candidates
from pyqmap._training.shared.curvature import Curvature
from pyqmap._training.shared.effects import Effect
from pyqmap._training.shared.factors import Edge, Spline
from pyqmap._training.shared.function import AdditiveFunction
from pyqmap._training.shared.gradient import Gradient
from pyqmap._training.shared.pool import Chunk, Pool
from pyqmap._training.shared.posterior import Block
from pyqmap._training.shared.whole import WholePool

_JITTER = 1e-9  # a relative ridge, for known jumps with no rows between them


def propose_jumps(
    function: AdditiveFunction,
    priors: Mapping[Block, Floats],
    gradient: Gradient,
    curvature: Curvature,
    candidates: Candidates,
) -> dict[Effect, Floats]:
    """For each input, the most promising jumps at new edges, and their scores `[side, 1]`.

    A jump is sought along every curve: a main effect, or one that holds within a region.
    """
    curves = [e for e in gradient.histograms if set(e.factors[-1:]) & {*candidates.curves.values()}]
    best: dict[int, tuple[float, dict[Effect, Floats]]] = {}
    for effect, histogram in zip(curves, curvature.histograms(curves), strict=True):
        *regions, spline = effect.factors
        assert isinstance(spline, Spline)
        feature, means = spline.feature, candidates.inputs[spline.feature].means
        edges = [edge.threshold for edge in candidates.edges if edge.feature == feature]
        if len(edges) >= constants.MAX_EDGES:
            continue
        known = (np.searchsorted(means, edges, "right") - 1).tolist()
        inside = slice(-len(means), None)  # the last cells are those within every region
        scores, weights = gradient.histograms[effect][:, inside], histogram[:, inside]
        for part, loading in enumerate(function.loadings.T):
            information = loading**2 / gradient.dispersion @ weights
            score = loading / gradient.dispersion @ scores
            if (effect, part) in priors:  # put the fitted curve back, to compete with all of it
                prior = priors[effect, part]
                score = score + information * function.tables[effect][part, inside]
            else:
                smooth = spline.priors[part][constants.EDGE_RIVAL_PRIOR]
                prior = smooth * constants.EDGE_RIVAL_SIZE / np.sqrt(information.sum() or 1)
            cuts, total = _best_cuts(score, information, spline.basis @ prior, known)
            if total > (best[feature][0] if feature in best else 0):
                best[feature] = total, {}
                for cut in cuts:
                    region = candidates.region(Edge(feature, float(spline.thresholds[cut])))
                    bins = (np.arange(len(means)) > cut) ^ region.has_lowest
                    jump = candidates.effect(*regions, region)
                    best[feature][1][jump] = scores[:, bins].sum(axis=1, keepdims=True)
    return {jump: score for _, jumps in best.values() for jump, score in jumps.items()}


def _best_cuts(
    scores: Floats, weights: Floats, curve: Floats, known: Sequence[int]
) -> tuple[list[int], float]:
    """The thresholds of a few promising jumps, each given those before it, and their total χ²."""
    cuts: list[int] = []
    total = 0.0
    for _ in range(constants.NEW_JUMPS):
        chi_squares = jump_chi_squares(scores, weights, curve, [*known, *cuts])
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
    precision = rivals.T @ (weights[:, None] * rivals)
    prior = np.arange(len(precision)) < curve.shape[1]
    precision += np.diag(prior + _JITTER * np.diag(precision) * ~prior + np.finfo(float).tiny)

    def above(by_bin: Floats) -> Floats:
        return np.cumsum(by_bin[:0:-1], axis=0)[::-1]

    overlaps = above(weights[:, None] * rivals)
    explained = overlaps @ np.linalg.inv(precision)
    information = above(weights) - (explained * overlaps).sum(axis=1)
    score = above(scores) - explained @ (scores @ rivals)
    measured = information > 100 * _JITTER * weights.sum()
    return np.where(measured, score**2 / np.where(measured, information, 1), 0)


def place_edge(
    edge: Edge, pool: Pool, candidates: Candidates, loss: Callable[[Chunk], Floats]
) -> None:
    """Move an edge to the gap between two rows where the total `loss` of the rows is least."""
    thresholds = candidates.inputs[edge.feature].thresholds
    reach = max(round(constants.EDGE_WINDOW * len(thresholds)), 1) + 1
    at, padded = np.searchsorted(thresholds, edge.threshold), np.r_[-np.inf, thresholds, np.inf]
    low, high = padded[np.clip([at + 1 - reach, at + 1 + reach], 0, len(padded) - 1)]
    low, high = _between_neighbours(edge, candidates, low, high)

    def nearby(chunk: Chunk) -> Chunk:
        column = chunk.features[:, edge.feature]
        return chunk.select(np.flatnonzero((low < column) & (column <= high)))

    _place(edge, low, high, pool.gather(nearby), loss)


def place_on_all_rows(
    pool: Pool, whole: WholePool, candidates: Candidates, loss: Callable[[Chunk], Floats]
) -> None:
    """One pass fetches a large sample's rows beside each edge that its pilot has placed."""
    edges = [edge for edge in candidates.edges if edge not in candidates.flags]
    factor = whole.factors.max()
    reach = int(np.clip(constants.EDGE_WHOLE_ROWS / factor, 3, constants.EDGE_PILOT_ROWS))
    windows = []
    for edge in edges:
        column = np.concatenate(pool.gather(lambda c, edge=edge: c.features[:, edge.feature]))  # type: ignore[misc]
        at = np.count_nonzero(column <= edge.threshold)
        low, high = np.sort(column)[np.clip([at - 1 - reach, at + reach], 0, len(column) - 1)]
        # Between two values of a discrete input, more rows cannot place an edge any better.
        if np.count_nonzero((low <= column) & (column <= high)) <= 4 * (reach + 1):
            windows.append((edge, *_between_neighbours(edge, candidates, low, high)))
    found = whole.within([(edge.feature, low, high) for edge, low, high in windows])
    for (edge, low, high), chunks in zip(windows, found, strict=True):
        _place(edge, low, high, chunks, loss)


def _between_neighbours(
    edge: Edge, candidates: Candidates, low: float, high: float
) -> tuple[float, float]:
    """Edges keep their order."""
    for other in candidates.edges:
        if other.feature == edge.feature and other is not edge:
            low = max(low, other.threshold) if other.threshold < edge.threshold else low
            high = min(high, other.threshold) if other.threshold > edge.threshold else high
    return low, high


def _place(
    edge: Edge, low: float, high: float, chunks: Sequence[Chunk], loss: Callable[[Chunk], Floats]
) -> None:
    before = edge.threshold
    losses = []
    for edge.threshold in low, high:  # every nearby row above the edge, and then below it
        copies = (chunk.select(np.arange(len(chunk))) for chunk in chunks)  # without memos
        losses.append(np.concatenate([chunk.weights * loss(chunk) for chunk in copies]))
    values = np.concatenate([chunk.features[:, edge.feature] for chunk in chunks])
    distinct, place = np.unique(values, return_inverse=True)
    totals = np.cumsum(np.bincount(place, losses[1] - losses[0]))[:-1]
    edge.threshold = before
    if len(totals) and np.ptp(totals):
        best = np.argmin(totals)
        edge.threshold = float(midpoints(distinct[best], distinct[best + 1]))
