"""From a model and its members to bytes and back: see docs/file-format.md."""

from pyqmap._storage.container import (
    FORMAT,
    SavedMap,
    Stamp,
    checksum,
    from_bytes,
    read_file,
    to_bytes,
)
from pyqmap._storage.manifest import describe

__all__ = [
    "FORMAT",
    "SavedMap",
    "Stamp",
    "checksum",
    "describe",
    "from_bytes",
    "read_file",
    "to_bytes",
]
