"""What every kernel shares."""

import sys
from typing import TypeVar

import numpy as np

from pyqmap._engine.numba_kernel.functions import inline
from pyqmap._engine.structs import DOUBLE, INDEX, pointer, struct

Number = TypeVar("Number", int, float)

LARGEST = sys.float_info.max
ROW_BYTES = 64
BLOCK = 8 * ROW_BYTES

EVENTS = struct("Events", size=INDEX, inputs=pointer(DOUBLE), n_keys=INDEX, keys=pointer(np.uint64))


@inline
def lesser(a: Number, b: Number) -> Number:
    return a if a < b else b


@inline
def greater(a: Number, b: Number) -> Number:
    return a if a > b else b


@inline
def clamp(value: float, low: float, high: float) -> float:
    return lesser(greater(value, low), high)


@inline
def is_finite(value: float) -> bool:
    return abs(value) <= LARGEST


@inline
def bits_of(value: float) -> np.uint64:
    return np.float64(value).view(np.uint64)
