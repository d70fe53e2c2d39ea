"""From a model to bytes and back: see docs/file-format.md."""

from pyqmap._storage.container import FORMAT, from_bytes, read_file, to_bytes
from pyqmap._storage.manifest import describe

__all__ = ["FORMAT", "describe", "from_bytes", "read_file", "to_bytes"]
