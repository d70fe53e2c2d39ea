"""The keys of a job. Each is declared here, once.

From its declaration follow the argument of `Job`, the check of a job file, the flag and its help,
the entry in a map's record, and the row in the manual (`tools/job_keys.py`).
"""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from pyqmap._jobs import values
from pyqmap._jobs.values import (
    ENCODING,
    EXPRESSION,
    FILE,
    NAME,
    OUTPUT,
    SWITCH,
    TEXT,
    Kind,
    TargetSetting,
    list_of,
    number,
    one_of,
    table_of,
)
from pyqmap._model.limits import MAX_VARIATIONS
from pyqmap._model.members import check_variation_name
from pyqmap._tables import suggestion

SIDES = "sim", "data"

_FIT_AND_CLOSURE = "fit", "closure"
_WITH_REPORTS = "fit", "closure", "impact"
_ALL_COMMANDS = "fit", "closure", "apply", "impact"


@dataclass(frozen=True)
class Key:
    kind: Kind
    placeholder: str  # for the value, in the help
    help: str
    commands: tuple[str, ...] = ("fit",)  # that take it
    has_flag: bool = True
    is_recorded: bool = True  # in the map
    entries_for: Literal["inputs", "targets"] | None = None  # what the names in a table must be
    setting: TargetSetting | None = None  # if the entries are arguments of `Target`

    @property
    def sentence(self) -> str:
        return self.help[0].upper() + self.help[1:]


def _key(kind: Kind, placeholder: str, help: str, *, default: Any = None, **more: Any) -> Any:
    """A field of a dataclass. `more` holds further attributes of `Key`."""
    metadata = {"key": Key(kind, placeholder, help, **more)}
    if kind.shape == "table":
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def _target_key(
    setting: TargetSetting, placeholder: str, help: str, entries_for: str = "targets"
) -> Any:
    kind = table_of(Kind(setting.check))
    return _key(kind, f"COL={placeholder}", help, entries_for=entries_for, setting=setting)


def keys_of(schema: type) -> dict[str, Key]:
    return {own.name: own.metadata["key"] for own in fields(schema) if own.metadata}


def in_file(name: str) -> str:
    """A key as a job file spells it."""
    return name.replace("_", "-")


def checked(keys: Mapping[str, Key], table: Any, place: str) -> dict[str, Any]:
    """A table of a job file, with its values checked and its keys as Python spells them."""
    if not isinstance(table, Mapping):
        raise values.refusal(table, place.rstrip(":"), "a table")
    names, found = {in_file(name): name for name in keys}, {}
    for written, value in table.items():
        if written not in names:
            hint = suggestion(str(written), names) or f"use {', '.join(names)}"
            raise ValueError(f"{place.rstrip(':')} has the unknown key {written!r}; {hint}")
        if value is not None:
            found[names[written]] = keys[names[written]].kind.check(value, f"{place} {written}")
    return found


@dataclass(frozen=True, kw_only=True)
class JobSample:
    """Files that are read alike: one ``[[sim]]`` or ``[[data]]``."""

    files: Sequence[str] = _key(
        list_of(FILE), "FILE", "a path, a glob or a URL, or a list of them", default=()
    )
    weight: str | None = _key(EXPRESSION, "EXPR", "its weights, in place of the job's")
    select: str | None = _key(EXPRESSION, "EXPR", "a selection that adds to the job's")
    column: Mapping[str, str] = _key(
        table_of(EXPRESSION), "INPUT=EXPR", "definitions that add to the job's, or replace them"
    )
    folder: Path = field(default_factory=Path)  # that relative paths start from


def _sample(value: Any, place: str) -> JobSample:
    if isinstance(value, JobSample):
        return value
    if isinstance(value, str | os.PathLike):
        value = {"files": value}
    if not isinstance(value, Mapping):
        raise ValueError(
            f"{place} is of the type {type(value).__name__}; use the name of a file, or a table "
            "with the key 'files'"
        )
    sample = JobSample(**checked(keys_of(JobSample), value, place))
    if not sample.files:
        raise ValueError(f'{place} has no files; add files = "..."')
    return sample


SAMPLES = replace(list_of(Kind(_sample)), shape="samples")

# The job's keys that a variation may replace.
_VARIED = "select", "sim_weight", "data_weight", "seed", "sim", "data"
_STRENGTH = Key(
    number(float, "a number from 0 to 2", lambda strength: 0 <= strength <= 2),
    "S",
    "the share of the way that it goes",
)


