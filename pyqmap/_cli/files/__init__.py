"""Tables in files. Each format's module has a `read` and a `write`, which speak Arrow.

This package needs the ``files`` extra.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from pyqmap._atomic import atomic_path
from pyqmap._cli.files.source import Layout, Source, Wanted, libraries_for, reading
from pyqmap._cli.paths import Location, check_input, suffix_of
from pyqmap._extras import naming_old_versions

__all__ = ["Layout", "Source", "Wanted", "open_table", "write_table"]


class _Format(Protocol):
    def read(self, location: Location, resources: ExitStack) -> Source: ...

    def write(self, path: Path, layout: Layout, batches: Iterable[pa.Table]) -> None: ...


@contextmanager
def open_table(location: Location) -> Iterator[Source]:
    check_input(location.path)
    module = _format_of(location.path)
    with ExitStack() as resources:
        with reading(location):
            source = module.read(location, resources)
        yield source


def write_table(path: Path, layout: Layout, batches: Iterable[pa.Table]) -> None:
    """Write a file that appears whole or not at all."""
    plain = OSError, TypeError, ValueError
    with (
        naming_old_versions(f"writing {path}", *libraries_for(path), but=plain),
        atomic_path(path) as partial,
    ):
        _format_of(path).write(partial, layout, batches)


def _format_of(path: Path) -> _Format:
    module: _Format = import_module(f"{__name__}{suffix_of(path)}")
    return module
