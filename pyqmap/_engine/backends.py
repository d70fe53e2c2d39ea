"""The backends that can run here."""

import importlib.util
import warnings
from collections.abc import Callable
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine import structs

Doubles = NDArray[np.float64]
Words = NDArray[np.uint64]
EventMapper = Callable[[tuple[float, ...], tuple[int, ...]], float | tuple[float, ...]]


class Kernels(Protocol):
    """`Kernels` of `csrc/pyqmap.hpp`, which gives the arrays' layouts. `plan` is an address."""

    @property
    def name(self) -> str: ...
    def map_events(
        self, plan: int, inputs: Doubles, keys: Words, nearest: bool, out: Doubles, /
    ) -> None: ...
    def map_singly(
        self, plan: int, inputs: Doubles, keys: Words, nearest: bool, out: Doubles, /
    ) -> None: ...
    def cdf(
        self, plan: int, inputs: Doubles, keys: Words, data_side: bool, out: Doubles, /
    ) -> None: ...
    def quantiles(
        self, plan: int, inputs: Doubles, keys: Words, data_side: bool, out: Doubles, /
    ) -> None: ...
    def match(
        self, y: Doubles, q_sim: Doubles, q_data: Doubles, nearest: bool, out: Doubles, /
    ) -> None: ...
    def event_mapper(self, plan: int, n_inputs: int, n_targets: int, /) -> EventMapper:
        """A function of one event's values and key."""

    def event_address(self) -> int:
        """The address of the C function `map_singly`."""


def backends() -> list[str]:
    """The backends that can run here, fastest first. Each is a valid ``backend=``.

    Examples
    --------
    >>> backends()[-1]
    'numba'
    """
    return [*_compiled(), "numba"]


def kernels_for(backend: str) -> Kernels:
    compiled = _compiled()
    if backend in ("auto", "cpp") and compiled:
        return next(iter(compiled.values()))
    if backend in ("auto", "numba"):
        if backend == "auto":
            _warn_once_of_numba()
        from pyqmap._engine.numba_kernel import KERNELS

        return KERNELS
    if isinstance(backend, str) and backend in compiled:
        return compiled[backend]
    if not compiled and str(backend).startswith("cpp"):
        raise ValueError(
            f"backend is {backend!r}, but pyqmap was installed without its C++ extension; "
            "use backend='numba', or install a C++ compiler and then pyqmap again"
        )
    choices = ["auto", *(["cpp"] if compiled else []), *backends()]
    raise ValueError(f"backend is {backend!r}; on this machine use one of {choices}")


@cache
def _compiled() -> dict[str, Kernels]:
    # Only an absent extension means numba. One that fails to load raises.
    if importlib.util.find_spec("pyqmap._core") is None:
        return {}
    from pyqmap import _core

    if any(structs.BY_NAME[name].itemsize != size for name, size in _core.STRUCT_BYTES.items()):
        raise ImportError("pyqmap's extension was built from other sources; install pyqmap again")
    return {kernels.name: kernels for kernels in _core.supported_kernels()}


@cache
def _warn_once_of_numba() -> None:
    warnings.warn(
        "pyqmap runs on numba, which is slower, because its C++ extension is absent. Install it "
        "with a C++ compiler (and do not import it from a checkout that was never built), or "
        "pass backend='numba' to silence this.",
        RuntimeWarning,
        stacklevel=4,
    )