def _variations(value: Any, place: str) -> dict[str, dict[str, Any]]:
    variations: dict[str, dict[str, Any]] = table_of(Kind(_variation)).check(value, place)
    if len(variations) >= MAX_VARIATIONS:
        raise ValueError(f"{place} has {len(variations)} names; the limit is {MAX_VARIATIONS - 1}")
    for name in variations:
        check_variation_name(name)
        if name == "extrapolation":
            raise ValueError(f"{place} has the name {name!r}, as every map's own has; rename it")
    return variations


def _variation(value: Any, place: str) -> dict[str, Any]:
    """The keys that one variation gives, as Python spells them. It takes either spelling."""
    if not isinstance(value, Mapping) or not value:
        raise values.refusal(value, place, "a table of the keys that it changes")
    written = {in_file(str(name)): own for name, own in value.items()}
    if len(written) < len(value):
        raise ValueError(f"{place} has a key both with - and with _; give it once")
    keys = checked({name: KEYS[name] for name in _VARIED} | {"strength": _STRENGTH}, written, place)
    for name, own in written.items():
        if own is None or keys.get(name) == ():
            remedy = "a value; the selection 'true' keeps every row, and the weight 1 is none"
            raise values.refusal(own, f"{place} {name}", remedy)
    if "strength" in keys and len(keys) > 1:
        raise ValueError(f"{place} has other keys beside strength; make it a variation of its own")
    return keys


@dataclass(frozen=True, kw_only=True)
class JobKeys:
    """The keys of one job, checked. `Job` adds what users do with them."""

    sim: Any = _key(SAMPLES, "SIM", "the simulation's files", default=(), commands=_FIT_AND_CLOSURE)
    data: Any = _key(SAMPLES, "DATA", "the data's files", default=(), commands=_FIT_AND_CLOSURE)
    x: Sequence[str] = _key(list_of(NAME), "COL", "the controls", default=())
    y: Sequence[str] = _key(list_of(NAME), "COL", "the targets, in chain order", default=())
    column: Mapping[str, str] = _key(
        table_of(EXPRESSION),
        "INPUT=EXPR",
        "how a control or a target is computed from the columns of a file",
        commands=_ALL_COMMANDS,
        entries_for="inputs",
    )
    select: str | None = _key(
        EXPRESSION, "EXPR", "the rows or objects that count", commands=_ALL_COMMANDS
    )
    select_after: str | None = _key(
        EXPRESSION,
        "EXPR",
        "a selection on the targets, which the fit ignores and the report applies after the map",
        commands=_FIT_AND_CLOSURE,
    )
    sim_weight: str | None = _key(
        EXPRESSION,
        "EXPR",
        "the simulation's weights, which may be negative",
        commands=_FIT_AND_CLOSURE,
        is_recorded=False,  # but in each sample
    )
    data_weight: str | None = _key(
        EXPRESSION,
        "EXPR",
        "the data's weights, which may be negative",
        commands=_FIT_AND_CLOSURE,
        is_recorded=False,  # but in each sample
    )
    bounds: Mapping[str, Any] = _target_key(
        values.BOUNDS, "LOW:HIGH", "a target's range, of which either end may be left empty"
    )
    atom: Mapping[str, Any] = _target_key(
        values.ATOMS, "V,V", "up to 8 values of a target that each hold a finite share of events"
    )
    step: Mapping[str, Any] = _target_key(values.STEP, "V", "the grid of a discrete target")
    period: Mapping[str, Any] = _target_key(
        values.PERIOD, "V", "the period of a control or a target, such as 360 or 2pi", "inputs"
    )
    relative_to: Mapping[str, Any] = _target_key(
        values.RELATIVE_TO,
        "OTHER",
        "a control or an earlier target, from which a target's difference is corrected",
    )
    learner: str = _key(
        one_of("trees", "sqr"),
        "NAME",
        "the learner: trees, which is the default, or sqr",
        default="trees",
    )
    alphas: Sequence[float] | None = _key(
        list_of(number(float, "a number")), "A", "the levels of the quantiles"
    )
    seed: int = _key(
        number(int, "a whole number from 0 to 2**63 - 1", lambda seed: 0 <= seed < 2**63),
        "N",
        "the seed of the fit and of the hold-out, by default 0",
        default=0,
    )
    replicas: int | None = _key(
        number(int, "2 to 1,000, such as 20, or 0 for none", lambda n: n == 0 or 2 <= n <= 1000),
        "N",
        "how many replicas to fit, for the statistical uncertainty",
    )
    variation: Mapping[str, Mapping[str, Any]] = _key(
        Kind(_variations, "table"),
        "",
        "further maps by name, for systematic uncertainties, each with the keys that it changes",
        has_flag=False,
    )
    hold_out: float | None = _key(
        number(float, "a share between 0 and 1, such as 0.2", lambda share: 0 < share < 1),
        "SHARE",
        "the share of the events that is kept out of the fit, for a closure report",
    )
    refit: bool = _key(
        SWITCH, "", "after the report on the hold-out, fit the map to all rows", default=False
    )
    cut: Mapping[str, str] = _key(
        table_of(EXPRESSION),
        "NAME=EXPR",
        "a cut whose efficiency the report checks",
        commands=_WITH_REPORTS,
    )
    derived: Mapping[str, str] = _key(
        table_of(EXPRESSION),
        "NAME=EXPR",
        "a further quantity that the report checks",
        commands=_WITH_REPORTS,
    )
    key: Sequence[str] = _key(
        list_of(NAME),
        "COL",
        "integer columns that identify a simulated event, for the draws of atoms and steps",
        default=(),
        commands=_ALL_COMMANDS,
    )
    note: str | None = _key(TEXT, "TEXT", "a note that the map keeps and the report shows")
    encoding: str | None = _key(
        ENCODING, "NAME", "the encoding of CSV files, if it is not UTF-8", commands=_ALL_COMMANDS
    )
    scheduler: str | None = _key(
        TEXT,
        "ADDRESS",
        "the scheduler of a Dask cluster, whose workers then read the files",
        commands=("fit", "apply"),
        is_recorded=False,
    )
    output: Path | None = _key(OUTPUT, "MAP", "the map to write", is_recorded=False)
    report: Path | None = _key(
        OUTPUT,
        "HTML",
        "the report to write, if not beside the map; without a hold-out, 0.2 is held out",
        is_recorded=False,
    )
    force: bool = _key(
        SWITCH,
        "",
        "replace outputs that exist",
        default=False,
        commands=_ALL_COMMANDS,
        is_recorded=False,
    )

    def __post_init__(self) -> None:
        for name in KEYS:
            object.__setattr__(self, name, checked_argument(name, getattr(self, name)))
        for name in *SIDES, "y":
            if not getattr(self, name):
                raise ValueError(f"a job needs `{name}`: {KEYS[name].help}")
        inputs = [*self.x, *self.y]
        [(name, count)] = Counter(inputs).most_common(1)
        if count > 1:
            raise ValueError(f"`x` and `y` name {name!r} more than once; use each column once")
        for name in self.derived:
            if name in inputs:
                raise ValueError(f"`derived` names {name!r}, an input of the map; use another name")
        if self.select_after is not None and "select-after" in self.cut:
            raise ValueError("`cut` names 'select-after', as the report calls that; rename it")
        for name, table, known in tables_of_names(vars(self), self.x, self.y):
            check_entries(table, known, f"`{name}`")


