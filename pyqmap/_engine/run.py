"""Run kernels on flat columns of any numeric type.

Columns are converted to float64 a chunk at a time, so memory does not grow with their length.
"""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine import outputs
from pyqmap._engine.chunks import for_each_chunk
from pyqmap._engine.coverage import SpreadRows
from pyqmap._engine.interface import Doubles, Engine, Matcher, Vectors, stacked
from pyqmap._model import Column, Model

Array = NDArray[Any]

_MATCH_BYTES = 8 << 20  # of the tables in one chunk


class FurtherMap(NamedTuple):
    """A map that takes the inputs of a call's own."""

    model: Model
    engine: Engine
    same_simulation: Sequence[bool]  # for each stage, whether its simulated side is that map's


class Call(NamedTuple):
    model: Model
    engine: Engine
    threads: int
    others: Sequence[FurtherMap] = ()  # for `map_events` alone


def map_events(
    call: Call,
    columns: Sequence[Column],
    keys: Sequence[Column],
    nearest: bool,
    spread: SpreadRows | None = None,
) -> list[Array]:
    """The corrected targets, of the call's map and then of each of its `others`.

    `columns` are the map's inputs, of which `spread` gets some rows.
    """
    targets, size = columns[-len(call.model.stages) :], len(columns[0])
    stages = [*call.model.stages, *(stage for own in call.others for stage in own.model.stages)]
    corrected = [
        np.empty(size, outputs.result_dtype(stage, column))
        for stage, column in zip(stages, cycle(targets))
    ]
    others = [(own.engine, own.same_simulation) for own in call.others]

    def work(chunk: slice) -> None:
        inputs, outs = _rows(columns, chunk), _rows(corrected, chunk)
        if spread:
            spread.note(chunk.start, inputs)
        floats = tuple(out if out.dtype.kind == "f" else np.empty(len(out)) for out in outs)
        call.engine.map_events(inputs, _rows(keys, chunk), nearest, floats, others)
        for stage, results, out in zip(stages, floats, outs, strict=True):
            if results is not out:
                outputs.store_integers(stage.target.name, results, out)

    longest = min([call.engine.chunk_length, *(engine.chunk_length for engine, _ in others)])
    for_each_chunk(work, size, longest, call.threads)
    return corrected


def cdf(call: Call, columns: Sequence[Column], data_side: bool) -> Doubles:
    """`[stage, event]`"""
    return _evaluate(call, call.engine.cdf, columns, data_side, ())


def quantiles(call: Call, columns: Sequence[Column], data_side: bool) -> Doubles:
    """`[stage, event, level]`"""
    n_levels = len(call.model.alphas)
    return _evaluate(call, call.engine.quantiles, columns, data_side, (n_levels,))


def match(
    matcher: Matcher, threads: int, y: Column, q_sim: Array, q_data: Array, nearest: bool
) -> Array:
    out = np.empty(len(y), outputs.float_dtype(y))

    def work(chunk: slice) -> None:
        values, sim, data = (
            np.require(a[chunk], np.float64, ["C", "A"]) for a in (y, q_sim, q_data)
        )
        results = np.empty(len(values))
        matcher(values, sim, data, nearest, results)
        outputs.store_floats(results, out[chunk])

    for_each_chunk(work, len(y), max(_MATCH_BYTES // (32 * q_sim.shape[1]), 1), threads)
    return out


def _evaluate(
    call: Call, kernel: Any, columns: Sequence[Column], data_side: bool, shape: tuple[int, ...]
) -> Doubles:
    n_stages, size = len(call.model.stages), len(columns[0])
    out = np.empty((n_stages, size, *shape))

    def work(chunk: slice) -> None:
        results = np.empty_like(out[:, chunk], order="C")
        count = chunk.stop - chunk.start
        inputs = stacked(_rows(columns, chunk), count, np.float64)
        kernel(inputs, stacked((), count, np.uint64), data_side, results)
        out[:, chunk] = results

    longest = call.engine.chunk_length
    if shape:  # every level is evaluated and stored, so an event costs more
        longest //= 8
    for_each_chunk(work, size, longest, call.threads)
    return out


def _rows(columns: Sequence[Column], chunk: slice) -> Vectors:
    return tuple([column[chunk] for column in columns])
