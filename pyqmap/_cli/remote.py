"""Files behind a URL, through fsspec. Only the bytes that a reader asks for are fetched."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast
from urllib.parse import urlsplit

from pyqmap._cli.messages import describe

_SECONDS = 60  # for which a server may be silent


class RemoteError(OSError):
    """The server failed, so the file may well be sound."""


def is_glob(url: str) -> bool:
    return "*" in urlsplit(url).path


def matches(url: str) -> list[str]:
    if not is_glob(url):
        return [url]
    parts = urlsplit(url)
    name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    with _naming(name):
        system, path = _file_system(url)
        found = sorted(map(system.unstrip_protocol, system.glob(path)))
    if not found:
        raise ValueError(f"{name} matches no file")
    return found


def open_url(url: str, name: str) -> BinaryIO:
    """`name` stands for the URL in errors."""
    return cast(BinaryIO, _File(url, name))


def _file_system(url: str) -> tuple[Any, str]:
    from fsspec.core import url_to_fs

    options: dict[str, Any] = {}
    if url.startswith(("http:", "https:")):
        import aiohttp

        # The default limits a whole request, however fast its bytes arrive.
        limits = aiohttp.ClientTimeout(sock_connect=_SECONDS, sock_read=_SECONDS)
        options = {"client_kwargs": {"timeout": limits, "trust_env": True}}
    elif url.startswith("root:"):
        options = {"timeout": _SECONDS, "locate_all_sources": False}
    return cast(tuple[Any, str], url_to_fs(url, **options))


class _File(io.RawIOBase):
    """Each read gives all of its bytes, or raises."""

    def __init__(self, url: str, name: str) -> None:
        self._name, self._position, self._file = name, 0, None
        with _naming(name):
            system, path = _file_system(url)
            self._file = system.open(path, "rb", cache_type="none")
            if self._file.size is None or not self._file.seekable():
                raise ValueError("range requests")
        self._size: int = self._file.size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        count = max(min(len(buffer), self._size - self._position), 0)
        if count and self._file is not None:
            with _naming(self._name):
                self._file.seek(self._position)
                if len(content := self._file.read(count)) != count:
                    raise OSError(f"the server sent {len(content):,} of {count:,} bytes")
            buffer[:count] = content
        self._position += count
        return count

    def close(self) -> None:
        file, self._file = self._file, None
        super().close()
        if file is not None:
            try:
                file.close()
            except OSError:  # The server has gone, which each read has reported for itself.
                file.closed = True  # or fsspec would try again at exit, with a traceback


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        message = f"reading {name} needs {error.name or error}; run pip install 'pyqmap[remote]'"
        raise ImportError(message) from None
    except Exception as error:
        # fsspec calls any failure to get a file's size "not found", and keeps the true cause.
        cause = error.__cause__ if isinstance(error, FileNotFoundError) else error
        status, words = getattr(cause, "status", None), describe(cause or error)
        is_absent = status == 404 or "[3011]" in words  # in HTTP and in XRootD
        if is_absent or cause is None or isinstance(cause, FileNotFoundError):
            raise FileNotFoundError(f"{name} does not exist") from None
        if "range request" in words:
            raise RemoteError(
                f"the server of {name} does not serve byte ranges; copy the file here"
            ) from None
        if words.startswith("Protocol not known"):
            raise ValueError(f"{name} has an unknown protocol; use root:// or https://") from None
        words = f"the server answered with the status {status}" if status else words
        raise RemoteError(f"reading {name} failed: {words:.200}") from None
