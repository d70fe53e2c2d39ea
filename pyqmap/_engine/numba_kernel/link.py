"""The links of a sum."""

import numpy as np

from pyqmap._engine.numba_kernel.common import bits_of, clamp
from pyqmap._engine.numba_kernel.functions import inline
from pyqmap._engine.numba_kernel.pointers import Pointer

IDENTITY, EXP, LOGISTIC = range(3)

_ROUND = float.fromhex("0x1.8p52")
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")


@inline
def portable_exp(x: float) -> float:
    x = clamp(x, -300.0, 300.0)
    rounded = x * 1.4426950408889634 + _ROUND
    k = rounded - _ROUND
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    series = 1.0
    for term in range(12, 0, -1):
        series = 1 + series * (r * (1.0 / term))
    power = np.uint64((bits_of(rounded) + np.uint64(1023)) << np.uint64(52))
    return series * float(power.view(np.float64))


@inline
def linked(link: int, x: float) -> float:
    if link == IDENTITY:
        return x
    return portable_exp(x) if link == EXP else 1 / (1 + portable_exp(-x))


@inline
def through_link(side: Pointer, x: float) -> float:
    return x if side.link == IDENTITY else float(side.offset + side.factor * linked(side.link, x))
