"""From a model to bytes and back: see docs/file-format.md."""

from pyqmap._storage.container import FORMAT, from_bytes, read_file, to_bytes

__all__ = ["FORMAT", "from_bytes", "read_file", "to_bytes"]
