"""A whole call of ``fit`` or ``closure``, from a job file and the flags beside it."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pyqmap._cli import job_file
from pyqmap._cli.arguments import assignments
from pyqmap._cli.paths import output_path

SIDES = "sim", "data"
TARGET_SETTINGS = "bounds", "atom", "step"


@dataclass(frozen=True)
class SampleFiles:
    """One ``[[sim]]`` or ``[[data]]``."""

    files: Sequence[str]
    folder: Path = field(default_factory=Path)  # that relative paths start from
    weight: str | None = None
    select: str | None = None
    column: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """The fields are the keys of a job file, and `None` stands for one that is not given."""

    samples: Mapping[str, Sequence[SampleFiles]]
    x: Sequence[str] = ()
    y: Sequence[str] = ()
    key: Sequence[str] = ()
    alphas: Sequence[float] | None = None
    select: str | None = None
    encoding: str | None = None
    note: str | None = None
    scheduler: str | None = None
    learner: str = "trees"
    seed: int = 0
    replicas: int | None = None
    hold_out: float | None = None
    output: Path | None = None
    report: Path | None = None
    force: bool = False
    column: Mapping[str, str] = field(default_factory=dict)
    cut: Mapping[str, str] = field(default_factory=dict)
    derived: Mapping[str, str] = field(default_factory=dict)
    bounds: Mapping[str, str] = field(default_factory=dict)
    atom: Mapping[str, str] = field(default_factory=dict)
    step: Mapping[str, str] = field(default_factory=dict)

    def columns(self, sample: SampleFiles) -> dict[str, str]:
        return {**self.column, **sample.column}

    def selections(self, sample: SampleFiles) -> list[str]:
        return [text for text in (self.select, sample.select) if text is not None]

    @property
    def all_samples(self) -> list[SampleFiles]:
        return [sample for side in SIDES for sample in self.samples[side]]

    @property
    def shared_columns(self) -> dict[str, str]:
        first, *others = map(self.columns, self.all_samples)
        return {n: text for n, text in first.items() if all(o.get(n) == text for o in others)}


_FOR_CLOSURE = {"select", "encoding", "key", "column", "cut", "derived"}
_SINGLE = "select encoding note scheduler learner seed hold_out report force alphas x y key"


def job_of(options: Namespace, inputs: Sequence[str] | None = None) -> Job:
    """`inputs` are those of the map that ``closure`` checks."""
    written = job_file.read(options.job) if options.job else {}
    folder = options.job.parent if options.job else Path()
    samples = {side: _samples(side, written, folder, options) for side in SIDES}
    fields = {key.replace("-", "_"): value for key, value in written.items()}
    taken = _FOR_CLOSURE if inputs else Job.__dataclass_fields__
    fields = {key: value for key, value in fields.items() if key in taken}
    for key in {"output", "report"} & fields.keys():
        fields[key] = folder / output_path(fields[key]).expanduser()
    for key in _SINGLE.split() + ["output", "replicas"] * (not inputs):
        value = getattr(options, key, None)
        if value is not None and value is not False and value != []:
            fields[key] = value
    job = Job(samples, **fields)

    names = [*job.x, *job.y] if inputs is None else inputs
    if inputs is None:
        _check_names(job, options, written)
    flags = {"column": assignments("--column", options.column, names)}
    flags |= {key: assignments(f"--{key}", getattr(options, key)) for key in ("cut", "derived")}
    for key in TARGET_SETTINGS if inputs is None else ():
        flags[key] = assignments(f"--{key}", getattr(options, key), job.y)
    # What the file says of other inputs is for another call, which flags have replaced.
    kept = {"column": names} | dict.fromkeys(TARGET_SETTINGS, job.y)
    changes: dict[str, Any] = {
        key: {n: text for n, text in (getattr(job, key) | own).items() if n in kept.get(key, [n])}
        for key, own in flags.items()
    }
    free = [name for name in names if name not in flags["column"]]
    changes["samples"] = {
        side: [replace(s, column={n: s.column[n] for n in free if n in s.column}) for s in own]
        for side, own in samples.items()
    }
    return replace(job, **changes)


def _samples(
    side: str, written: Mapping[str, Any], folder: Path, options: Namespace
) -> list[SampleFiles]:
    if (files := getattr(options, side)) is not None:
        samples = [SampleFiles([files])]
    else:
        samples = [SampleFiles(folder=folder, **sample) for sample in written.get(side, [])]
    if not samples:
        where = f"[[{side}]] in {options.job}" if options.job else "--job"
        raise ValueError(f"{side.upper()} is required, or else {where}; see pyqmap fit --help")
    flag, usual = getattr(options, f"{side}_weight"), written.get(f"{side}-weight")
    return [
        replace(
            sample, weight=next((w for w in (flag, sample.weight, usual) if w is not None), None)
        )
        for sample in samples
    ]


def _check_names(job: Job, options: Namespace, written: Mapping[str, Any]) -> None:
    for flag, value in ("-y", job.y), ("-o/--output", job.output):
        if not value:
            raise ValueError(f"an argument is required: {flag}; see pyqmap fit --help")
    targets = [*job.y, *written.get("y", [])]
    inputs = [*job.x, *written.get("x", []), *targets]
    tables = [(key, getattr(job, key), targets) for key in TARGET_SETTINGS]
    tables += [("column", own.column, inputs) for own in (job, *job.all_samples)]  # type: ignore[attr-defined]
    for key, table, names in tables:
        for name in table.keys() - names:
            raise ValueError(
                f"{options.job}: {key} has the unknown key {name!r}; "
                f"use one of {', '.join(map(repr, dict.fromkeys(names)))}"
            )


def recorded(job: Job, files: Mapping[str, Sequence[Sequence[str]]]) -> dict[str, Any]:
    """The job as a map keeps it, with each sample's `files` by their full names.

    Its `column` has what all samples share, which is what the map remembers.
    """
    shared = job.shared_columns
    keys = "x y select alphas learner seed replicas hold_out encoding note key cut derived"
    found = {key.replace("_", "-"): getattr(job, key) for key in (*keys.split(), *TARGET_SETTINGS)}
    found["column"] = shared
    for side in SIDES:
        found[side] = [
            _given(
                files=list(names),
                weight=sample.weight,
                select=sample.select,
                column={n: text for n, text in job.columns(sample).items() if n not in shared},
            )
            for sample, names in zip(job.samples[side], files[side], strict=True)
        ]
    return _given(**found)


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, (), [], {})}
