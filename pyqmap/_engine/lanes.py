"""A grove's layout for single events: see `csrc/kernel/forest_event.hpp`."""

import numpy as np

from pyqmap._engine import structs
from pyqmap._engine.groves import Grove, Indices, starts
from pyqmap._engine.ranks import Rows

LANES = 64  # kLanes
BYTE = 255


def fits(grove: Grove, rows: Rows) -> bool:
    """Whether leaves and pieces of columns can be counted in bytes."""
    return bool(grove.tree_leaves.max() <= BYTE and _pieces(rows).sum() <= BYTE + 1)


def lanes_layout(arena: structs.Arena, grove: Grove, rows: Rows) -> structs.Record:
    column = rows.first_rows.searchsorted(rows.of_split) - 1
    piece, rank = np.divmod(rows.of_split - rows.first_rows[column] - 1, BYTE)
    tree = grove.tree_of_split
    step = np.arange(len(tree)) - starts(grove.tree_leaves - 1)[tree]
    n_steps = int(grove.tree_leaves.max()) - 1

    splits = np.zeros((-(-len(grove.tree_leaves) // LANES), n_steps, 3, LANES), np.uint8)
    fields = (
        starts(_pieces(rows))[column] + piece,
        rank,
        grove.first_leaf_of_split + grove.left_leaves,
    )
    for field, values in enumerate(fields):
        splits[tree // LANES, step, field, tree % LANES] = values
    return arena.record(structs.LANES, n_steps=n_steps, splits=splits)


def _pieces(rows: Rows) -> Indices:
    """How many bytes each column's rank takes."""
    pieces: Indices = -(-(np.diff(rows.first_rows) - 1) // BYTE)
    return pieces
