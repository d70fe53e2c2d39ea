"""A job as TOML: reading and checking it, and printing the one that a map records."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pyqmap._cli.arguments import LEARNERS, encoding_name
from pyqmap._map import QuantileMap
from pyqmap._tables import suggestion

MAX_BYTES = 1 << 24

Check = Callable[[Any, str], Any]  # takes a value and its place, and gives the value as it is used


def read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is larger than a job file may be, {MAX_BYTES >> 20} MB")
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a TOML file in UTF-8: {error}") from None
    return _keys(_JOB)(document, f"{path}:")  # type: ignore[no-any-return]


def of_map(qmap: QuantileMap) -> dict[str, Any]:
    """The job that made a map, or nothing."""
    job = qmap._model.provenance.get("job", {})
    known = {key: job[key] for key in job if key in _JOB} if isinstance(job, dict) else job
    return _keys(_JOB)(known, "the map's job:")  # type: ignore[no-any-return]


def as_toml(job: Mapping[str, Any]) -> str:
    def pairs(table: Mapping[str, Any]) -> str:
        return "".join(f"{_key(key)} = {_value(value)}\n" for key, value in table.items())

    sides = {side: job[side] for side in ("sim", "data") if side in job}
    tables = {key: value for key, value in job.items() if isinstance(value, dict)}
    blocks = [pairs({key: value for key, value in job.items() if key not in sides | tables})]
    blocks += [f"[{key}]\n{pairs(table)}" for key, table in tables.items()]
    blocks += [f"[[{side}]]\n{pairs(sample)}" for side in sides for sample in sides[side]]
    return "\n".join(blocks)


def _key(text: str) -> str:
    is_bare = text.isascii() and text.replace("-", "a").replace("_", "a").isalnum()
    return text if is_bare else _value(text)


def _value(value: Any) -> str:
    if isinstance(value, str):
        is_plain = (c.isprintable() and c not in '"\\' for c in value)
        escapes = (c if ok else f"\\U{ord(c):08x}" for c, ok in zip(value, is_plain, strict=True))
        return f'"{"".join(escapes)}"'
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(k)} = {_value(v)}' for k, v in value.items())} }}"
    if isinstance(value, list):
        items = list(map(_value, value))
        is_short = sum(map(len, items)) < 70
        return f"[{', '.join(items)}]" if is_short else "[\n  " + ",\n  ".join(items) + ",\n]"
    return repr(value).lower()


def _of_type(words: str, *types: type) -> Check:
    def check(value: Any, place: str) -> Any:
        if type(value) not in types:
            raise ValueError(f"{place} is {value!r:.60}; use {words}")
        return value

    return check


_text = _of_type("a text in quotes", str)
_whole = _of_type("a whole number", int)
_number = _of_type("a number", int, float)
_flag = _of_type("true or false", bool)


def _expression(value: Any, place: str) -> str:
    return str(_of_type("an expression in quotes", str, int, float)(value, place))


def _list_of(check: Check) -> Check:
    def each(value: Any, place: str) -> list[Any]:
        if not isinstance(value, list):
            return [check(value, place)]
        return [check(item, f"{place} number {n}") for n, item in enumerate(value, start=1)]

    return each


def _table_of(check: Check) -> Check:
    def each(value: Any, place: str) -> dict[str, Any]:
        table = _of_type("a table of NAME = VALUE", dict)(value, place)
        return {name: check(item, f"{place}.{name}") for name, item in table.items()}

    return each


def _joined(separator: str) -> Check:
    """As the flag spells it."""
    return lambda value, place: separator.join(_list_of(_expression)(value, place))


def _keys(checks: Mapping[str, Check]) -> Check:
    def each(value: Any, place: str) -> dict[str, Any]:
        for key in _of_type("a table", dict)(value, place):
            if key not in checks:
                hint = suggestion(key, checks) or f"use {', '.join(checks)}"
                raise ValueError(f"{place.rstrip(':')} has the unknown key {key!r}; {hint}")
        return {key: checks[key](item, f"{place} {key}") for key, item in value.items()}

    return each


def _sample(value: Any, place: str) -> Any:
    checks = {"files": _list_of(_text), "weight": _expression, "select": _expression}
    given = {"files": value} if isinstance(value, str) else value
    sample = _keys(checks | {"column": _table_of(_expression)})(given, place)
    if not sample.get("files"):
        raise ValueError(f'{place} has no files; add files = "..."')
    return sample


def _learner(value: Any, place: str) -> Any:
    if value not in LEARNERS:
        raise ValueError(f"{place} is {value!r:.60}; use {' or '.join(map(repr, LEARNERS))}")
    return value


_JOB: dict[str, Check] = {
    **dict.fromkeys(("x", "y", "key"), _list_of(_text)),
    **dict.fromkeys(("output", "report", "note", "scheduler"), _text),
    **dict.fromkeys(("select", "sim-weight", "data-weight"), _expression),
    **dict.fromkeys(("seed", "replicas"), _whole),
    **dict.fromkeys(("column", "cut", "derived", "step"), _table_of(_expression)),
    **dict.fromkeys(("sim", "data"), _list_of(_sample)),
    "alphas": _list_of(_number),
    "hold-out": _number,
    "learner": _learner,
    "encoding": lambda value, place: encoding_name(_text(value, place)),
    "force": _flag,
    "bounds": _table_of(_joined(":")),
    "atom": _table_of(_joined(",")),
}
