"""Which files may be written."""

import os
from collections.abc import Iterable
from pathlib import Path

from pyqmap._files.locations import Location, file_identity


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input, under whatever name or link."""
    identities = {file_identity(path) for path in inputs if path.exists()}
    for path in outputs:
        if path.exists() and file_identity(path) in identities:
            raise ValueError(f"{path} is an input, which is never replaced; choose another output")


def output_path(text: str) -> Path:
    if Location(text).is_remote:
        raise ValueError(f"the output {Location(text)} is a URL; write it here, and copy it there")
    return Path(os.path.expanduser(text))


def check_output(path: Path, inputs: Iterable[Path], force: bool) -> None:
    """Refuse now what would fail, or destroy something, after the work is done."""
    protect_inputs([path], inputs)
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device; name a file to write")
    if path.exists() and not force:
        raise ValueError(f"{path} exists; use `force=True` to replace it")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"cannot write {path}: its folder does not exist")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is read-only")
