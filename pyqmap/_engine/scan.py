"""A grove's layout for single events: see `csrc/kernel/forest_event.hpp`."""

import numpy as np

from pyqmap._engine import structs
from pyqmap._engine.groves import Grove, starts
from pyqmap._engine.ranks import Rows

MAX_LEAVES = 32  # the bits of a mask


def scan_layout(arena: structs.Arena, grove: Grove, rows: Rows) -> structs.Record:
    n_trees = len(grove.tree_leaves)
    n_lanes = -(-n_trees // 16) * 16
    shift = (n_lanes // 8).bit_length() - 1  # so checkpoints take 32 to 64 bytes for each split

    # Each column's cuts are sorted by row, and start at a checkpoint that has cut nothing.
    through_row = np.cumsum(np.bincount(rows.of_split, minlength=rows.first_rows[-1]))
    before_column = through_row[rows.first_rows[:-1]]
    column_cuts = through_row[rows.first_rows[1:] - 1] - before_column
    column_checkpoints = (column_cuts >> shift) + 2
    padding = (starts(column_checkpoints) << shift) - before_column
    cut = np.empty(len(rows.of_split), np.int64)
    cut[np.argsort(rows.of_split)] = np.arange(len(cut)) + np.repeat(padding, column_cuts)

    left_subtree = ((1 << grove.left_leaves.astype(np.int64)) - 1) << grove.first_leaf_of_split
    survivors = ~left_subtree.astype(np.uint32)
    cuts = np.zeros(column_checkpoints.sum() << shift, structs.CUT)
    cuts["survivors"][cut], cuts["tree"][cut] = survivors, grove.tree_of_split

    checkpoints = np.full((column_checkpoints.sum(), n_lanes), 2**32 - 1, np.uint32)
    following = n_lanes * ((cut >> shift) + 1) + grove.tree_of_split
    np.bitwise_and.at(checkpoints.reshape(-1), following, survivors)
    for of_column in np.split(checkpoints, starts(column_checkpoints)[1:]):
        np.bitwise_and.accumulate(of_column, out=of_column)

    leaves = np.zeros((n_trees, MAX_LEAVES), np.uint32)
    leaves[np.arange(MAX_LEAVES) < grove.tree_leaves[:, None]] = grove.leaves
    return arena.record(
        structs.SCAN,
        n_lanes=n_lanes,
        shift=shift,
        cut_of_row=through_row + np.repeat(padding, np.diff(rows.first_rows)),
        cuts=cuts,
        checkpoints=checkpoints,
        leaves=leaves,
    )
