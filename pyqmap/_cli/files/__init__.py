"""Tables in files. Each format's module has a `read` and a `write`, which speak Arrow.

This package needs the ``files`` extra.
"""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from pyqmap._atomic import atomic_path
from pyqmap._cli.files.source import Layout, Refusal, Source, Wanted, libraries_for, reading
from pyqmap._cli.paths import FORMATS, Location, check_input, suffix_of
from pyqmap._extras import naming_old_versions

__all__ = ["Layout", "Refusal", "Source", "Wanted", "content_digest", "open_table", "write_table"]


class _Format(Protocol):
    def read(self, location: Location, names: Collection[str], resources: ExitStack) -> Source: ...

    def write(
        self, path: Path, layout: Layout, batches: Iterable[pa.Table], suffix: str
    ) -> None: ...


@contextmanager
def open_table(location: Location, names: Collection[str] = ()) -> Iterator[Source]:
    """`names` are those that may be asked for, by which the header of a CSV file is found."""
    check_input(location)
    module = _format_of(location.path)
    with ExitStack() as resources:
        with reading(location):
            source = module.read(location, names, resources)
            with location.open() as file:
                source.size = file.seek(0, os.SEEK_END)
        yield source


def write_table(
    path: Path, layout: Layout, batches: Iterable[pa.Table], replace: bool = True
) -> None:
    """Write a file that appears whole or not at all."""
    plain = OSError, TypeError, ValueError
    with (
        naming_old_versions(f"writing {path}", *libraries_for(path), but=plain),
        atomic_path(path, replace) as partial,
    ):
        _format_of(path).write(partial, layout, batches, suffix_of(path))


def content_digest(path: Path) -> bytes:
    """Of a file's names and values. Two ROOT files that agree in those still differ in bytes."""
    with open_table(Location(str(path))) as source:
        digest = hashlib.sha256(ascii((source.tree, source.names)).encode())
        for batch in source.batches(Wanted(anything=source.names)):
            for piece in batch.to_batches():
                digest.update(piece.serialize())
    return digest.digest()


def _format_of(path: Path) -> _Format:
    module: _Format = import_module(f"{__name__}.{FORMATS[suffix_of(path)]}")
    return module
