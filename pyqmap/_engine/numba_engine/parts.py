"""The values of forests and networks. `t` is the `Tables`, and `events` lists rows of a chunk.

An input is replaced by its *rank*: how many of a column's thresholds lie below it. Many events
then pass through a tree together, one in each byte of a vector. Each starts at leaf 0, and for
each split in preorder::

    if leaf == the split's first leaf and rank > the split's rank:  leaf += the leaves on its left
"""

from typing import Any

import numpy as np
from numba import float32
from numba.extending import intrinsic

from pyqmap._engine.numba_engine.rule import clamp, jit
from pyqmap._engine.numba_engine.tables import PIECE
from pyqmap._model import ZERO_BAND, Missing
from pyqmap._model.limits import MAX_WIDTH

_BLOCK = 2048  # events whose bytes stay in the first cache
_FEW_EVENTS, _MOST_PIECES = 16, 4096  # below the one or above the other, walking is faster
_ZERO, _HALF, _ONE = np.array([0, 0.5, 1], np.float32)


@jit
def rows(table: Any, span: Any) -> Any:
    return table[span[0] : span[1]]


@jit
def ranks_of(t: Any, stage: Any, inputs: Any) -> Any:
    """`[column, event]`: how many of the column's thresholds lie below the event's value."""
    columns = rows(t.columns, stage.columns)
    ranks = np.zeros((len(columns), inputs.shape[1]), np.uint32)
    for index, column in enumerate(columns):
        rank, values, thresholds = (
            ranks[index],
            inputs[column.input],
            rows(t.thresholds, column.thresholds),
        )
        left = len(thresholds)
        while left:  # a step of the bisection for all events, so that none waits for a load
            half = max(left // 2, 1)
            probes, left = thresholds[half - 1 :], left - half
            for event in range(len(values)):
                value = values[event] if values[event] == values[event] else 0.0
                rank[event] += half * (probes[rank[event]] < value)
        if column.missing != Missing.AS_ZERO:
            band = ZERO_BAND if column.missing >= Missing.ZERO_LEFT else -1.0
            for event in range(len(values)):
                if not abs(values[event]) > band:  # the even rules send it right
                    rank[event] = 0 if column.missing % 2 else len(thresholds)
    return ranks


@jit
def _walk(t: Any, grove: Any, ranks: Any, events: Any, sums: Any) -> None:
    for i, event in enumerate(events):
        first_split, first_leaf = grove.splits[0], grove.leaves[0]
        for n_leaves in rows(t.trees, grove.trees):
            at, leaf, below = first_split, first_leaf, n_leaves
            while below > 1:
                split = t.splits[at]
                if ranks[split.column, event] > split.rank:
                    at, leaf, below = at + split.left, leaf + split.left, split.right
                else:
                    at, below = at + 1, split.left
            sums[i] += t.leaves[leaf]
            first_split, first_leaf = first_split + n_leaves - 1, first_leaf + n_leaves


@jit
def _in_bytes(split: Any) -> tuple[Any, ...]:
    """A split's piece, its rank within that piece, its first leaf, and the leaves on its left."""
    rank = np.int8(split.rank % PIECE - 128)  # signed bytes compare in one instruction
    return np.uint32(split.piece), rank, np.uint8(split.first_leaf), np.uint8(split.left)


@jit
def _passed(leaf: Any, rank: Any, split: tuple[Any, ...]) -> Any:
    """The rule at the top of this file, without a branch so that it vectorises."""
    return np.uint8(leaf + split[3] * ((leaf == split[2]) & (rank > split[1])))


@jit
def _together(t: Any, grove: Any, ranks: Any, events: Any, sums: Any) -> None:
    pieces, padded = rows(t.pieces, grove.pieces), (len(events) + 127) // 128 * 128
    small, gathered = np.empty((len(pieces), padded), np.int8), np.empty(len(events), np.int32)
    for index, piece in enumerate(pieces):
        if index == 0 or piece.column != pieces[index - 1].column:
            column = ranks[piece.column]
            for i in range(len(events)):
                gathered[i] = column[events[i]]
        first_rank = piece.first_rank
        for i in range(len(events)):
            small[index, i] = clamp(np.int32(gathered[i] - first_rank), 0, PIECE) - 128

    trees, first_split, first_leaf = rows(t.trees, grove.trees), grove.splits[0], grove.leaves[0]
    for first_tree in range(0, len(trees), 4):  # four trees share each update of a sum
        reached, values = np.zeros((4, padded), np.uint8), np.zeros((4, 256), np.int32)
        for tree, n_leaves in enumerate(trees[first_tree : first_tree + 4]):
            leaf, last = reached[tree], first_split + n_leaves - 2
            for at in range(first_split, last + 1, 3):  # passing the last one again is harmless
                a, b = _in_bytes(t.splits[at]), _in_bytes(t.splits[min(at + 1, last)])
                c = _in_bytes(t.splits[min(at + 2, last)])
                for i in range(padded):
                    after_two = _passed(_passed(leaf[i], small[a[0], i], a), small[b[0], i], b)
                    leaf[i] = _passed(after_two, small[c[0], i], c)
            for index in range(n_leaves):
                values[tree, index] = t.leaves[first_leaf + index]
            first_split, first_leaf = last + 1, first_leaf + n_leaves
        for i in range(len(events)):
            pair = values[0, reached[0, i]] + values[1, reached[1, i]]
            sums[i] += pair + values[2, reached[2, i]] + values[3, reached[3, i]]


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(context: Any, a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """`a * b + c` in float32, rounded once."""
    return float32(float32, float32, float32), lambda _, builder, __, abc: builder.fma(*abc)


@jit
def _rectified(value: Any) -> Any:
    s = clamp(value, _ZERO, _ONE)
    return s * (value - _HALF * s)


@jit
def hidden_of(t: Any, stage: Any, inputs: Any) -> Any:
    """`[trunk, event, unit]`: the last layer of each of the stage's trunks."""
    trunks = rows(t.trunks, stage.trunks)
    hidden = np.empty((len(trunks), inputs.shape[1], stage.width), np.float32)
    units, sums = np.empty(MAX_WIDTH, np.float32), np.empty(MAX_WIDTH, np.float32)
    for index, trunk in enumerate(trunks):
        for event in range(inputs.shape[1]):
            for unit, ramp in enumerate(rows(t.ramps, trunk.ramps)):
                v = clamp((inputs[ramp.input, event] - ramp.centre) * ramp.slope, -1.0, 1.0)
                units[unit] = v * (1.5 - 0.5 * v * v)
            for layer in rows(t.layers, trunk.layers):
                weights = rows(t.weights, layer.weights).reshape((-1, layer.width))
                for unit in range(layer.width):
                    sums[unit] = weights[-1, unit]
                for source in range(len(weights) - 1):
                    given = units[source]
                    for unit in range(layer.width):
                        sums[unit] = _multiply_add(weights[source, unit], given, sums[unit])
                for unit in range(layer.width):
                    units[unit] = _rectified(sums[unit])
            for unit in range(stage.width):
                hidden[index, event, unit] = sums[unit]
    return hidden


@jit
def part_values(t: Any, part: Any, ranks: Any, hidden: Any, events: Any) -> Any:
    values = np.full(len(events), part.bias)
    if part.trunk >= 0:
        head, lanes = rows(t.weights, part.weights).reshape((2, -1)), np.empty(16, np.float32)
        for i, event in enumerate(events):
            lanes[:] = 0
            for unit in range(head.shape[1]):
                given = _rectified(hidden[part.trunk, event, unit] + head[0, unit])
                lanes[unit % 16] = _multiply_add(head[1, unit], given, lanes[unit % 16])
            for half in 8, 4, 2, 1:
                for lane in range(half):
                    lanes[lane] += lanes[lane + half]
            values[i] = lanes[0]
    for grove in rows(t.groves, part.groves):
        fits = grove.most_leaves <= 256 and grove.pieces[1] - grove.pieces[0] <= _MOST_PIECES
        sums = np.zeros(len(events), np.int32)
        for first in range(0, len(events), _BLOCK):
            block = events[first : first + _BLOCK]
            if fits and len(block) >= _FEW_EVENTS:
                _together(t, grove, ranks, block, sums[first:])
            else:
                _walk(t, grove, ranks, block, sums[first:])
        for i in range(len(events)):
            values[i] += grove.unit * sums[i]
    return values
