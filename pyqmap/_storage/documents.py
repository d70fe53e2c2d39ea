"""The JSON of a saved map, read as strictly as `csrc/load/json.cpp` reads it."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pyqmap._floats import default_floats
from pyqmap._model.limits import MAX_DIGITS, MAX_MANIFEST_BYTES, MAX_NESTING

T = TypeVar("T")


def damaged(source: str, reason: str) -> ValueError:
    return ValueError(f"{source} is damaged: {reason:.300}; copy or save the map again")


@contextmanager
def refusing_damage(source: str) -> Iterator[None]:
    """For a block that reads a file's content: whatever it finds wrong is reported as damage."""
    try:
        with default_floats():
            yield
    except KeyError as error:
        raise damaged(source, f"{error} is missing or unknown") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise damaged(source, str(error)) from None


def encoded(value: Any) -> bytes:
    text = json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
    check_size(len(text), "manifest")
    return text


def decoded(text: memoryview, name: str) -> Any:
    """UTF-8 with finite numbers, no repeated key and limited nesting."""
    check_size(len(text), name)
    too_deep = ValueError(f"its JSON is nested more than {MAX_NESTING} deep")
    hooks: Any = {"parse_float": _finite, "parse_constant": _finite, "parse_int": _integer}
    try:
        value = json.loads(str(text, "utf-8"), object_pairs_hook=_object, **hooks)
    except RecursionError:
        raise too_deep from None
    if _depth(value) > MAX_NESTING:
        raise too_deep
    return value


def _depth(value: Any) -> int:
    """How deep lists and objects nest: 0 for a number, and 2 for `[[1], 2]`."""
    depth, items = 0, [value]
    while containers := [item for item in items if type(item) in (list, dict)]:
        depth, items = depth + 1, []
        for container in containers:
            items += container.values() if type(container) is dict else container
    return depth


def check_size(size: int, name: str) -> None:
    if size > MAX_MANIFEST_BYTES:
        raise ValueError(f"the map's {name} takes {size} bytes; the limit is {MAX_MANIFEST_BYTES}")


def of_type(kind: type[T], value: Any) -> T:
    if type(value) is not kind:
        raise TypeError(f"{value!r:.40} stands in place of a {kind.__name__}")
    return value


def _finite(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise _not_finite(word)
    return number


def _not_finite(word: str) -> ValueError:
    return ValueError(f"{word:.40} is too large for a finite number, or is no number")


def _integer(word: str) -> int:
    if len(word) > MAX_DIGITS:
        raise _not_finite(word)
    return int(word)


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(members)) < len(members):
        raise ValueError("its JSON repeats a key")
    return found


def numbers(values: Any) -> tuple[float, ...]:
    return tuple(map(number, of_type(list, values)))


def number_or_none(value: Any) -> float | None:
    return None if value is None else number(value)


def number(value: Any) -> float:
    if type(value) not in (int, float):
        raise TypeError(f"{value!r:.40} stands in place of a finite number")
    return float(value)
