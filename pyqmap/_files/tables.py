"""Open and write a table of any format. Rows travel as Arrow tables."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from pyqmap._atomic import atomic_path
from pyqmap._extras import naming_old_versions
from pyqmap._files.formats import format_of, suffix_of
from pyqmap._files.input_file import InputFile, LocalFile
from pyqmap._files.locations import Location, check_input
from pyqmap._files.remote_file import RemoteFile
from pyqmap._files.source import Layout, Source, Wanted, reading
from pyqmap._files.versions import Version, changed


class _FormatModule(Protocol):
    """What the module of each format offers."""

    def read(self, file: InputFile, names: Collection[str], resources: ExitStack) -> Source: ...

    def write(
        self, path: Path, layout: Layout, batches: Iterable[pa.Table], suffix: str
    ) -> None: ...


@contextmanager
def open_table(
    location: Location, names: Collection[str] = (), version: Version | None = None
) -> Iterator[Source]:
    """`names` are those that may be asked for, by which the header of a CSV file is found.

    `version` is the one that the file had when it was read before, and must still have.
    """
    if version is None:
        check_input(location)
    module = _module_for(location.path)
    with closing(RemoteFile(location) if location.is_remote else LocalFile(location)) as file:
        if version is not None and not version.agrees_with(file.version):
            raise changed(file.name)
        try:
            with ExitStack() as resources:
                with reading(location):
                    source = module.read(file, names, resources)
                yield source
        except Exception:
            # A file that changes under its reader can fail in any way, and that is then the cause.
            with suppress(OSError):
                file.check_unchanged()
            raise


def write_table(
    path: Path, layout: Layout, batches: Iterable[pa.Table], replace: bool = True
) -> None:
    """Write a file that appears whole or not at all."""
    plain = OSError, TypeError, ValueError
    with (
        naming_old_versions(f"writing {path}", *format_of(path).libraries, but=plain),
        atomic_path(path, replace) as partial,
    ):
        _module_for(path).write(partial, layout, batches, suffix_of(path))


def content_digest(path: Path) -> bytes:
    """Of a file's names and values. Two ROOT files that agree in those still differ in bytes."""
    with open_table(Location(str(path))) as source:
        digest = hashlib.sha256(ascii((source.tree, source.names)).encode())
        for batch in source.batches(Wanted(anything=source.names)):
            for piece in batch.to_batches():
                digest.update(piece.serialize())
    return digest.digest()


def _module_for(path: Path) -> _FormatModule:
    module: _FormatModule = import_module(f"{__package__}.{format_of(path).module}")
    return module
