"""Move an edge to the gap between two rows where it fits best."""

from collections.abc import Callable, Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.bins import midpoints
from pyqmap._training.learner import Floats
from pyqmap._training.shared.candidates import Candidates
from pyqmap._training.shared.factors import Edge
from pyqmap._training.shared.pool import Chunk, Pool
from pyqmap._training.shared.whole import WholePool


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

    _place(edge, low, high, pool.gather(nearby), loss, candidates.edges)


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
        _place(edge, low, high, chunks, loss, candidates.edges)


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
    edge: Edge,
    low: float,
    high: float,
    chunks: Sequence[Chunk],
    loss: Callable[[Chunk], Floats],
    others: Sequence[Edge],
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
    # A band that does harm shrinks. It must vanish, or its last row would keep the wrong value.
    for other in others:
        if other.feature == edge.feature and other.threshold in (low, high):
            between = (values > edge.threshold) != (values > other.threshold)
            if np.count_nonzero(between) < constants.JUMP_ROWS:
                edge.threshold = other.threshold
