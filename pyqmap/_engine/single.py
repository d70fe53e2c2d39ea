"""Check the arguments of a call for one event."""

import operator
import warnings
from collections.abc import Sequence
from typing import Any


def key_words(key: Any) -> tuple[int, ...]:
    """An integer or a tuple of them, as the unsigned words that columns of them would give."""
    try:
        parts = tuple(map(operator.index, key if isinstance(key, tuple | list) else (key,)))
    except TypeError:
        parts = ()
    if not parts:
        raise TypeError(f"key is {key!r:.80}; use an integer or a tuple of them")
    if min(parts) < -(2**63) or max(parts) >= 2**64:
        raise ValueError(f"key is {key!r:.80}; use integers that fit 64 bits")
    return parts if min(parts) >= 0 else tuple(part % 2**64 for part in parts)


def bad_values(inputs: Sequence[str], values: Sequence[Any]) -> Exception | None:
    """Why a kernel refused these values."""
    if len(values) != len(inputs):
        return TypeError(
            f"map_event got {len(values)} values; give {len(inputs)}: {', '.join(inputs)}"
        )
    for name, value in zip(inputs, values, strict=True):
        try:
            _ = 1.0 * value, float(value)
        except (TypeError, ValueError, OverflowError):
            return TypeError(
                f"the value of {name!r} is {value!r:.80}; use one number, or map_events for arrays"
            )
    return None


def warn_of_missing_key() -> None:
    warnings.warn(
        "this map draws random numbers and has no continuous control, so events with equal values "
        "all get the same draw; pass key=, such as the run and event numbers",
        stacklevel=3,
    )
