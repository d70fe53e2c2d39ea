"""From arguments to files: globs, URLs, tree names, and which outputs may be written."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple
from urllib.parse import urlsplit

from pyqmap._cli import remote

FORMATS = {".root": "root", ".parquet": "parquet"} | dict.fromkeys(
    (".csv", ".tsv", ".csv.gz", ".tsv.gz"), "csv"
)
_WITH_TREE = re.compile(r"(.*\.root(?:\?.*(?=:[a-z_][\w/]*$))?):(.+)", re.IGNORECASE | re.DOTALL)
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")


class Location(NamedTuple):
    """Where a table is."""

    address: str  # a path or a URL
    tree: str | None = None
    encoding: str | None = None

    def __str__(self) -> str:
        """Without a URL's password or token, which belong in no message, map or report."""
        name = self.address
        if self.is_remote:
            parts = urlsplit(name)
            name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        return f"{name}:{self.tree}" if self.tree else name

    @property
    def is_remote(self) -> bool:
        return bool(_URL.match(self.address))

    @property
    def path(self) -> Path:
        """For a URL, its host and then its path."""
        if not self.is_remote:
            return Path(self.address)
        url = urlsplit(self.address)
        parts = (part for part in PurePosixPath(url.path.lstrip("/")).parts if part != "..")
        return Path("/", url.hostname or "", *parts)

    def absolute(self) -> "Location":
        return self if self.is_remote else self._replace(address=str(self.path.absolute()))

    def open(self) -> BinaryIO:
        name = str(self._replace(tree=None))
        return remote.open_url(self.address, name) if self.is_remote else self.path.open("rb")


def expand(
    arguments: Iterable[str], encoding: str | None = None, folder: Path = Path()
) -> list[Location]:
    """The tables that the arguments name, each once. One that names none stands for itself.

    Paths are relative to `folder`.
    """
    found: dict[object, Location] = {}
    for argument in (own.removeprefix("file://").removeprefix("local://") for own in arguments):
        match = None if os.path.lexists(folder / argument) else _WITH_TREE.fullmatch(argument)
        pattern, tree = match.groups() if match else (argument, None)
        is_url = _URL.match(pattern)
        for address in remote.matches(pattern) if is_url else _matches(pattern, folder):
            is_here = not is_url and os.path.exists(address)
            identity = _identity(Path(address)) if is_here else address
            found.setdefault((identity, tree), Location(address, tree, encoding))
    return list(found.values())


def _matches(pattern: str, folder: Path) -> list[str]:
    pattern = os.path.expanduser(pattern)
    is_name = os.path.lexists(folder / pattern)
    names = [] if is_name else sorted(glob.glob(pattern, root_dir=folder, recursive=True))
    return [str(folder / name) for name in names or [pattern]]


def local(locations: Iterable[Location]) -> list[Path]:
    return [location.path for location in locations if not location.is_remote]


def is_glob(argument: str) -> bool:
    if _URL.match(argument):
        return remote.is_glob(argument)
    return glob.escape(argument) != argument and not os.path.lexists(argument)


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(tuple(FORMATS))


def suffix_of(path: Path) -> str:
    if not is_table(path):
        raise ValueError(
            f"{path} has an unknown suffix; use .root, .parquet, .csv, .tsv or .csv.gz"
        )
    return next(filter(path.name.lower().endswith, FORMATS))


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


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input, under whatever name or link."""
    identities = {_identity(path) for path in inputs if path.exists()}
    for path in outputs:
        if path.exists() and _identity(path) in identities:
            raise ValueError(f"{path} is an input, which is never replaced; choose another output")


def output_path(text: str) -> Path:
    if _URL.match(text):
        raise ValueError(f"the output {Location(text)} is a URL; write it here, and copy it there")
    return Path(text)


def check_output(path: Path, inputs: Iterable[Path], force: bool) -> None:
    """Refuse now what would fail, or destroy something, after the work is done."""
    protect_inputs([path], inputs)
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device; name a file to write")
    if path.exists() and not force:
        raise ValueError(f"{path} exists; use --force to replace it")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"cannot write {path}: its folder does not exist")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is read-only")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
