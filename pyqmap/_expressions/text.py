"""Text in an expression. It can be compared by == and !=, chosen by `where`, and be the result.

A constant is a `str`, and a column is a vector of them.
"""

from typing import Any

import numpy as np

from pyqmap._expressions.integers import Function

ONLY_COMPARED = "text can only be compared by == or !=, chosen by where, or define a control"


def is_text(value: Any) -> bool:
    return isinstance(value, str) or np.asarray(value).dtype.kind in "OUT"


def no_text(name: str, values: Any) -> Any:
    """A column in a place that needs numbers."""
    if is_text(values):
        raise ValueError(f"{name!r} holds text, and {ONLY_COMPARED}")
    return values


def or_on_text(on_numbers: Function, on_text: Function) -> Function:
    """A function whose last two operands may also both be text."""

    def on_either(*values: Any) -> Any:
        *others, first, second = values
        if not (is_text(first) or is_text(second)):
            return on_numbers(*values)
        # A column without rows often has no type of text.
        if not all(is_text(own) or not np.size(own) for own in (first, second)):
            raise ValueError("it puts text beside numbers; write quotes around both, or neither")
        return on_text(*others, np.asarray(first, object), np.asarray(second, object))

    return on_either
