"""What the operators and functions of an expression do.

They are NumPy's, except where that would be silently wrong: booleans and short integers count as
64-bit integers in arithmetic, so that nothing wraps around or is computed in half precision.
"""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Function = Callable[..., Any]


def truth(values: Any) -> Any:
    """Anything but 0 and NaN is true."""
    return np.logical_and(values != 0, values == values)


def _are_whole(values: tuple[Any, ...]) -> bool:
    return all(np.asarray(value).dtype.kind != "f" for value in values)


def _on_integers(function: Function, *, is_signed: bool = True) -> Function:
    def widened(value: Any) -> Any:
        stays = not np.ndim(value) or (value.dtype == np.uint64 and not is_signed)
        if not stays and value.dtype == np.uint64 and value.max(initial=0) >= 2**63:
            raise ValueError("a value is too large for arithmetic with signs")
        return value + 0 if stays else value.astype(np.int64)

    return lambda *values: function(*(map(widened, values) if _are_whole(values) else values))


def _on_floats(function: Function) -> Function:
    def as_float(value: Any) -> Any:
        if not np.ndim(value):
            return float(value)
        return value if value.dtype.kind == "f" else value.astype(np.float64)

    return lambda *values: function(*map(as_float, values))


def _on_bits(function: Function) -> Function:
    """A CSV file's integers are read as floats."""

    def whole(value: Any) -> Any:
        if np.asarray(value).dtype.kind != "f":
            return value
        if not np.all((value == np.rint(value)) & (np.abs(value) < 2**53)):
            raise ValueError("&, |, << and >> need booleans or whole numbers; try && or ||")
        return np.asarray(value).astype(np.int64)

    def on_bits(*values: Any) -> Any:
        are_flags = all(np.asarray(value).dtype.kind == "b" for value in values)
        own = function if are_flags else _on_integers(function, is_signed=False)
        return own(*map(whole, values))

    return on_bits


def _invert(value: Any) -> Any:
    if np.asarray(value).dtype.kind != "f":
        return np.invert(value)
    if not np.isin(value, (0, 1)).all():  # which is how a CSV file's booleans are read
        raise ValueError("~ needs booleans or integers; write ! for 'not'")
    return value == 0


def _remainder(first: Any, second: Any) -> Any:
    if np.asarray(first).dtype == np.float64 and np.any(np.isfinite(first) & (abs(first) >= 2**53)):
        raise ValueError("a value has lost its last digits as a float; name its column in --key")
    return np.mod(first, second)


def _where(condition: Any, *choices: Any) -> Any:
    choose = partial(np.where, truth(condition))
    are_flags = all(np.asarray(choice).dtype.kind == "b" for choice in choices)
    return choose(*choices) if are_flags else _on_integers(choose)(*choices)


OPERATORS: dict[type, Function] = {
    ast.Add: _on_integers(np.add, is_signed=False),
    ast.Sub: _on_integers(np.subtract),
    ast.Mult: _on_integers(np.multiply, is_signed=False),
    ast.Div: np.true_divide,
    ast.FloorDiv: _on_integers(np.floor_divide, is_signed=False),
    ast.Mod: _on_integers(_remainder, is_signed=False),
    ast.Pow: _on_floats(np.power),
    ast.UAdd: _on_integers(np.positive, is_signed=False),
    ast.USub: _on_integers(np.negative),
    ast.BitAnd: _on_bits(np.bitwise_and),
    ast.BitOr: _on_bits(np.bitwise_or),
    ast.LShift: _on_bits(np.left_shift),
    ast.RShift: _on_bits(np.right_shift),
    ast.Invert: _invert,
    ast.Not: lambda value: np.logical_not(truth(value)),
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}

_OF_FLOATS = (
    "sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan "
    "arcsinh arccosh arctanh arctan2 hypot power floor ceil isnan isfinite"
)
FUNCTIONS: dict[str, tuple[Function, int]] = {  # with the number of their arguments
    **{name: (_on_floats(getattr(np, name)), getattr(np, name).nin) for name in _OF_FLOATS.split()},
    "abs": (_on_integers(np.abs, is_signed=False), 1),
    "sign": (_on_integers(np.sign), 1),
    "minimum": (_on_integers(np.minimum), 2),
    "maximum": (_on_integers(np.maximum), 2),
    "clip": (_on_integers(np.clip), 3),
    "where": (_where, 3),
}
FUNCTIONS |= {f"a{name[3:]}": FUNCTIONS[name] for name in FUNCTIONS if name.startswith("arc")}
_IN_C = {"fabs": "abs", "min": "minimum", "max": "maximum", "pow": "power"}
FUNCTIONS |= {name: FUNCTIONS[same] for name, same in _IN_C.items()}
