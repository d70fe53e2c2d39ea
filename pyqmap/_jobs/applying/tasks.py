"""Which file of a folder each input of `apply` is written to."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from pyqmap._files.locations import Location
from pyqmap._files.tables import open_table


class Task(NamedTuple):
    location: Location
    output: Path


def tasks_in(folder: Path, locations: Sequence[Location]) -> list[Task]:
    """Outputs take their inputs' names and, if those repeat, their subfolders too.

    So the names depend on the other inputs. An input that an earlier run gave another name keeps
    that, or its events would be in the folder twice.
    """
    sources = [Path(os.path.abspath(location.path)) for location in locations]
    names = [Path(source.name) for source in sources]
    if len(set(names)) < len(names):
        common = os.path.commonpath([source.parent for source in sources])
        names = [source.relative_to(common) for source in sources]
    planned = {folder / name for name in names}
    earlier = [_under(folder, source, planned) for source in sources]
    claims = Counter(path for own in earlier for path in own)
    tasks: dict[Path, Task] = {}
    for location, name, own in zip(locations, names, earlier, strict=True):
        output = own[0] if own else folder / name
        if own and (len(own) > 1 or claims[output] > 1 or (folder / name).exists()):
            raise ValueError(
                f"{output} may be the output of {location}, which would now be written to "
                f"{folder / name} as well; move it there, remove it, or choose another folder"
            )
        if output in tasks:
            raise ValueError(
                f"{tasks[output].location} and {location} would both be written to {output}; "
                "apply the map to each by itself, with an output of its own"
            )
        tasks[output] = Task(location, output)
    return list(tasks.values())


def _under(folder: Path, source: Path, planned: Collection[Path]) -> list[Path]:
    """Other outputs in `folder` whose name some run could have given to `source`."""
    paths = (folder.joinpath(*source.parts[start:]) for start in range(1, len(source.parts)))
    files = (
        p
        for p in paths
        if p not in planned and p.is_file() and not (source.exists() and p.samefile(source))
    )
    return list(filter(_is_output, files))


def _is_output(path: Path) -> bool:
    try:
        with open_table(Location(str(path))) as table:
            return any(name.endswith("_corrected") for name in table.names)
    except ValueError:
        return False
