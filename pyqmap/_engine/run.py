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

_LONGEST_CHUNK = 32_768  # the deepest groups of a search should still fill several blocks
_CHUNK_BYTES = 8 << 20
_HIDDEN_BYTES = 1 << 19

# Below these numbers of events, the kernel for single events is the faster one.
_FEW_EVENTS = {"cpp-avx512": 160, "cpp-avx2": 256, "cpp-baseline": 384, "numba": 256}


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
    if 0 < size < _FEW_EVENTS[call.kernels.name]:
        call.plan.prepare_single_events()
        kernel = call.kernels.map_singly

    def work(chunk: slice) -> None:
        results = np.empty((len(stages), chunk.stop - chunk.start))
        inputs, words = _stacked(columns, chunk, np.float64), _stacked(keys, chunk, np.uint64)
        kernel(call.plan.address, inputs, words, nearest, results)
        for stage, result, out in zip(stages, results, corrected, strict=True):
            outputs.store(stage, result, out[chunk])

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
    # Every head on the search path reads the hidden values again, so they should stay in cache.
    longest = _HIDDEN_BYTES // (4 * plan.n_hidden) if plan.n_hidden else _LONGEST_CHUNK
    return max(min(_CHUNK_BYTES // bytes_per_event, longest), 512)


def _stacked(columns: Sequence[Column], chunk: slice, dtype: type[np.generic]) -> Array:
    rows = np.empty((len(columns), chunk.stop - chunk.start), dtype)
    for index, column in enumerate(columns):
        rows[index] = column[chunk]
    return rows
