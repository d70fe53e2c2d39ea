"""What the operators and functions of an expression do.

They are NumPy's, except where that would be silently wrong, or would depend on how a file stores
its columns. Booleans are the same as 0 and 1, and integers are exact: see `integers.py`.
"""

import ast
import operator
from functools import partial
from typing import Any

import numpy as np

from pyqmap._expressions.integers import (
    LARGEST_EXACT_FLOAT,
    Function,
    exact,
    exact_comparison,
    is_whole,
    size_of,
)
from pyqmap._expressions.text import or_on_text


def truth(values: Any) -> Any:
    """Anything but 0 and NaN is true."""
    return np.logical_and(values != 0, values == values)


def are_flags(*values: Any) -> bool:
    return all(np.asarray(value).dtype.kind == "b" for value in values)


def invert_flags(value: Any) -> Any:
    """``~`` as "not". Many files hold their booleans as 0 and 1, whose inverted bits are not 0."""
    if are_flags(value):
        return np.invert(value)
    is_nan = value != value
    if not np.all((value == 0) | (value == 1) | is_nan):
        raise ValueError("~ needs booleans, or else a mask as in ~bits & 4; write ! for 'is zero'")
    return value == 0


def _on_floats(function: Function) -> Function:
    def as_float(value: Any) -> Any:
        if not np.ndim(value):
            return float(value)
        return value if value.dtype.kind == "f" else value.astype(np.float64)

    return lambda *values: function(*map(as_float, values))


def _bits(value: Any) -> Any:
    """Floats have bits here if they are whole numbers."""
    if is_whole(value):
        return value
    if not np.all((value == np.rint(value)) & (np.abs(value) < LARGEST_EXACT_FLOAT)):
        raise ValueError("&, |, << and >> need booleans or whole numbers; try && or ||")
    return np.asarray(value).astype(np.int64)


def _on_bits(function: Function) -> Function:
    """Booleans stay booleans."""

    def on_bits(*values: Any) -> Any:
        return function(*values) if are_flags(*values) else exact(function)(*map(_bits, values))

    return on_bits


def _shift(function: Function, bound: Function) -> Function:
    def shifted(value: Any, count: Any) -> Any:
        if not np.all((count >= 0) & (count < 64)):
            raise ValueError("<< and >> shift by 0 to 63 bits")
        return exact(function, bound)(_bits(value), _bits(count))

    return shifted


def _division(function: Function) -> Function:
    """An integer divided by 0 gives what a float would, where NumPy gives 0."""

    def divide(first: Any, second: Any) -> Any:
        by_zero = second == 0
        if not (is_whole(first) and is_whole(second) and np.any(by_zero)):
            return exact(function)(first, second)
        others = exact(function)(first, _where(by_zero, 1, second))
        return np.where(by_zero, function(np.sign(first * 1.0), 0.0), others)

    return divide


def _remainder(function: Function) -> Function:
    def remainder(first: Any, second: Any) -> Any:
        is_double = np.asarray(first).dtype == np.float64
        if is_double and np.any(np.isfinite(first) & (abs(first) >= LARGEST_EXACT_FLOAT)):
            raise ValueError("a value has lost its last digits as a float; keep it an integer")
        return function(first, second)

    return _division(remainder)


def _fmod(first: Any, second: Any) -> Any:
    """`np.fmod` does not take Python's integers."""
    return np.sign(first) * np.mod(np.abs(first), np.abs(second))


def _power(base: Any, exponent: Any) -> Any:
    """In floats, except that a constant such as ``2**60`` is an integer."""
    are_constants = not (np.ndim(base) or np.ndim(exponent))
    if are_constants and is_whole(base) and is_whole(exponent) and 0 <= exponent <= 64:
        result = int(base) ** int(exponent)
        if size_of(result) < 2**64:
            return result
    return _on_floats(np.power)(base, exponent)


def _where(condition: Any, *choices: Any) -> Any:
    choose = partial(np.where, truth(condition))
    return choose(*choices) if are_flags(*choices) else exact(choose)(*choices)


OPERATORS: dict[type, Function] = {
    ast.Add: exact(np.add, operator.add),
    ast.Sub: exact(np.subtract, operator.add),
    ast.Mult: exact(np.multiply, operator.mul),
    ast.Div: np.true_divide,
    ast.FloorDiv: _division(np.floor_divide),
    ast.Mod: _remainder(np.mod),
    ast.Pow: _power,
    ast.UAdd: exact(np.positive),
    ast.USub: exact(np.negative),
    ast.BitAnd: _on_bits(np.bitwise_and),
    ast.BitOr: _on_bits(np.bitwise_or),
    ast.LShift: _shift(np.left_shift, operator.lshift),
    ast.RShift: _shift(np.right_shift, max),
    ast.Invert: _on_bits(np.invert),
    ast.Not: lambda value: np.logical_not(truth(value)),
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: or_on_text(exact_comparison(np.equal), np.equal),
    ast.NotEq: or_on_text(exact_comparison(np.not_equal), np.not_equal),
    ast.Lt: exact_comparison(np.less),
    ast.LtE: exact_comparison(np.less_equal),
    ast.Gt: exact_comparison(np.greater),
    ast.GtE: exact_comparison(np.greater_equal),
}

_OF_FLOATS = (
    "sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan "
    "arcsinh arccosh arctanh arctan2 hypot power floor ceil trunc isnan isfinite"
)
FUNCTIONS: dict[str, tuple[Function, int]] = {  # with the number of their arguments
    **{name: (_on_floats(getattr(np, name)), getattr(np, name).nin) for name in _OF_FLOATS.split()},
    "abs": (exact(np.abs), 1),
    "sign": (exact(np.sign), 1),
    "minimum": (exact(np.minimum), 2),
    "maximum": (exact(np.maximum), 2),
    "clip": (exact(np.clip), 3),
    "where": (or_on_text(_where, lambda test, *texts: np.where(truth(test), *texts)), 3),
    "mod": (_remainder(np.mod), 2),
    "fmod": (_remainder(_fmod), 2),
}
FUNCTIONS |= {f"a{name[3:]}": FUNCTIONS[name] for name in FUNCTIONS if name.startswith("arc")}
_IN_C = {"fabs": "abs", "min": "minimum", "max": "maximum", "pow": "power"}
FUNCTIONS |= {name: FUNCTIONS[same] for name, same in _IN_C.items()}
