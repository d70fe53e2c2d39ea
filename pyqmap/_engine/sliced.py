"""A grove's layout for blocks of events: see `csrc/kernel/forest_block.hpp`."""

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine import structs
from pyqmap._engine.groves import Grove, Indices, starts
from pyqmap._engine.ranks import Rows

MAX_LEAVES = 2048  # the block kernel pays for every split, so larger trees are faster to walk

_BUNDLE_SLOTS = 256  # enough independent splits to hide a store's latency, and only 16 kB
_LOOKUP_COST = 16  # of a segment, in splits
_NO_EVENT, _EVERY_EVENT, _FIRST_SLOT = 0, 1, 2
_SLOT_WORDS = 8


def sliced_layout(arena: structs.Arena, grove: Grove, rows: Rows) -> tuple[structs.Record, int]:
    """The layout, and how many slots it needs."""
    n_splits = grove.tree_leaves.astype(np.int64) - 1
    planes = min(range(2, 6), key=lambda p: _segments(n_splits, p).sum() * (2**p + _LOOKUP_COST))
    segments = _segments(n_splits, planes)
    # A bundle is the trees whose first segment falls in one stretch of _BUNDLE_SLOTS.
    stretches = np.bincount(starts(segments) // (_BUNDLE_SLOTS >> planes), segments)
    bundle_segments = stretches[stretches > 0].astype(np.int64)
    tables = _tables(grove, segments, planes)
    layout = arena.record(
        structs.SLICED,
        n_rows=rows.first_rows[-1],
        planes=planes,
        n_bundles=len(bundle_segments),
        bundle_segments=bundle_segments,
        splits=_splits(grove, rows, (2**planes - 1) * segments, (2**planes - 1) * bundle_segments),
        tables=tables,
        table_bytes=tables.astype("<u4").view(np.uint8).reshape(-1, 32, 4).transpose(0, 2, 1),
    )
    return layout, _FIRST_SLOT + (2**planes - 1) * int(bundle_segments.max())


def _segments(n_splits: Indices, planes: int) -> Indices:
    width: int = 2**planes - 1
    return -(-n_splits // width)


def _splits(grove: Grove, rows: Rows, tree_slots: Indices, bundle_slots: Indices) -> Indices:
    """A split for every slot. The slots that pad a tree's last segment get `_NO_EVENT`."""
    bundle = np.repeat(np.arange(len(bundle_slots)), bundle_slots)
    slot = _FIRST_SLOT + np.arange(len(bundle)) - starts(bundle_slots)[bundle]

    first, left, right = grove.first_leaf_of_split, grove.left_leaves, grove.right_leaves
    position = starts(tree_slots)[grove.tree_of_split] + first + left - 1
    reaches_end = first + left + right == grove.tree_leaves[grove.tree_of_split]
    own = slot[position]
    lower = np.where(first == 0, _EVERY_EVENT, own - left)
    upper = np.where(reaches_end, _NO_EVENT, own + right)
    row_lower, upper_result = np.zeros_like(slot), _SLOT_WORDS * slot << 16
    row_lower[position] = rows.of_split | _SLOT_WORDS * lower << 16
    upper_result[position] |= _SLOT_WORDS * upper

    split = np.arange(len(left))
    subtrees_ended = np.cumsum(np.bincount(split + left + right - 1))[: len(split)]
    depth = np.zeros(len(slot), np.int64)
    depth[position] = split - subtrees_ended
    order = np.argsort(bundle * MAX_LEAVES + depth, kind="stable")
    return np.column_stack([row_lower[order], upper_result[order]])


def _tables(grove: Grove, segments: Indices, planes: int) -> NDArray[np.uint32]:
    """`[segment, code]`: what a segment adds for the Gray code of each count of its slots."""
    tree = np.repeat(np.arange(len(segments)), segments)
    first = (np.arange(len(tree)) - starts(segments)[tree]) * (2**planes - 1)
    count = np.arange(2**planes)
    leaf = np.minimum(first[:, None] + count, grove.tree_leaves[tree, None] - 1)
    values = grove.leaves[starts(grove.tree_leaves)[tree, None] + leaf]
    values[first > 0] -= values[first > 0, :1]
    tables = np.zeros((len(tree), 32), np.uint32)
    tables[:, count ^ (count >> 1)] = values
    return tables
