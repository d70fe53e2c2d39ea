"""A job as TOML, and keys that are given beside the file."""

import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from pyqmap._jobs import schema
from pyqmap._jobs.schema import KEYS, SIDES, JobSample
from pyqmap._jobs.values import OUTPUT
from pyqmap._notices import without_secrets

MAX_BYTES = 1 << 24


def read(path: Path, unused: Collection[str] = ()) -> dict[str, Any]:
    """The file's keys but those `unused`, as arguments of `Job`. Paths start from its folder."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is larger than a job file may be, {MAX_BYTES >> 20} MB")
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        words = f"{path} is not a TOML file in UTF-8: {error}"
        if place := re.search(r"at line (\d+)", words):  # with invisible characters spelt out
            line = content.split(b"\n")[int(place[1]) - 1].decode()
            words += f", which reads {without_secrets(line)!r:.100}"
        raise ValueError(words) from None
    if not content.strip():
        raise ValueError(f"{path} is empty; save the job again")
    for name in unused:
        document.pop(schema.in_file(name), None)
    written = schema.checked(KEYS, document, f"{path}:")
    for name, value in written.items():
        if KEYS[name].kind is OUTPUT:
            written[name] = path.parent / value
    return _with_all_samples(written, lambda sample: replace(sample, folder=path.parent))


def check_names(path: Path, written: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse an entry for an input that neither the file nor the keys `given` beside it name."""
    x, y = ([*written.get(name, ()), *given.get(name, ())] for name in "xy")
    if y:  # without targets, the job is refused for that
        for name, table, known in schema.tables_of_names(written, x, y):
            schema.check_entries(table, known, f"{path}: {schema.in_file(name)}")


def overridden(written: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A file's keys, where those `given` beside it win, over the samples' own keys too.

    Tables are merged. The file's entries for inputs that the job no longer has are dropped.
    """
    x, y = (given.get(name, written.get(name, ())) for name in "xy")
    left_to_samples = {*x, *y} - given.get("column", {}).keys()

    def with_fewer_columns(sample: JobSample) -> JobSample:
        own = {name: text for name, text in sample.column.items() if name in left_to_samples}
        return replace(sample, column=own)

    kept = _with_all_samples(written, with_fewer_columns)
    for side in SIDES:
        if side in kept and f"{side}_weight" in given:
            kept[side] = [replace(sample, weight=None) for sample in kept[side]]
    job = {**kept, **given}
    for name, key in KEYS.items():
        if key.kind.shape == "table":
            known, entries = schema.names_for(key, x, y), kept.get(name, {})
            own = {entry: entries[entry] for entry in entries if known is None or entry in known}
            job[name] = own | given.get(name, {})
    return job


def as_toml(record: Mapping[str, Any]) -> str:
    """The text of a job file, from a job as a map records it."""
    return tomli_w.dumps(record, indent=2)


def _with_all_samples(
    job: Mapping[str, Any], change: Callable[[JobSample], JobSample]
) -> dict[str, Any]:
    """A file's keys, with a change to each sample of the job and of its variations."""

    def changed(keys: Mapping[str, Any]) -> dict[str, Any]:
        return {**keys, **{side: list(map(change, keys[side])) for side in SIDES if side in keys}}

    variations = {name: changed(keys) for name, keys in job.get("variation", {}).items()}
    return changed(job) | {"variation": variations}
