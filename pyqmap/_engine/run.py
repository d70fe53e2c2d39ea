"""Run kernels on flat columns of any numeric type.

Columns are converted to float64 a chunk at a time, so memory does not grow with their length.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine import outputs
from pyqmap._engine.backends import Doubles, Kernels
from pyqmap._engine.chunks import for_each_chunk
from pyqmap._engine.plan import Plan
from pyqmap._model import Column

Array = NDArray[Any]

_BLOCK = 512  # kBlock
_CHUNK_BYTES = 8 << 20
_HIDDEN_BYTES = 1 << 19
_CHUNK_WORK = 1 << 30  # events times the leaves of a forest: Ctrl-C waits for the end of a chunk

# A block of 512 events costs its trees' splits however few events it holds. So with many trees,
# chunks are long, for the deepest groups of a search to fill several blocks, and small batches go
# to the kernel for single events. With few trees it matters more that a chunk stays in cache.
_MANY_TREES = 16
_SHORT_CHUNK, _LONG_CHUNK = 8192, 32_768
_FEW_EVENTS = 10
_FEW_EVENTS_FOR_MANY_TREES = {"cpp-avx512": 128, "cpp-avx2": 128, "cpp-baseline": 64, "numba": 48}


class Call(NamedTuple):
    plan: Plan
    kernels: Kernels
    threads: int


def map_events(
    call: Call, columns: Sequence[Column], keys: Sequence[Column], nearest: bool
) -> list[Array]:
    """The corrected targets. `columns` are the map's inputs."""
    stages, size = call.plan.model.stages, len(columns[0])
    corrected = [
        np.empty(size, outputs.result_dtype(stage, column))
        for stage, column in zip(stages, columns[-len(stages) :], strict=True)
    ]
    kernel = call.kernels.map_events
    many_trees = call.plan.most_trees >= _MANY_TREES
    if 0 < size < (_FEW_EVENTS_FOR_MANY_TREES[call.kernels.name] if many_trees else _FEW_EVENTS):
        call.plan.prepare_single_events()
        kernel = call.kernels.map_singly

    def work(chunk: slice) -> None:
        results = np.empty((len(stages), chunk.stop - chunk.start))
        inputs, words = _stacked(columns, chunk, np.float64), _stacked(keys, chunk, np.uint64)
        kernel(call.plan.address, inputs, words, nearest, results)
        for stage, result, out in zip(stages, results, corrected, strict=True):
            outputs.store(stage, result, out[chunk])

    if 0 < size <= _BLOCK:
        work(slice(0, size))
    else:
        for_each_chunk(work, size, _chunk_length(call.plan), call.threads)
    return corrected


def cdf(call: Call, columns: Sequence[Column], data_side: bool) -> Doubles:
    """`[stage, event]`"""
    return _evaluate(call, call.kernels.cdf, columns, data_side, ())


def quantiles(call: Call, columns: Sequence[Column], data_side: bool) -> Doubles:
    """`[stage, event, level]`"""
    n_levels = len(call.plan.model.alphas)
    return _evaluate(call, call.kernels.quantiles, columns, data_side, (n_levels,))


def match(
    kernels: Kernels, threads: int, y: Column, q_sim: Array, q_data: Array, nearest: bool
) -> Array:
    out = np.empty(len(y), outputs.float_dtype(y))

    def work(chunk: slice) -> None:
        values, sim, data = (
            np.require(a[chunk], np.float64, ["C", "A"]) for a in (y, q_sim, q_data)
        )
        results = np.empty(len(values))
        kernels.match(values, sim, data, nearest, results)
        outputs.store_floats(results, out[chunk])

    for_each_chunk(work, len(y), max(_CHUNK_BYTES // (32 * q_sim.shape[1]), 1), threads)
    return out


def _evaluate(
    call: Call, kernel: Any, columns: Sequence[Column], data_side: bool, shape: tuple[int, ...]
) -> Doubles:
    n_stages, size = len(call.plan.model.stages), len(columns[0])
    out = np.empty((n_stages, size, *shape))

    def work(chunk: slice) -> None:
        results = np.empty_like(out[:, chunk], order="C")
        inputs, no_keys = _stacked(columns, chunk, np.float64), _stacked((), chunk, np.uint64)
        kernel(call.plan.address, inputs, no_keys, data_side, results)
        out[:, chunk] = results

    for_each_chunk(work, size, _chunk_length(call.plan) // (8 if shape else 1), call.threads)
    return out


def _chunk_length(plan: Plan) -> int:
    bytes_per_event = 128 + 12 * len(plan.model.inputs) + 8 * plan.n_slots
    longest = _LONG_CHUNK if plan.most_trees >= _MANY_TREES else _SHORT_CHUNK
    if plan.n_hidden:  # each head on the search path reads them, so they should stay in cache
        longest = _HIDDEN_BYTES // (4 * plan.n_hidden)
    longest = min(longest, _CHUNK_WORK // max(plan.most_leaves, 1))
    return max(min(_CHUNK_BYTES // bytes_per_event, longest), _BLOCK)


def _stacked(columns: Sequence[Column], chunk: slice, dtype: type[np.generic]) -> Array:
    rows = np.empty((len(columns), chunk.stop - chunk.start), dtype)
    for index, column in enumerate(columns):
        rows[index] = column[chunk]
    return rows
