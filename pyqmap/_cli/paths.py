"""From arguments to files: globs, tree names, and which outputs may be written."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

SUFFIXES = (".root", ".parquet", ".csv")
_WITH_TREE = re.compile(r"(.*\.root):(.+)", re.IGNORECASE | re.DOTALL)


class Location(NamedTuple):
    """Where a table is."""

    path: Path
    tree: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.tree}" if self.tree else str(self.path)


def expand(argument: str) -> list[Location]:
    """The tables that an argument names, sorted. If there is none, it stands for itself."""
    if "://" in argument:
        raise ValueError(f"{argument} is a URL; copy the file here, or mount its file system")
    match = None if os.path.lexists(argument) else _WITH_TREE.fullmatch(argument)
    pattern, tree = match.groups() if match else (argument, None)
    pattern = os.path.expanduser(pattern)
    paths = [] if os.path.lexists(pattern) else sorted(glob.glob(pattern, recursive=True))
    return [Location(Path(path), tree) for path in paths or [pattern]]


def is_glob(argument: str) -> bool:
    return glob.escape(argument) != argument and not os.path.lexists(argument)


def suffix_of(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{path} has an unknown suffix; use .root, .parquet or .csv")
    return suffix


def check_input(path: Path) -> None:
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name its files, as in '{path / '*.root'}'")
    if not path.exists():
        problem = "matches no file" if is_glob(str(path)) else "does not exist"
        raise ValueError(f"{path} {problem}")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty; copy or export it again")


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input, under whatever name or link."""
    identities = {_identity(path) for path in inputs if path.exists()}
    for path in outputs:
        if path.exists() and _identity(path) in identities:
            raise ValueError(f"{path} is an input, which is never replaced; choose another output")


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
