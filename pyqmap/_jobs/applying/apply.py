"""Apply a map to files, from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from pyqmap._extras import require_extra
from pyqmap._floats import with_default_floats
from pyqmap._map import QuantileMap
from pyqmap._notices import describe

FileName = str | os.PathLike[str]


@with_default_floats
def apply(
    qmap: QuantileMap | FileName,
    inputs: FileName | Sequence[FileName],
    output: FileName,
    *,
    column: Mapping[str, str | float] | None = None,
    select: str | None = None,
    key: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    replicas: bool = False,
    variations: bool = False,
    covered: bool = False,
    encoding: str | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> list[Path]:
    """Write the corrected columns of ROOT, Parquet or CSV files, row for row.

    An output has the keys, the kept columns and ``<COL>_corrected`` for each target. It appears
    whole or not at all. If one input fails, the others are still written, and then its error is
    raised, with those of any further inputs as notes.

    Parameters
    ----------
    qmap
        A map, or the path of one.
    inputs
        A path, a glob or a URL, or a list of them.
    output
        A file, or a folder in which each input gets an output of its own name. It is a folder if
        it exists as one, if it ends in ``/`` or is a `Path` without a suffix, or if the inputs are
        several or a glob. A second call writes only what is missing there.
    column
        ``{input: expression}``. It defines inputs that the map does not remember, or replaces
        the map's definitions.
    select
        An expression for the objects to correct. The others come back unchanged.
    key
        Integer columns that identify an event, for the draws of atoms and steps.
    keep
        The names or globs of columns to copy.
    replicas
        Whether to add ``<COL>_corrected_00`` and so on, from the map's replicas.
    variations
        Whether to add ``<COL>_corrected_<NAME>``, for each of the map's variations.
    covered
        Whether to add ``pyqmap_covered``: `QuantileMap.covers` for the objects that are selected,
        and false for the others.
    encoding
        That of CSV files, if it is not UTF-8.
    scheduler
        The address of a Dask scheduler, whose workers then take one file at a time.
    force
        Whether to replace outputs that exist.

    Returns
    -------
    list of Path
        The output of each input, in their order. Those that an earlier call wrote are included.
    """
    require_extra("files", "applying a map to files")
    from pyqmap._jobs.applying.plan import Plan

    plan = Plan(
        qmap,
        inputs,
        output,
        column=column,
        select=select,
        key=key,
        keep=keep,
        replicas=replicas,
        variations=variations,
        covered=covered,
        encoding=encoding,
        scheduler=scheduler,
        force=force,
    )
    failures = list(plan.carry_out())
    plan.warn_of_findings()
    if not failures:
        return [task.output for task in plan.tasks]
    (location, error), *others = failures
    error.add_note(f"{location} failed; {len(plan.done)} of the {len(plan.tasks)} files are done")
    for location, other in others:
        error.add_note(f"{location} failed too: {describe(other)}")
    raise error
