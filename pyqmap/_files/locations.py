"""Where tables are: paths, globs, URLs and the names of trees."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pyqmap._files.formats import suffix_of
from pyqmap._files.globs import local_matches
from pyqmap._files.remote import listing
from pyqmap._files.remote.url import Url, is_url

# The grid's number may follow the suffix, and so may a glob for it: x.root.1 or x.root*.
_WITH_TREE = re.compile(r"(.*\.root[-\d.*?!\[\]]*):(.+)", re.IGNORECASE | re.DOTALL)
_CAPITALISED = re.compile(r"(?:[A-Z][a-z]+)+")


class Location(NamedTuple):
    """Where a table is."""

    address: str  # a path or a URL
    tree: str | None = None
    encoding: str | None = None

    def __str__(self) -> str:
        """Without a URL's password or token, which belong in no message, map or report."""
        return f"{self.file_name}:{self.tree}" if self.tree else self.file_name

    @property
    def file_name(self) -> str:
        """The same, without the tree."""
        return str(Url.of(self.address)) if self.is_remote else self.address

    @property
    def is_remote(self) -> bool:
        return is_url(self.address)

    @property
    def path(self) -> Path:
        """For a URL, its host and then its path."""
        if not self.is_remote:
            return Path(self.address)
        url = Url.of(self.address)
        parts = (part for part in PurePosixPath(url.path.lstrip("/")).parts if part != "..")
        return Path("/", re.sub(r":\d*$", "", url.host.lower()), *parts)

    def absolute(self) -> "Location":
        return self if self.is_remote else self._replace(address=str(self.path.absolute()))


def expand(
    arguments: Iterable[str], encoding: str | None = None, folder: Path = Path()
) -> list[Location]:
    """The tables that some paths, globs or URLs name, each once. Paths are relative to `folder`.

    A local name that matches nothing is kept as it is, for `check_input` to refuse.
    """
    found: dict[object, Location] = {}
    for argument in (own.removeprefix("file://").removeprefix("local://") for own in arguments):
        if is_url(argument):
            addresses, tree = _remote_matches(argument)
        else:
            addresses, tree = _local_matches(argument, folder)
        for address in addresses:
            is_here = not is_url(address) and os.path.exists(address)
            identity = file_identity(Path(address)) if is_here else address
            found.setdefault((identity, tree), Location(address, tree, encoding))
    return list(found.values())


def _local_matches(argument: str, folder: Path) -> tuple[list[str], str | None]:
    """The paths, and the tree that is named after them."""
    pattern, tree = (argument, None) if os.path.lexists(folder / argument) else _parted(argument)
    pattern = os.path.expanduser(pattern)
    paths = [] if os.path.lexists(folder / pattern) else local_matches(pattern, folder)
    return list(map(str, paths or [folder / pattern])), tree


def _remote_matches(argument: str) -> tuple[list[str], str | None]:
    """The URLs, and the tree that is named before their query.

    A colon in a query may be part of a token, so a tree there must be a word such as ``Events``.
    """
    url = Url.of(argument)
    path, tree = _parted(url.path)
    query, _, last = url.query.rpartition(":")
    if tree is None and _CAPITALISED.fullmatch(last) and _parted(f"{path}:{last}")[1]:
        url, tree = url._replace(query=query), last
    return [own.whole for own in listing.matches(url._replace(path=path))], tree


def _parted(text: str) -> tuple[str, str | None]:
    """``a.root:Events`` as a file and a tree."""
    match = _WITH_TREE.fullmatch(text)
    return (match[1], match[2]) if match else (text, None)


def local(locations: Iterable[Location]) -> list[Path]:
    return [location.path for location in locations if not location.is_remote]


def is_glob(argument: str) -> bool:
    if is_url(argument):
        return listing.is_glob(Url.of(argument))
    return glob.escape(argument) != argument and not os.path.lexists(argument)


def check_input(location: Location) -> None:
    path = location.path
    if location.is_remote:
        suffix_of(Path(path.name))
    elif path.is_dir():
        raise ValueError(f"{path} is a folder; name its files, as in '{path / '*.root'}'")
    elif not path.exists():
        problem = "matches no file" if is_glob(str(path)) else "does not exist"
        raise ValueError(f"{path} {problem}")
    elif not path.stat().st_size:
        raise ValueError(f"{path} is empty; copy or export it again")


def file_identity(path: Path) -> tuple[int, int]:
    """The same for all names and links of one file."""
    status = path.stat()
    return status.st_dev, status.st_ino
