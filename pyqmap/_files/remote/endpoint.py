"""What each protocol offers, and how it fails."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from pyqmap._files.globs import Entries
from pyqmap._files.remote.url import Url
from pyqmap._files.versions import Marks


class RemoteError(OSError):
    """The server failed, so the file may well be sound."""


class Transient(Exception):
    """The server was busy or dropped the connection, so the same request may work soon."""

    def __init__(self, words: str, seconds: float = 0) -> None:
        super().__init__(words)
        self.seconds = seconds  # that the server asked to be left alone for


class Reply(NamedTuple):
    content: bytes
    size: int  # of the whole file
    marks: Marks


class Endpoint(ABC):
    """The file or the folder at one URL. Each call is one attempt, and threads may share `read`.

    A call raises `FileNotFoundError`, `Transient`, or anything else for a failure that will last.
    """

    def __init__(self, url: Url, seconds: int) -> None:
        self.url = url
        self.seconds = seconds  # for which the server may be silent

    @abstractmethod
    def read(self, start: int, stop: int) -> Reply:
        """The bytes from `start` up to `stop`, or to the end of the file."""

    @abstractmethod
    def entries(self) -> Entries:
        """All that the folder holds."""

    def close(self) -> None:  # noqa: B027
        """Release what `read` holds. A later `read` finds the file anew."""

    @staticmethod
    def escaped(name: str) -> str:
        """A name of `entries`, as it is written in a URL's path."""
        return name

    @staticmethod
    def unescaped(text: str) -> str:
        return text