KEYS = keys_of(JobKeys)


def checked_argument(name: str, value: Any) -> Any:
    """The value of a key that was given in Python, where `None` stands for its default."""
    if value is not None:
        return KEYS[name].kind.check(value, f"`{name}`")
    return {} if KEYS[name].kind.shape == "table" else getattr(JobKeys, name)


def names_for(key: Key, x: Sequence[str], y: Sequence[str]) -> list[str] | None:
    """The names that a table may have entries for, or `None` if it may have any."""
    if key.entries_for is None:
        return None
    return [*x, *y] if key.entries_for == "inputs" else list(y)


def tables_of_names(
    job: Mapping[str, Any], x: Sequence[str], y: Sequence[str]
) -> Iterator[tuple[str, Mapping[str, Any], list[str]]]:
    """Each table whose entries are for inputs or targets: its key, itself, and those names."""
    for name, key in KEYS.items():
        if (known := names_for(key, x, y)) is not None:
            yield name, job.get(name, {}), known
    for keys in job, *job.get("variation", {}).values():
        for side in SIDES:
            for sample in keys.get(side, ()):
                yield "column", sample.column, [*x, *y]


def check_entries(table: Mapping[str, Any], known: Collection[str], place: str) -> None:
    for name in table:
        if name not in known:
            listed = ", ".join(map(repr, dict.fromkeys(known)))
            raise ValueError(f"{place} has the unknown key {name!r}; use one of {listed}")


def varied(job: JobKeys, name: str) -> JobKeys:
    """The job with the keys of a variation. Its weights replace those of the job's samples too."""
    keys = dict(job.variation[name])
    for side in SIDES:
        if f"{side}_weight" in keys and side not in keys:
            keys[side] = [replace(sample, weight=None) for sample in getattr(job, side)]
    return replace(job, variation={}, **keys)


def samples_of(job: JobKeys, *sides: str) -> list[JobSample]:
    """The samples, each with the job's weight and definitions where it has none of its own."""
    return [
        replace(
            sample,
            weight=getattr(job, f"{side}_weight") if sample.weight is None else sample.weight,
            column={**job.column, **sample.column},
        )
        for side in sides
        for sample in getattr(job, side)
    ]
