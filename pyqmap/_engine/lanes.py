"""Groves' layouts for single events: see `csrc/kernel/forest_event.hpp`."""

from collections.abc import Iterator, Sequence

import numpy as np

from pyqmap._engine import structs
from pyqmap._engine.groves import Grove, Indices, starts
from pyqmap._engine.ranks import Points, Rows, rows_of

LANES = 128  # kLanes
BYTE = 255

_SHUFFLE = 16  # pieces that one instruction looks up
_WALK_COST = 3  # of a step down one tree, in steps of all lanes
_OVERRUN = np.zeros(LANES, np.uint8)  # a vector may reach past the last tree


def lanes_layouts(
    arena: structs.Arena, groves: Sequence[Grove], rows: Sequence[Rows], grids: Sequence[Points]
) -> Iterator[int]:
    """The address of a layout for each of a stage's groves, or 0 if it is to be walked."""
    shared = 0
    # With the same columns for all groves, an event is ranked in pieces just once.
    if sum(-(-len(points) // BYTE) for points in grids) <= 2 * _SHUFFLE:
        together = rows_of(arena, groves, grids)
        if _pieces(together).sum() <= _SHUFFLE:
            shared = arena.address(structs.COLUMN, together.columns)
            ends = np.cumsum([len(grove.threshold) for grove in groves])[:-1]
            rows = [together._replace(of_split=own) for own in np.split(together.of_split, ends)]
    for grove, own in zip(groves, rows, strict=True):
        fits = max(grove.tree_leaves.max(), _pieces(own).sum()) <= BYTE + 1
        wanted = fits and not _is_faster_to_walk(grove)
        yield arena.address(structs.LANES, [_layout(arena, grove, own, shared)]) if wanted else 0


def _is_faster_to_walk(grove: Grove) -> bool:
    """A few large trees would leave most lanes idle for many steps."""
    return bool(_WALK_COST * (np.log2(grove.tree_leaves) + 2).sum() < grove.tree_leaves.max())


def _layout(arena: structs.Arena, grove: Grove, rows: Rows, shared: int) -> structs.Record:
    n_trees, n_leaves = len(grove.tree_leaves), int(grove.tree_leaves.max())
    column = rows.first_rows.searchsorted(rows.of_split) - 1
    piece, rank = np.divmod(rows.of_split - rows.first_rows[column] - 1, BYTE)
    piece += starts(_pieces(rows))[column]
    first_leaf, leaf_shift = grove.first_leaf_of_split, int(piece.max()).bit_length()
    if n_leaves << leaf_shift <= BYTE + 1:
        fields = [rank, first_leaf << leaf_shift | piece]
    else:
        fields, leaf_shift = [rank, piece, first_leaf], 0

    splits = np.zeros((n_leaves - 1, len(fields), n_trees), np.uint8)
    splits[:, 0] = BYTE  # no event lies above the splits that pad a small tree
    splits[first_leaf + grove.left_leaves - 1, :, grove.tree_of_split] = np.transpose(fields)
    leaves = np.zeros((n_trees, n_leaves), np.uint32)
    leaves[np.arange(n_leaves) < grove.tree_leaves[:, None]] = grove.leaves
    tiles = [slice(first, first + LANES) for first in range(0, n_trees, LANES)]
    return arena.record(
        structs.LANES,
        n_columns=len(rows.columns),
        columns=shared or rows.columns,
        n_steps=n_leaves - 1,
        n_fields=len(fields),
        leaf_shift=leaf_shift,
        splits=np.concatenate([*(splits[..., tile].ravel() for tile in tiles), _OVERRUN]),
        leaves=np.concatenate([leaves[tile].T.ravel() for tile in tiles]),
    )


def _pieces(rows: Rows) -> Indices:
    """How many bytes each column's rank takes."""
    pieces: Indices = -(-(np.diff(rows.first_rows) - 1) // BYTE)
    return pieces
