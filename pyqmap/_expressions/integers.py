"""Exact arithmetic on integers and booleans, whatever types a file stores them in.

NumPy would wrap around, and would turn a signed and an unsigned 64-bit operand into floats. Here
all operands become signed 64-bit integers, or Python's own where a result might not fit those.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[..., Any]

LARGEST_EXACT_FLOAT = 2**53


def is_whole(value: Any) -> bool:
    """Whether its type is one of integers or booleans."""
    return bool(np.asarray(value).dtype.kind != "f")


def size_of(value: Any) -> int:
    """The largest absolute value of some integers."""
    if not np.ndim(value):
        return abs(int(value))
    return max(-int(value.min(initial=0)), int(value.max(initial=0)))


def exact(function: Function, bound: Callable[..., int] = lambda *sizes: max(sizes)) -> Function:
    """`bound` gives the largest size of a result from those of the operands. Floats pass as is."""

    def on_any(*values: Any) -> Any:
        if not all(map(is_whole, values)):
            return function(*values)
        sizes = list(map(size_of, values))
        if max(*sizes, bound(*sizes)) < 2**63:
            return function(*(np.asarray(value).astype(np.int64, copy=False) for value in values))
        return _in_64_bits(np.asarray(function(*map(_as_objects, values)), object))

    return on_any


def exact_comparison(function: Function) -> Function:
    """NumPy would round a long integer to compare it with a float. Python does not."""

    def compare(first: Any, second: Any) -> Any:
        if is_whole(first) != is_whole(second):
            integers = first if is_whole(first) else second
            if size_of(integers) > LARGEST_EXACT_FLOAT:
                return function(_as_objects(first), _as_objects(second))
        return function(first, second)

    return compare


def _as_objects(value: Any) -> Any:
    array = np.asarray(value)
    return (array.astype(np.int64) if array.dtype.kind == "b" else array).astype(object)


def _in_64_bits(integers: Any) -> Any:
    low, high = integers.min(initial=0), integers.max(initial=0)
    for type in np.int64, np.uint64:
        if np.iinfo(type).min <= low and high <= np.iinfo(type).max:
            return integers.astype(type)
    raise ValueError("a result does not fit 64 bits; take a remainder first, or multiply by 1.0")
