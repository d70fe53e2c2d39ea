"""Compile the kernels as C functions, each on its first use, and call them without the GIL."""

import ctypes
import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

from pyqmap._engine import structs
from pyqmap._engine.backends import Doubles, EventMapper, Words
from pyqmap._engine.numba_kernel import batch, event
from pyqmap._engine.numba_kernel.chunk import CHUNK, lay_out
from pyqmap._engine.numba_kernel.common import EVENTS
from pyqmap._engine.numba_kernel.functions import inline
from pyqmap._engine.numba_kernel.match import match
from pyqmap._engine.numba_kernel.pointers import Pointer, on_stack, pointer_to

_MAP_EVENTS, _CDF, _QUANTILES = range(3)

_plan, _doubles, _words = pointer_to(structs.PLAN), pointer_to(np.float64), pointer_to(np.uint64)
_new_chunk, _new_events = on_stack(CHUNK), on_stack(EVENTS)


class NumbaKernels:
    """`Kernels` of `pyqmap._engine.backends`."""

    name = "numba"

    def map_events(
        self, plan: int, inputs: Doubles, keys: Words, nearest: bool, out: Doubles
    ) -> None:
        _run_batch(_MAP_EVENTS, plan, inputs, keys, nearest, out)

    def cdf(self, plan: int, inputs: Doubles, keys: Words, data_side: bool, out: Doubles) -> None:
        _run_batch(_CDF, plan, inputs, keys, data_side, out)

    def quantiles(
        self, plan: int, inputs: Doubles, keys: Words, data_side: bool, out: Doubles
    ) -> None:
        _run_batch(_QUANTILES, plan, inputs, keys, data_side, out)

    def map_singly(
        self, plan: int, inputs: Doubles, keys: Words, nearest: bool, out: Doubles
    ) -> None:
        _compiled("singly").ctypes(plan, *_events(inputs, keys), nearest, out.ctypes.data)

    def match(
        self, y: Doubles, q_sim: Doubles, q_data: Doubles, nearest: bool, out: Doubles
    ) -> None:
        tables = y.ctypes.data, q_sim.ctypes.data, q_data.ctypes.data
        _compiled("match").ctypes(*q_sim.shape, *tables, nearest, out.ctypes.data)

    def event_mapper(self, plan: int, n_inputs: int, n_targets: int) -> EventMapper:
        kernel, at = _compiled("singly").ctypes, ctypes.addressof
        doubles = ctypes.c_double * (n_inputs + n_targets)

        def map_event(values: tuple[float, ...], key: tuple[int, ...]) -> Any:
            if len(values) != n_inputs:
                raise ValueError("one value is needed for each input")
            memory, words = doubles(*values), (ctypes.c_uint64 * len(key))(*key)
            kernel(plan, 1, at(memory), len(key), at(words), 0, at(memory) + 8 * n_inputs)
            return memory[n_inputs] if n_targets == 1 else tuple(memory[n_inputs:])

        return map_event

    def event_address(self) -> int:
        return int(_compiled("singly").address)


def _run_batch(job: int, plan: int, inputs: Doubles, keys: Words, flag: bool, out: Doubles) -> None:
    kernel = _compiled("batch").ctypes
    arguments = job, plan, *_events(inputs, keys), flag, out.ctypes.data
    workspace = np.empty(kernel(*arguments, 0) + 63, np.uint8)
    kernel(*arguments, workspace.ctypes.data)


def _events(inputs: Doubles, keys: Words) -> tuple[int, int, int, int]:
    return inputs.shape[1], inputs.ctypes.data, len(keys), keys.ctypes.data


@inline
def _filled(events: Pointer, size: int, inputs: int, n_keys: int, keys: int) -> Pointer:
    events.size, events.inputs = size, _doubles(inputs)
    events.n_keys, events.keys = n_keys, _words(keys)
    return events


@cache
def _compiled(name: str) -> Any:
    entry = _entries(_digest_of_sources())[name]
    signature = numba.int64(*[numba.int64] * len(inspect.signature(entry).parameters))
    try:
        return numba.cfunc(signature, cache=True, error_model="numpy")(entry)
    except RuntimeError as error:
        if "no locator available" not in str(error):
            raise
    # Neither the package's folder nor the user's cache is writable.
    return numba.cfunc(signature, error_model="numpy")(entry)


def _digest_of_sources() -> int:
    package = Path(__file__).parents[2]
    sources = sorted([*package.glob("_engine/**/*.py"), *package.glob("_model/*.py")])
    return int.from_bytes(hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()[:7])


def _entries(digest: int) -> dict[str, Callable[..., int]]:
    """Functions of integers and addresses.

    numba checks its cache against this file alone, and against a function's closure. So each
    captures `digest`, by returning it, and code compiled from other sources is never loaded.
    """

    def run_batch(
        job: int,
        plan: int,
        size: int,
        inputs: int,
        n_keys: int,
        keys: int,
        flag: int,
        out: int,
        workspace: int,
    ) -> int:
        """Without a workspace, it returns how many bytes one needs."""
        chunk, events = _new_chunk(), _filled(_new_events(), size, inputs, n_keys, keys)
        lay_out(chunk, _plan(plan), size, workspace)
        if not workspace:
            return int(chunk.end)
        if job == _MAP_EVENTS:
            batch.map_events(chunk, events, flag, _doubles(out))
        elif job == _CDF:
            batch.cdf(chunk, events, flag, _doubles(out))
        else:
            batch.quantiles(chunk, events, flag, _doubles(out))
        return digest

    def run_singly(
        plan: int, size: int, inputs: int, n_keys: int, keys: int, nearest: int, out: int
    ) -> int:
        events = _filled(_new_events(), size, inputs, n_keys, keys)
        event.map_singly(_plan(plan), events, nearest, _doubles(out))
        return digest

    def run_match(
        size: int, n_levels: int, y: int, q_sim: int, q_data: int, nearest: int, out: int
    ) -> int:
        match(
            size, n_levels, _doubles(y), _doubles(q_sim), _doubles(q_data), nearest, _doubles(out)
        )
        return digest

    return {"batch": run_batch, "singly": run_singly, "match": run_match}
