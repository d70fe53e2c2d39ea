"""The engine's two C functions. Each is compiled on first use, and runs without the GIL."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import carray, int64, types

from pyqmap._engine.numba_engine.beyond import excursions_of, pass_on
from pyqmap._engine.numba_engine.frames import wrapped_inputs
from pyqmap._engine.numba_engine.rule import match
from pyqmap._engine.numba_engine.stages import (
    DATA_CDF,
    DATA_QUANTILES,
    SIM_CDF,
    SIM_QUANTILES,
    run_stage,
)
from pyqmap._engine.numba_engine.tables import DTYPES, Tables
from pyqmap._floats import ENVIRONMENT_WORDS, default_floats

_D, _POINTER = Tables(*DTYPES.values()), types.voidptr
_SIGNATURES = {
    "map": int64(types.CPointer(_POINTER), int64, _POINTER, int64, _POINTER, int64, _POINTER),
    "match": int64(int64, int64, _POINTER, _POINTER, _POINTER, int64, _POINTER),
}
# Users' jitted code calls "map" directly, so that has to do as `default_floats` does.
_fegetenv, _fesetenv = (
    types.ExternalFunction(name, types.intc(_POINTER)) for name in ("fegetenv", "fesetenv")
)


@cache
def compiled(name: str) -> Any:
    package = Path(__file__).parents[2]
    sources = sorted([*package.glob("_engine/numba_engine/*.py"), *package.glob("_model/*.py")])
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()
    entry = _entries(int.from_bytes(digest[:7]) + 1)[name]
    with default_floats():
        try:
            same_cache = numba.njit(cache=True)(entry)
        except RuntimeError:  # neither the package's folder nor the user's cache is writable
            return numba.cfunc(_SIGNATURES[name], error_model="numpy")(entry)
        load_or_compile = numba.cfunc(_SIGNATURES[name], cache=True, error_model="numpy")
        try:
            return load_or_compile(entry)
        except Exception:  # a damaged cache can raise anything, and any other fault will recur
            same_cache.recompile()  # which empties the cache
            return load_or_compile(entry)


def _entries(digest: int) -> dict[str, Callable[..., int]]:
    """The functions to compile. Each returns `digest`, a nonzero hash of the engine's sources.

    numba returns 0 after an exception, so the caller can tell. And numba checks its cache only
    against this file and a function's closure: with the digest there, a change to any of the
    sources compiles the function again.
    """

    def run_map(at: Any, size: int, given: Any, n_keys: int, key: Any, job: int, to: Any) -> int:
        """The arguments are those of `Engine.addresses`.

        After the tables, `at` has their lengths and C's default floating-point environment.
        """
        n = carray(at[30], 30, np.int64)
        t = Tables(
            carray(at[0], n[0], _D.alphas),
            carray(at[1], n[1], _D.stages),
            carray(at[2], n[2], _D.atoms),
            carray(at[3], n[3], _D.tails),
            carray(at[4], n[4], _D.knots),
            carray(at[5], n[5], _D.sides),
            carray(at[6], n[6], _D.sums),
            carray(at[7], n[7], _D.terms),
            carray(at[8], n[8], _D.parts),
            carray(at[9], n[9], _D.columns),
            carray(at[10], n[10], _D.thresholds),
            carray(at[11], n[11], _D.groves),
            carray(at[12], n[12], _D.trees),
            carray(at[13], n[13], _D.splits),
            carray(at[14], n[14], _D.leaves),
            carray(at[15], n[15], _D.pieces),
            carray(at[16], n[16], _D.trunks),
            carray(at[17], n[17], _D.ramps),
            carray(at[18], n[18], _D.layers),
            carray(at[19], n[19], _D.weights),
            carray(at[20], n[20], _D.circles),
            carray(at[21], n[21], _D.categories),
            carray(at[22], n[22], _D.frames),
            carray(at[23], n[23], _D.coded),
            carray(at[24], n[24], _D.orders),
            carray(at[25], n[25], _D.sentinels),
            carray(at[26], n[26], _D.centres),
            carray(at[27], n[27], _D.lines),
            carray(at[28], n[28], _D.borders),
            carray(at[29], n[29], _D.trends),
        )
        raw = carray(given, (t.stages[-1].n_inputs + 1, size), np.float64)
        width = t.stages[0].n_levels if job >= SIM_QUANTILES else 1
        out = carray(to, (len(t.stages), size, width), np.float64)
        out[:] = np.nan
        keys = carray(key, (n_keys, size), np.uint64)
        host = np.empty(ENVIRONMENT_WORDS, np.uint32)
        _fegetenv(host.ctypes)
        _fesetenv(at[31])
        try:
            inputs = wrapped_inputs(t, raw)
            side, moved = int(job in (DATA_CDF, DATA_QUANTILES)), inputs.copy()
            far = excursions_of(t, side, inputs, moved)
            for index, stage in enumerate(t.stages):
                run_stage(t, stage, job, side, (inputs, moved, keys), far, out[index])
                if len(far.events) and index + 1 < len(t.stages):
                    pass_on(t, stage, far, side, inputs, moved, job < SIM_CDF)
                if stage.is_identity and job < SIM_CDF:
                    for event in range(size):
                        if np.isfinite(out[index, event, 0]):
                            out[index, event, 0] = raw[stage.n_inputs, event]
            for category in t.categories:
                for event, code in enumerate(inputs[category.input]):
                    if not (0 <= code < category.n_labels and code == np.floor(code)):
                        out[:, event] = np.nan
        except Exception:  # numba can catch nothing narrower, and has no `finally` that re-raises
            _fesetenv(host.ctypes)
            raise MemoryError  # noqa: B904
        _fesetenv(host.ctypes)
        return digest

    def run_match(size: int, levels: int, y: Any, sim: Any, data: Any, job: int, to: Any) -> int:
        tables = carray(sim, (size, levels), np.float64), carray(data, (size, levels), np.float64)
        match(carray(y, size, np.float64), *tables, job != 0, carray(to, size, np.float64))
        return digest

    return {"map": run_map, "match": run_match}
