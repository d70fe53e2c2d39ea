"""Which of a job file's definitions hold for files that are not its own samples.

The samples of a job may define an input differently. For example, the data computes its era from
the run number, while the simulation has a label. Other files must never get one of those
definitions by accident, since it would give a wrong result without any error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyqmap._jobs.inputs import Definitions, is_constant
from pyqmap._jobs.record import recorded_keys
from pyqmap._jobs.schema import SIDES, JobSample, checked_argument
from pyqmap._map import QuantileMap
from pyqmap._model.provenance import constants_in_sim, definitions
from pyqmap._notices import warn

Keys = Mapping[str, Any]  # of a job, as Python spells them


def for_any_sample(written: Keys, qmap: QuantileMap) -> dict[str, str]:
    """The lines under ``[column]`` that no sample replaces, in this job or in the map's own."""
    unshared = Definitions.of_map(qmap, {}).unshared
    lines = _common_lines(written)
    return {name: text for name, text in lines.items() if text != unshared.get(name)}


def for_closure(
    written: Keys, given: Keys, qmap: QuantileMap
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A job file's keys and those given beside it, with each side's definitions in its samples.

    Files that replace a side's samples get the definitions on which those samples agree.
    """
    job, flags = {**written, "column": _common_lines(written)}, dict(given)
    for side in SIDES:
        own = _definitions_of(written, side)
        if side in flags:
            _warn_of_lost_weights(written, given, side)
            agreed = {n: text for n, text in own[0].items() if all(o.get(n) == text for o in own)}
            samples = checked_argument(side, flags.pop(side))
            job[side] = [replace(sample, column=agreed) for sample in samples]
        else:
            job[side] = [replace(s, column=c) for s, c in zip(written[side], own, strict=True)]

    # If one simulation stood for all eras, a given era is the simulation's. The data keeps its own.
    constants = {} if qmap._model.inverted else constants_in_sim(qmap._model)
    flags["column"] = {}
    for name, text in given.get("column", {}).items():
        data_has_own = name in definitions(qmap._model) or _all_define(job["data"], name)
        if name in constants and data_has_own:
            job["sim"] = [replace(own, column={**own.column, name: text}) for own in job["sim"]]
            continue
        flags["column"][name] = text
        differed = any(_sides_differ(keys, name) for keys in (written, recorded_keys(qmap)))
        if (differed or name in constants) and not is_constant(text):
            warn(
                f"`column[{name!r}]` holds for the data too, though the map's simulation and data "
                f"did not have the same {name!r}; to give each its own, write them as [[sim]] and "
                "[[data]] in a job file, each with its column"
            )
    return job, flags


def warn_of_replaced_samples(written: Keys, given: Keys) -> None:
    """For a fit to other files, which get the job's definitions and none of its samples' own."""
    for side in SIDES:
        if side not in given:
            continue
        _warn_of_lost_weights(written, given, side)
        for name, text in written.get("column", {}).items():
            own = {sample.column.get(name, text) for sample in written.get(side, ())} - {text}
            if own and name not in given.get("column", {}):
                warn(
                    f"a [[{side}]] of the job defines {name!r} as {min(own)}, but the files that "
                    f"replace it get the job's own line, {text}; if they need the other, write "
                    f"them as a [[{side}]] in the job file"
                )


def _common_lines(written: Keys) -> dict[str, str]:
    samples = [sample for side in SIDES for sample in written.get(side, ())]
    return {
        name: text
        for name, text in written.get("column", {}).items()
        if all(sample.column.get(name, text) == text for sample in samples)
    }


def _definitions_of(keys: Keys, side: str) -> list[dict[str, str]]:
    """Those of each sample. A side without samples has the job's."""
    samples = keys.get(side) or [JobSample()]
    return [{**keys.get("column", {}), **sample.column} for sample in samples]


def _all_define(samples: Sequence[JobSample], name: str) -> bool:
    return all(name in sample.column for sample in samples)


def _sides_differ(keys: Keys, name: str) -> bool:
    sim, data = ({own.get(name) for own in _definitions_of(keys, side)} for side in SIDES)
    return sim != data


def _warn_of_lost_weights(written: Keys, given: Keys, side: str) -> None:
    key = f"{side}_weight"
    own = {sample.weight for sample in written.get(side, ())} - {None, written.get(key)}
    if own and key not in given:
        warn(
            f"a [[{side}]] of the job has a weight of its own, {min(own)!r}, which the files that "
            f"replace it do not get; give their weight with --{side}-weight, which may be 1"
        )
