"""Whose spelling a text is in, and what follows where ROOT and NumPy mean different things."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

import numpy as np

from pyqmap._expressions.integers import Function, is_whole
from pyqmap._expressions.operations import FUNCTIONS
from pyqmap._expressions.text import is_text
from pyqmap._notices import warn

_ONLY_ROOTS = "&&", "||", "!", "true", "false"
_ONLY_NUMPYS = "and", "or", "not", "True", "False", "~", "//", "where"

_REMAINDERS_DIFFER = (
    "ROOT and NumPy give other results, since % meets a negative or fractional number; "
    "write fmod(trunc(a), b) for ROOT's a % b, or mod(a, b) for NumPy's"
)


class Spelling(Enum):
    ROOT = auto()  # if any token is only ROOT's
    NUMPY = auto()
    EITHER = auto()


def spelling_of(tokens: Iterable[str]) -> Spelling:
    tokens = list(tokens)
    if any(token in _ONLY_ROOTS or token.startswith(("TMath::", "std::")) for token in tokens):
        return Spelling.ROOT
    joins_tests = any(own == (")", sign, "(") for own in _triples(tokens) for sign in "&|")
    if joins_tests or any(t in _ONLY_NUMPYS or t.startswith(("np.", "numpy.")) for t in tokens):
        return Spelling.NUMPY
    return Spelling.EITHER


def _triples(tokens: list[str]) -> Iterable[tuple[str, str, str]]:
    return zip(tokens, tokens[1:], tokens[2:], strict=False)


def where_both_agree(
    numpys: Function, roots: Function, spelling: Spelling, label: str, columns: Any
) -> Any:
    """NumPy's result, unless the text is ROOT's and ROOT would give another.

    A test that may be in either spelling is ambiguous then, and warns.
    """
    result = numpys(columns)
    if not np.array_equal(result, roots(columns), equal_nan=not is_text(result)):
        if spelling == Spelling.ROOT:
            raise ValueError(_REMAINDERS_DIFFER)
        warn(f"{label} is read as NumPy reads it, but {_REMAINDERS_DIFFER}")
    return result


def roots_remainder(first: Any, second: Any) -> Any:
    """ROOT drops the fractions of both, and the result has the sign of the first."""
    whole = (value if is_whole(value) else np.trunc(value) for value in (first, second))
    return FUNCTIONS["fmod"][0](*whole)


class _InDouble:
    """Columns, with each one of floats in double precision."""

    def __init__(self, columns: Any) -> None:
        self._columns = columns

    def __getitem__(self, name: str) -> Any:
        values = self._columns[name]
        return values if is_whole(values) else np.asarray(values, np.float64)


def in_double(comparison: Function, is_equality: bool, columns: Any) -> Any:
    """ROOT compares float32 columns in double precision, and NumPy in single.

    They differ for a value that is a number's float32, such as 0.100000001 for 0.1.
    """
    if isinstance(columns, _InDouble):  # within another comparison
        return comparison(columns)
    result = comparison(_InDouble(columns))
    if is_equality and not np.array_equal(result, comparison(columns)):
        raise ValueError(
            "in ROOT a float32 column never equals this number, though in NumPy it does; "
            "write a range, as in abs(x - 0.1) < 1e-6"
        )
    return result
