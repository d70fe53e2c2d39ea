"""The bytes of an input, in one version of it. `remote_file.py` has those behind a URL."""

import os
import platform
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import BinaryIO

from pyqmap._files.locations import Location
from pyqmap._files.versions import Version, changed


class InputFile(ABC):
    def __init__(self, location: Location, version: Version) -> None:
        self.location = location
        self.name = location.file_name
        self.version = version  # from before anything else was read

    @abstractmethod
    def open(self, in_order: bool = False) -> BinaryIO:
        """A new stream. `in_order` says that it will be read from its start towards its end."""

    @abstractmethod
    def prefetch(self, spans: Iterable[tuple[int, int]]) -> None:
        """Announce the start and the stop of each run of bytes that will be read next."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _current_version(self) -> Version:
        """That of the file which has this name now."""

    def check_unchanged(self) -> None:
        """If this passes, all that was read so far belongs to `version`."""
        try:
            is_same = self.version.agrees_with(self._current_version())
        except FileNotFoundError:
            is_same = False
        if not is_same:
            raise changed(self.name)


class LocalFile(InputFile):
    def __init__(self, location: Location) -> None:
        super().__init__(location, _local_version(location))

    def open(self, in_order: bool = False) -> BinaryIO:
        return self.location.path.open("rb")

    def prefetch(self, spans: Iterable[tuple[int, int]]) -> None:
        """The operating system reads ahead by itself."""

    def close(self) -> None:
        """Only the streams hold the file open."""

    def _current_version(self) -> Version:
        return _local_version(self.location)


def _local_version(location: Location) -> Version:
    """A program can set a file's time of modification back, but not that of its last status."""
    # Opening a file makes a network file system ask its server, where `stat` may use a cache.
    with location.path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
    marks = {"modified": status.st_mtime_ns, f"status on {platform.node()}": status.st_ctime_ns}
    return Version(status.st_size, marks)
