from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Doubles: TypeAlias = NDArray[np.float64]
_Words: TypeAlias = NDArray[np.uint64]

STRUCT_BYTES: dict[str, int]

class Kernels:
    @property
    def name(self) -> str: ...
    def map_events(
        self, plan: int, inputs: _Doubles, keys: _Words, nearest: bool, out: _Doubles
    ) -> None: ...
    def map_singly(
        self, plan: int, inputs: _Doubles, keys: _Words, nearest: bool, out: _Doubles
    ) -> None: ...
    def cdf(
        self, plan: int, inputs: _Doubles, keys: _Words, data_side: bool, out: _Doubles
    ) -> None: ...
    def quantiles(
        self, plan: int, inputs: _Doubles, keys: _Words, data_side: bool, out: _Doubles
    ) -> None: ...
    def match(
        self, y: _Doubles, q_sim: _Doubles, q_data: _Doubles, nearest: bool, out: _Doubles
    ) -> None: ...
    def event_mapper(
        self, plan: int, n_inputs: int, n_targets: int
    ) -> Callable[[tuple[float, ...], tuple[int, ...]], float | tuple[float, ...]]: ...
    def event_address(self) -> int: ...

def supported_kernels() -> list[Kernels]: ...
