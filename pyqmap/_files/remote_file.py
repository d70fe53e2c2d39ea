"""The bytes of a remote input, fetched in few requests."""

import io
from bisect import bisect_right
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from hashlib import sha256
from typing import Any, BinaryIO, NamedTuple, cast

from pyqmap._files.input_file import InputFile
from pyqmap._files.locations import Location
from pyqmap._files.remote.endpoint import Endpoint, RemoteError, Reply, Transient
from pyqmap._files.remote.requests import ask, endpoint_of
from pyqmap._files.remote.url import Url
from pyqmap._files.versions import FileChanged, Version, changed, marks_agree

_END = 1 << 16  # the bytes at each end of a file that its version has a digest of
_GAP = 1 << 15  # unwanted bytes between two spans that are fetched to save a request, as in uproot
_PIECE = 1 << 23  # the size of a request that reads ahead, and the most that spans are merged to
_AT_ONCE = 8  # requests


class _Piece(NamedTuple):
    start: int
    content: bytes


class RemoteFile(InputFile):
    """It holds the two ends of the file, and the pieces that were last fetched ahead."""

    def __init__(self, location: Location) -> None:
        self._endpoint = endpoint_of(Url.of(location.address))
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            version, self._ends = _version_and_ends(self._endpoint)
            on_failure.pop_all()
        super().__init__(location, version)
        self._ahead: list[_Piece] = []  # in the file's order
        # A reader's library may wrap an error or try again, so the first one is kept.
        self._failure: Exception | None = None

    def open(self, in_order: bool = False) -> BinaryIO:
        return cast(BinaryIO, _Stream(self, in_order))

    def prefetch(self, spans: Iterable[tuple[int, int]]) -> None:
        from fsspec.utils import merge_offset_ranges

        self._ahead = []
        missing = [(a, b) for a, b in spans if 0 <= a < b <= self.version.size]
        missing = [span for span in missing if self._held(*span) is None]
        starts, stops = [start for start, _ in missing], [stop for _, stop in missing]
        _, starts, stops = merge_offset_ranges([""] * len(missing), starts, stops, _GAP, _PIECE)
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            self._ahead = list(threads.map(self._fetch, starts, stops))

    def read(self, start: int, stop: int, in_order: bool) -> memoryview:
        """All of these bytes, which lie within the file."""
        if (held := self._held(start, stop)) is not None:
            return held
        if in_order:
            piece = self._fetch(start, min(max(stop, start + _PIECE), self.version.size))
            self._ahead = [piece]
        else:
            piece = self._fetch(start, stop)
        return memoryview(piece.content)[: stop - start]

    def close(self) -> None:
        self._endpoint.close()

    def _current_version(self) -> Version:
        if self._failure is not None:
            raise self._failure
        self._endpoint.close()  # While a file is open, XRootD serves that one under its name.
        return _version_and_ends(self._endpoint)[0]

    def _held(self, start: int, stop: int) -> memoryview | None:
        after = bisect_right(self._ahead, start, key=lambda piece: piece.start)
        for first, content in (*self._ends, *self._ahead[after - 1 : after]):
            if first <= start and stop <= first + len(content):
                return memoryview(content)[start - first : stop - first]
        return None

    def _fetch(self, start: int, stop: int) -> _Piece:
        if self._failure is None:
            try:
                return _piece_of(self.version, self._endpoint, start, stop)
            except (RemoteError, FileChanged) as error:
                self._failure = error
        raise self._failure


def _version_and_ends(endpoint: Endpoint) -> tuple[Version, list[_Piece]]:
    """A server's dates count whole seconds, if it gives any, so the ends' bytes count as well.

    They hold a ROOT file's unique identifier, and the statistics of a Parquet file's columns.
    """
    first = _reply(endpoint, 0, _END)
    version, ends = Version(first.size, first.marks), [_Piece(0, first.content)]
    if first.size > _END:
        ends.append(_piece_of(version, endpoint, first.size - _END, first.size))
    digest = sha256(b"".join(piece.content for piece in ends)).digest()
    return version._replace(ends=digest), ends


def _piece_of(version: Version, endpoint: Endpoint, start: int, stop: int) -> _Piece:
    try:
        reply = _reply(endpoint, start, stop)
    except FileNotFoundError:
        raise changed(str(endpoint.url)) from None
    if reply.size != version.size or not marks_agree(reply.marks, version.marks):
        raise changed(str(endpoint.url))
    return _Piece(start, reply.content)


def _reply(endpoint: Endpoint, start: int, stop: int) -> Reply:
    def request() -> Reply:
        reply = endpoint.read(start, stop)
        count = max(min(stop, reply.size) - start, 0)
        if len(reply.content) != count:
            raise Transient(f"the server sent {len(reply.content):,} of {count:,} bytes")
        return reply

    return ask(request, "reading", endpoint.url)


class _Stream(io.RawIOBase):
    """Each read gives all of its bytes, or raises."""

    def __init__(self, file: RemoteFile, in_order: bool) -> None:
        self._file, self._in_order = file, in_order
        self._position, self._size = 0, file.version.size

    def __repr__(self) -> str:
        return self._file.name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = max((0, self._position, self._size)[whence] + int(offset), 0)
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        start = self._position
        count = max(min(len(buffer), self._size - start), 0)
        if count:
            buffer[:count] = self._file.read(start, start + count, self._in_order)
        self._position += count
        return count
