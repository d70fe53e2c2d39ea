"""What a map records of the job that made it: a job file's keys, as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from pyqmap._jobs import schema
from pyqmap._jobs.schema import KEYS, SIDES, JobKeys
from pyqmap._map import QuantileMap
from pyqmap._model.provenance import recorded_job

FileNames = Mapping[str, Sequence[Sequence[str]]]  # in full, for each side and each of its samples


def record_of(
    job: JobKeys, files: FileNames, varied_files: Mapping[str, FileNames] = MappingProxyType({})
) -> dict[str, Any]:
    """`varied_files` has the files of each variation that is fitted.

    The record's ``column`` holds the definitions that all samples share, which are those that the
    map remembers. The others stay with their samples.
    """
    first, *others = (sample.column for sample in schema.samples_of(job, *SIDES))
    shared = {
        name: text for name, text in first.items() if all(o.get(name) == text for o in others)
    }
    record: dict[str, Any] = _as_table(job) | {"column": shared, "variation": {}}
    for side in SIDES:
        record[side] = _samples(job, side, files, shared)
    for name, keys in job.variation.items():
        table = {schema.in_file(key): value for key, value in keys.items()}
        for side in SIDES:
            if side in keys:
                table[side] = _samples(schema.varied(job, name), side, varied_files[name], shared)
        record["variation"][name] = table
    return _given(record)


def _samples(
    job: JobKeys, side: str, files: FileNames, shared: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Each with its weight, and with the definitions in which it differs from those `shared`."""
    tables = []
    for sample, names in zip(schema.samples_of(job, side), files[side], strict=True):
        texts = {name: name for name in shared} | dict(sample.column)
        own = {name: text for name, text in texts.items() if text != shared.get(name)}
        tables.append(_given(_as_table(replace(sample, files=names, column=own))))
    return tables


def _known_record(qmap: QuantileMap) -> dict[str, Any]:
    """The record in a map, without any keys of a later release. It is empty if there is none."""
    known = set(map(schema.in_file, KEYS))
    return {name: value for name, value in recorded_job(qmap._model).items() if name in known}


def checked_record(qmap: QuantileMap) -> dict[str, Any]:
    """The same, once its values have passed their checks."""
    recorded_keys(qmap)
    return _known_record(qmap)


def recorded_keys(qmap: QuantileMap) -> dict[str, Any]:
    """The checked record, as arguments of `Job`."""
    return schema.checked(KEYS, _known_record(qmap), "the map's job:")


def _as_table(keyed: Any) -> dict[str, Any]:
    """The recorded keys of a job or of a sample, spelt as in a file."""
    table = {}
    for name, key in schema.keys_of(type(keyed)).items():
        if key.is_recorded:
            value = getattr(keyed, name)
            table[schema.in_file(name)] = list(value) if isinstance(value, tuple) else value
    return table


def _given(table: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in table.items()
        if value is not False and value not in (None, [], {})
    }
