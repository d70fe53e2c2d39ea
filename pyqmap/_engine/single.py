"""Check the arguments of a call for one event."""

import operator
import warnings
from collections.abc import Sequence
from typing import Any


def key_words(key: Any) -> tuple[int, ...]:
    """An integer or a tuple of them, as the unsigned words that columns of them would give."""
    try:
        words = tuple(map(operator.index, key if isinstance(key, tuple | list) else (key,)))
    except TypeError:
        words = ()
    if not words:
        raise TypeError(f"key is {key!r:.80}; use an integer or a tuple of them")
    if min(words) < -(2**63) or max(words) >= 2**64:
        raise ValueError(f"key is {key!r:.80}; use integers that fit 64 bits")
    return words if min(words) >= 0 else tuple(word % 2**64 for word in words)


def bad_values(inputs: Sequence[str], values: Sequence[Any]) -> Exception | None:
    """The error that says why a kernel refused these values, or `None` if they are sound."""
    if len(values) != len(inputs):
        return TypeError(
            f"map_event got {len(values)} values; give {len(inputs)}: {', '.join(inputs)}"
        )
    for name, value in zip(inputs, values, strict=True):
        try:
            _ = 1.0 * value, float(value)  # the first refuses text, and the second an array
        except (TypeError, ValueError, OverflowError):
            return TypeError(
                f"the value of {name!r} is {value!r:.80}; use one number, or map_events for arrays"
            )
    return None


def warn_of_missing_key() -> None:
    warnings.warn(
        "this map draws random numbers and has no continuous control, so events with equal values "
        "all get the same draw; pass `key=...`, such as the run and event numbers",
        stacklevel=3,
    )
