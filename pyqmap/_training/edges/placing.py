"""Move an edge to the gap between two rows where it fits best."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pyqmap._training import constants
from pyqmap._training.additive.candidates import Candidates
from pyqmap._training.additive.factors import Edge
from pyqmap._training.additive.pool import Chunk, ChunkedRows, Pool
from pyqmap._training.rows.bins import midpoints
from pyqmap._training.rows.sample import Floats


def place_edges(
    candidates: Candidates, pool: Pool, rows: ChunkedRows, loss: Callable[[Chunk], Floats]
) -> None:
    """Move each edge to the gap between two of the `rows` where their total `loss` is least.

    One pass fetches the rows beside the edges. `pool` tells how far that is.
    """
    edges = [edge for edge in candidates.edges if edge not in candidates.flags]
    windows = {}
    for edge in edges:
        if window := _window(edge, pool, rows.sizes.sum() / pool.sizes.sum()):
            windows[edge] = edge.feature, *window
    if not windows:
        return
    places = list(windows.values())

    def nearby(chunk: Chunk) -> list[Chunk]:
        return [chunk.select(_within(chunk, *own)) for own in places]

    found = zip(*rows.gather(nearby), strict=True)
    for (edge, (_, low, high)), chunks in zip(windows.items(), found, strict=True):
        _place(edge, *_between_neighbours(edge, candidates, low, high), chunks, loss, edges)


def _within(chunk: Chunk, feature: int, low: float, high: float) -> NDArray[np.intp]:
    column = chunk.features[:, feature]
    return np.flatnonzero((low < column) & (column <= high))


def _window(edge: Edge, pool: Pool, factor: float) -> tuple[float, float] | None:
    """The interval of its input within which an edge may move, or `None` if it should stay.

    The rows that will be fetched from there are `factor` times as many as the pool's.
    """
    column = pool.in_order(edge.feature)
    reach = int(max(min(constants.EDGE_WINDOW * len(column), constants.EDGE_ROWS / factor), 3))
    at = column.searchsorted(edge.threshold, "right")
    low, high = column[np.clip([at - 1 - reach, at + reach], 0, len(column) - 1)]
    within = np.ptp(column.searchsorted([low, high], "right"))
    if factor * within > 4 * max(constants.EDGE_ROWS, factor * reach):
        return None  # It lies beside a value that many rows have, and is as well placed as can be.
    return low, high


def _between_neighbours(
    edge: Edge, candidates: Candidates, low: float, high: float
) -> tuple[float, float]:
    """The interval from `low` to `high`, cut short so that the edge cannot pass another."""
    for other in candidates.edges:
        if other.feature == edge.feature and other is not edge:
            if other.threshold < edge.threshold:
                low = max(low, other.threshold)
            elif other.threshold > edge.threshold:
                high = min(high, other.threshold)
    return low, high


def _place(
    edge: Edge,
    low: float,
    high: float,
    chunks: Sequence[Chunk],
    loss: Callable[[Chunk], Floats],
    others: Sequence[Edge],
) -> None:
    """Move an edge to the gap between two rows in `(low, high]` where their total loss is least."""
    before = edge.threshold
    losses = []
    chunks = [chunk.select(_within(chunk, edge.feature, low, high)) for chunk in chunks]
    for threshold in low, high:  # every nearby row is above the edge, and then below it
        edge.threshold = threshold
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
