"""Match a glob by listing folders, here or on a server.

The `glob` of Python and that of fsspec both pass over a folder that they fail to list, and a sample
would then lack its files. Here that failure is raised.
"""

import errno
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

Names = tuple[str, ...]  # of a path, from the folder where a search starts
# Of a folder: each name, and whether it is a folder too, or `None` if only listing it can tell.
Entries = Mapping[str, bool | None]

_WILDCARD = re.compile(r"[*?[]")


def split(pattern: str) -> tuple[str, list[str]]:
    """The folder above the first wildcard, and the names below: ``mc/`` and ``['*', 'a.root']``."""
    wildcard = _WILDCARD.search(pattern)
    start = pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1
    return pattern[:start], [part for part in pattern[start:].split("/") if part]


def matches(parts: Sequence[str], entries_of: Callable[[Names], Entries]) -> list[str]:
    """The sorted paths whose names match `parts`, where ``**`` stands for any number of folders.

    As in a shell, a wildcard does not match a leading dot. `entries_of` lists one folder. If the
    first folder does not exist, nothing matches.
    """
    entries_of = cache(entries_of)
    try:
        entries_of(())
    except (FileNotFoundError, NotADirectoryError):
        return []
    if parts[-1] == "**":
        parts = [*parts, "*"]

    def below(folder: Names, part: str, *rest: str) -> Iterator[Names]:
        if part in (".", "..") and rest:
            yield from below((*folder, part), *rest)
            return
        if part == "**":
            yield from below(folder, *rest)
            rest = part, *rest
        entries: Entries = {}
        with suppress(NotADirectoryError):
            entries = entries_of(folder)
        for name, is_folder in entries.items():
            is_hidden = name.startswith(".") and not part.startswith(".")
            if is_hidden or not fnmatchcase(name, part):
                continue
            if not rest:
                yield *folder, name
            elif is_folder is not False:
                yield from below((*folder, name), *rest)

    return sorted({"/".join(names) for names in below((), *parts)})


def local_matches(pattern: str, folder: Path) -> list[Path]:
    """The paths that a glob matches. A relative one starts in `folder`."""
    if not _WILDCARD.search(pattern):
        return []
    start, parts = split(pattern.replace(os.sep, "/"))
    top = folder / start
    return [top / path for path in matches(parts, lambda names: _entries(top.joinpath(*names)))]


def _entries(folder: Path) -> Entries:
    if folder.is_symlink() and not folder.exists():
        raise ValueError(
            f"{folder} is a link that leads nowhere, but a glob may match files below it; mount "
            "its disk, remove it, or write a glob that leaves it out"
        )
    with os.scandir(folder) as entries:
        return {entry.name: _may_be_folder(entry) for entry in entries}


def _may_be_folder(entry: os.DirEntry[str]) -> bool:
    """So may a link that leads nowhere, as one to a disk that is not mounted does."""
    try:
        return not entry.is_file()
    except OSError as error:
        return error.errno != errno.ELOOP  # where links form a circle, all of it has been seen
