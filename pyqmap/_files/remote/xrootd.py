"""XRootD, through its own client.

fsspec-xrootd lists a folder on whichever one server a redirector picks, and takes a folder that
cannot be opened for an empty one.
"""

import threading
from contextlib import suppress
from typing import Any

from XRootD import client
from XRootD.client.flags import DirListFlags, StatInfoFlags

from pyqmap._files.globs import Entries
from pyqmap._files.remote.endpoint import Endpoint, Reply, Transient
from pyqmap._files.remote.url import Url
from pyqmap._files.versions import Marks

# From XrdClStatus.hh: the `code` of a status.
_PARTIAL = 3  # of one that is `ok`
_DROPPED = 102, 104, 107, 108, 109
# From XProtocol.hh: the `errno` of a server's error, and flags.
_ABSENT, _UNSUPPORTED = 3011, 3013
_BUSY = 3007, 3012, 3014, 3024
_IS_REDIRECTOR = 2
_BY_HOST_NAME = 256  # and not by address, which a server's certificate would not match


class XrootdEndpoint(Endpoint):
    def __init__(self, url: Url, seconds: int) -> None:
        super().__init__(url, seconds)
        self._lock = threading.Lock()
        self._opened: tuple[Any, int, Marks] | None = None  # a file, its size and its marks

    def read(self, start: int, stop: int) -> Reply:
        with self._lock:
            file, size, marks = self._opened = self._opened or self._open()
        try:
            content = _result(file.read(start, stop - start, self.seconds))
        except Transient:
            self._opened = None
            raise
        if len(content) < min(stop, size) - start:
            size = _result(file.stat(True, self.seconds)).size
        return Reply(content, size, marks)

    def entries(self) -> Entries:
        """Those of all servers together. The folder must be on one of them."""
        # As in a URL, the first slash only ends the host.
        path, listings = self.url.path.removeprefix("/") + self.url.query, []
        for host in self._hosts(path):
            with suppress(FileNotFoundError):
                answer = self._system(host).dirlist(path, DirListFlags.STAT, self.seconds)
                listings.append(_result(answer))
        if not listings:
            raise FileNotFoundError
        return {
            entry.name: bool(entry.statinfo.flags & StatInfoFlags.IS_DIR)
            for listing in listings
            for entry in listing
        }

    def close(self) -> None:
        if self._opened is not None:
            self._opened[0].close(self.seconds)  # If that fails, each read has still succeeded.
            self._opened = None

    def _open(self) -> tuple[Any, int, Marks]:
        file = client.File()
        _result(file.open(self.url.whole, client.flags.OpenFlags.READ, timeout=self.seconds))
        status = _result(file.stat(False, self.seconds))
        server = file.get_property("DataServer").rpartition("@")[2]
        return file, status.size, {f"modified on {server}": status.modtime}

    def _hosts(self, path: str) -> list[str]:
        """The data servers behind a redirector, or else the URL's own host.

        The client can list them all by itself, but then reports a server that lacks the folder
        just as it does one that fails.
        """
        system = self._system(self.url.host)
        if not _result(system.protocol(self.seconds)).hostinfo & _IS_REDIRECTOR:
            return [self.url.host]
        status, places = system.deeplocate(f"*{path}", _BY_HOST_NAME, self.seconds)
        if status.errno == _UNSUPPORTED:  # a store that lists its files centrally
            return [self.url.host]
        return [place.address for place in _result((status, places))]

    def _system(self, host: str) -> Any:
        """The query is here too, since it may say how to log in."""
        return client.FileSystem(self.url._replace(host=host, path="/").whole)


endpoint = XrootdEndpoint


def _result(answer: tuple[Any, Any]) -> Any:
    status, result = answer
    if status.ok and status.code == _PARTIAL:
        raise Transient("only some of the servers answered")
    if status.ok:
        return result
    if status.errno == _ABSENT:
        raise FileNotFoundError
    if status.code in _DROPPED or status.errno in _BUSY:
        raise Transient(status.message)
    raise OSError(status.message)
