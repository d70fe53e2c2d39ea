"""A job's keys as flags: declaring them, and reading what was typed."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pyqmap._cli.messages import flag_of
from pyqmap._jobs import job_file
from pyqmap._jobs.job import Job
from pyqmap._jobs.schema import KEYS, SIDES, Key, names_for
from pyqmap._map import QuantileMap

_SHORT_FLAGS = {"output": "-o"}


def add_flags(parser: ArgumentParser, command: str) -> None:
    """A flag that is not given has the value `None`."""
    for name, key in _keys_of(command).items():
        settings: dict[str, Any] = {"metavar": key.placeholder, "type": key.kind.from_flag}
        flags = [flag_of(name)]
        if name in _SHORT_FLAGS:
            flags.insert(0, _SHORT_FLAGS[name])
        match key.kind.shape:
            case "one":
                settings["choices"] = key.kind.choices
            case "list":
                settings |= {"nargs": "+", "action": "extend"}
            case "table":
                settings["action"] = "append"
            case "switch":
                settings = {"action": "store_const", "const": True}
            case "samples":
                flags, settings["nargs"] = [name], "?"
        parser.add_argument(*flags, help=key.help.replace("%", "%%"), **settings)


def add_job_file(parser: ArgumentParser) -> None:
    help = "a job file, whose keys are these flags; flags beside it win"
    parser.add_argument("--job", metavar="FILE", type=Path, help=help)


def given_keys(options: Namespace, x: Sequence[str], y: Sequence[str]) -> dict[str, Any]:
    """The keys that flags give. `x` and `y` are the names that may stand before an ``=``."""
    given = {}
    for name, key in _keys_of(options.command).items():
        if (value := getattr(options, name)) is None:
            continue
        if key.kind.shape == "table":
            value = _assignments(flag_of(name), value, names_for(key, x, y))
        given[name] = value
    return given


def job_to_fit(options: Namespace) -> Job:
    from pyqmap._jobs import other_files  # which needs pyarrow, unlike parsing the flags

    replaced = [
        name
        for name, key in _keys_of("fit").items()
        if key.kind.shape == "one" and getattr(options, name) is not None
    ]
    written = job_file.read(options.job, replaced) if options.job else {}
    _require_samples(options, written)
    for name, flag in ("y", "-y"), ("output", "-o/--output"):
        if not (getattr(options, name) or written.get(name)):
            raise ValueError(f"an argument is required: {flag}; see pyqmap fit --help")
    x, y = (getattr(options, name) or written.get(name, ()) for name in "xy")
    given = given_keys(options, x, y)
    job_file.check_names(options.job, written, given)
    other_files.warn_of_replaced_samples(written, given)
    return Job(**job_file.overridden(written, given))


def job_to_check(options: Namespace, qmap: QuantileMap) -> Job:
    """Its inputs are the map's. A job file's `force` is for the fit's outputs, so it is ignored."""
    from pyqmap._jobs import other_files

    unused = [name for name in KEYS if name not in _keys_of("closure") or name == "force"]
    written = job_file.read(options.job, unused) if options.job else {}
    _require_samples(options, written)
    x, y = qmap._model.control_names, [target.name for target in qmap.targets]
    written, given = other_files.for_closure(written, given_keys(options, x, y), qmap)
    return Job(**job_file.overridden(written, given | {"x": x, "y": y}))


def left_to_job_file(options: Namespace) -> set[str]:
    """The keys that a message should spell as a job file does, since no flag has given them."""
    if options.command not in ("fit", "closure", "impact") or not options.job:
        return set()
    names = {name for name in _keys_of(options.command) if getattr(options, name) is None}
    if options.command == "fit":
        return names - {"force"}
    return names & {"select", "select_after", "sim_weight", "data_weight", "cut", "derived"}


def _keys_of(command: str) -> dict[str, Key]:
    """Those that it has flags for."""
    return {name: key for name, key in KEYS.items() if command in key.commands and key.has_flag}


def _require_samples(options: Namespace, written: Mapping[str, Any]) -> None:
    for side in SIDES:
        if getattr(options, side) is None and not written.get(side):
            where = f"[[{side}]] in {options.job}" if options.job else "--job"
            raise ValueError(
                f"{side.upper()} is required, or else {where}; see pyqmap {options.command} --help"
            )


def _assignments(flag: str, items: Sequence[str], names: Collection[str] | None) -> dict[str, str]:
    """The ``NAME=VALUE`` items of a flag, where each name is one of `names`, if given."""
    found = {}
    for item in items:
        name = _name_in(item, names)
        if name is None:
            needed = "a name" if names is None else f"one of {', '.join(map(repr, names))}"
            raise ValueError(f"{flag} is {item!r}; before an '=' it needs {needed}")
        if name in found:
            raise ValueError(f"{flag} sets {name!r} twice; give it once")
        found[name] = item[len(name) + 1 :]
    return found


def _name_in(item: str, names: Collection[str] | None) -> str | None:
    if names is not None:  # which may hold an "=" themselves
        return max((name for name in names if item.startswith(f"{name}=")), key=len, default=None)
    name, _, value = item.partition("=")
    is_comparison = name.endswith(("<", ">", "!")) or value.startswith("=")
    return name if name and value and not is_comparison else None
