"""The kinds of value that a job's keys take, and how each is checked.

A value may come from Python, from a job file or from a flag. Its check gives it the one form in
which a job holds it, and accepts that form too.
"""

import io
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pyqmap._files.outputs import output_path
from pyqmap._model import Target

Check = Callable[[Any, str], Any]  # takes a value, and the words by which an error names it


@dataclass(frozen=True)
class Kind:
    check: Check
    shape: Literal["one", "list", "table", "switch", "samples"] = "one"
    from_flag: Callable[[str], Any] = str  # for one word of the command line
    choices: tuple[str, ...] | None = None


def refusal(value: object, place: str, remedy: str) -> ValueError:
    return ValueError(f"{place} is {value!r:.60}; use {remedy}")


def list_of(kind: Kind) -> Kind:
    """One item may stand for a list of one."""

    def check(value: Any, place: str) -> tuple[Any, ...]:
        if isinstance(value, np.ndarray):
            value = value.tolist()
        is_table = isinstance(value, Mapping) or hasattr(value, "columns")
        if is_table or isinstance(value, str | set) or not isinstance(value, Iterable):
            return (kind.check(value, place),)
        return tuple(kind.check(item, f"{place} number {n}") for n, item in enumerate(value, 1))

    return Kind(check, "list", kind.from_flag)


def table_of(kind: Kind) -> Kind:
    def check(value: Any, place: str) -> dict[str, Any]:
        if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
            raise refusal(value, place, "a table of names and their values")
        return {name: kind.check(item, f"{place} for {name!r}") for name, item in value.items()}

    return Kind(check, "table")


def one_of(*choices: str) -> Kind:
    def check(value: Any, place: str) -> str:
        if not isinstance(value, str) or value not in choices:
            raise refusal(value, place, " or ".join(map(repr, choices)))
        return value

    return Kind(check, choices=choices)


def number(
    type: Callable[[Any], Any], remedy: str, allows: Callable[[Any], bool] = lambda _: True
) -> Kind:
    """`type` is `int` or `float`."""

    def check(value: Any, place: str) -> Any:
        is_of_type = _is_number(value) and (type is float or isinstance(value, Integral))
        if isinstance(value, str):
            raise refusal(value, place, f"{remedy}, without quotes")
        if not (is_of_type and allows(value)):
            raise refusal(value, place, remedy)
        try:
            return type(value)
        except OverflowError:
            raise refusal(value, place, remedy) from None

    return Kind(check, from_flag=type)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _text(value: Any, place: str) -> str:
    if not isinstance(value, str):
        raise refusal(value, place, "a text in quotes")
    return str(value)


def _name(value: Any, place: str) -> str:
    if isinstance(value, Target):
        raise refusal(value, place, "its name, and put its settings in `bounds`, `atom` and `step`")
    if not isinstance(value, str):
        raise refusal(value, place, "a column's name in quotes, or a list of them")
    return str(value)


def _expression(value: Any, place: str) -> str:
    if not (isinstance(value, str) or _is_number(value)):
        raise refusal(value, place, "an expression in quotes")
    return str(value)


def _switch(value: Any, place: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refusal(value, place, "true or false")
    return bool(value)


def _file(value: Any, place: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise refusal(value, place, "the name of a file, in quotes")
    return os.fsdecode(value)


def _output(value: Any, place: str) -> Path:
    return output_path(_file(value, place))


def _encoding(value: Any, place: str) -> str:
    name = _text(value, place)
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f"{place} {name!r} is unknown; use one such as cp1252") from None
    return name


TEXT = Kind(_text)
NAME = Kind(_name)  # of a column
EXPRESSION = Kind(_expression)
SWITCH = Kind(_switch, "switch")
FILE = Kind(_file)  # to read: a path, a glob or a URL
OUTPUT = Kind(_output)
ENCODING = Kind(_encoding)


@dataclass(frozen=True)
class TargetSetting:
    """An argument of `Target` or `Control`. A job holds it as text, such as ``0:1`` or ``none``."""

    argument: str
    separator: str  # between the items of a list
    form: str  # what an error asks for
    of_words: Callable[[list[str]], Any]

    def value(self, text: str) -> Any:
        """As `Target` takes it."""
        if text.lower() == "none":
            return None
        if text.lower() == "auto":
            return "auto"
        return self.of_words(text.split(self.separator))

    def check(self, value: Any, place: str) -> str:
        text = self.separator.join(list_of(Kind(_word)).check(value, place))
        try:
            self.value(text)
        except ValueError:
            raise refusal(text, place, f"{self.form}, or none") from None
        return text


def _word(value: Any, place: str) -> str:
    return "none" if value is None else _expression(value, place)


def _ends(words: list[str]) -> tuple[float | None, float | None]:
    low, high = (None if word.lower() in ("", "none") else float(word) for word in words)
    return low, high


def _numbers(words: list[str]) -> list[float]:
    return list(map(float, words))


def _one_number(words: list[str]) -> float:
    [word] = words
    return float(word)


def _period(words: list[str]) -> float:
    """A number, or a multiple of pi such as ``2pi``, ``2*pi`` or ``π``."""
    [word] = words
    text = word.strip().lower().replace("π", "pi")
    if not text.endswith("pi"):
        return float(text)
    return float(text.removesuffix("pi").rstrip("* ") or 1) * math.pi


BOUNDS = TargetSetting("bounds", ":", "LOW:HIGH, such as 0:1 or 0:", _ends)
ATOMS = TargetSetting("atoms", ",", "a number", _numbers)
STEP = TargetSetting("step", ",", "a number", _one_number)
PERIOD = TargetSetting("period", ",", "a number, such as 360 or 2pi", _period)
RELATIVE_TO = TargetSetting("relative_to", ",", "the name of an input", ",".join)
