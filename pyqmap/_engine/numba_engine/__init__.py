"""The numba backend: the fallback without a compiler, and a second opinion on the bits.

It works from the model, and shares no layout and no code with the C++ library.
"""

import ctypes
from typing import Any

import numpy as np

from pyqmap._engine.interface import Doubles, EventMapper, Others, Vectors, Words, stacked
from pyqmap._engine.numba_engine import casts
from pyqmap._engine.numba_engine.entries import compiled
from pyqmap._engine.numba_engine.stages import (
    DATA_CDF,
    DATA_QUANTILES,
    LINEAR,
    NEAREST,
    SIM_CDF,
    SIM_QUANTILES,
)
from pyqmap._engine.numba_engine.tables import TableBuilder, Tables
from pyqmap._floats import DEFAULT_ENVIRONMENT, default_floats
from pyqmap._model import Model

_CHUNK_BYTES = 16 << 20
_CHUNK_WORK = 1 << 33  # events times leaves: Ctrl-C waits for the end of a chunk


class NumbaEngine:
    """An `Engine` of `pyqmap._engine.interface`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._shape = len(model.inputs), len(model.stages)
        self._tables = TableBuilder(model).tables()
        self._tables.append(np.array(list(map(len, self._tables)), np.int64))
        addresses = [table.ctypes.data for table in self._tables]
        self._directory = np.array([*addresses, DEFAULT_ENVIRONMENT.value], np.uintp)
        self._at = self._directory.ctypes.data_as(ctypes.POINTER(ctypes.c_void_p))
        t = Tables(*self._tables[:-1])
        floats = (
            np.diff(t.stages["columns"]) + np.diff(t.stages["trunks"]) * t.stages["width"].max()
        )
        event_bytes = (
            200 + 16 * len(model.inputs) + 8 * floats.max() + 16 * np.diff(t.sides["terms"]).max()
        )
        longest = min(_CHUNK_BYTES // event_bytes, _CHUNK_WORK // (len(t.leaves) + 1), 32_768)
        self.chunk_length = max(int(longest), 512)

    def map_events(
        self, inputs: Vectors, keys: Vectors, nearest: bool, out: Vectors, others: Others
    ) -> None:
        size, n_stages = len(inputs[0]), len(self._model.stages)
        values, words = stacked(inputs, size, np.float64), stacked(keys, size, np.uint64)
        results = np.empty((n_stages, size))
        for index, engine in enumerate([self, *(own for own, _ in others)]):
            engine._run(NEAREST if nearest else LINEAR, values, words, results)
            casts.store_results(engine._model, values, results, out[n_stages * index :][:n_stages])

    def map_few(
        self, table: dict[str, Any], names: tuple[str, ...], keys: list[Any], nearest: bool
    ) -> None:
        return None

    def cdf(self, inputs: Doubles, keys: Words, data_side: bool, out: Doubles) -> None:
        self._run(DATA_CDF if data_side else SIM_CDF, inputs, keys, out)

    def quantiles(self, inputs: Doubles, keys: Words, data_side: bool, out: Doubles) -> None:
        self._run(DATA_QUANTILES if data_side else SIM_QUANTILES, inputs, keys, out)

    def event_mapper(self) -> EventMapper:
        return self._map_event

    def addresses(self) -> tuple[int, int]:
        return self._directory.ctypes.data, compiled("map").address

    def _map_event(self, values: tuple[float, ...], key: tuple[int, ...]) -> Any:
        with default_floats():  # ctypes refuses text and None, which NumPy would convert
            inputs = np.array((ctypes.c_double * len(values))(*values)).reshape(self._shape[0], 1)
        out = np.empty(self._shape[1])
        self._run(LINEAR, inputs, np.array(key, np.uint64), out)
        return out.item() if len(out) == 1 else tuple(out.tolist())

    def _run(self, job: int, inputs: Doubles, keys: Words, out: Doubles) -> None:
        events = inputs.shape[1], inputs.ctypes.data, len(keys), keys.ctypes.data
        if not compiled("map").ctypes(self._at, *events, job, out.ctypes.data):
            raise MemoryError("numba could not allocate the arrays for a chunk of events")


def match(y: Doubles, q_sim: Doubles, q_data: Doubles, nearest: bool, out: Doubles) -> None:
    tables = y.ctypes.data, q_sim.ctypes.data, q_data.ctypes.data
    compiled("match").ctypes(*q_sim.shape, *tables, nearest, out.ctypes.data)
