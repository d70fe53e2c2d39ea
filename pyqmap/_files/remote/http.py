"""HTTP, through aiohttp on fsspec's event loop.

fsspec's own reading hides a reply's headers, which tell whether the file is still the same.
"""

import mimetypes
import re
import string
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

import aiohttp
import yarl
from fsspec.asyn import sync
from fsspec.implementations.http import HTTPFileSystem

from pyqmap._files.formats import is_table
from pyqmap._files.globs import Entries
from pyqmap._files.remote.endpoint import Endpoint, Reply, Transient
from pyqmap._files.remote.url import Url
from pyqmap._notices import describe

_BUSY = 408, 429, 500, 502, 503, 504
_ABSENT = 404, 410
_PARTIAL, _BEYOND_THE_END = 206, 416
_CONTENT_RANGE = re.compile(r"bytes (?:(?P<start>\d+)-\d+|\*)/(?P<size>\d+)?")


class HttpEndpoint(Endpoint):
    def __init__(self, url: Url, seconds: int) -> None:
        super().__init__(url, seconds)
        # fsspec keeps one for each set of options, with its open connections. Without these
        # options, aiohttp would ignore a proxy and spell a redirection's signed query anew.
        options = {"trust_env": True, "requote_redirect_url": False}
        self._system = HTTPFileSystem(client_kwargs=options)
        self._size: int | None = None  # from a server whose ranges do not state it

    def read(self, start: int, stop: int) -> Reply:
        reply: Reply = sync(self._system.loop, self._read, start, stop)
        return reply

    def entries(self) -> Entries:
        entries: Entries = sync(self._system.loop, self._entries)
        return entries

    def close(self) -> None:
        self._size = None

    @staticmethod
    def escaped(name: str) -> str:
        return quote(name, safe="/=+,@", errors="surrogateescape")

    @staticmethod
    def unescaped(text: str) -> str:
        return unquote(text, errors="surrogateescape")

    async def _read(self, start: int, stop: int) -> Reply:
        async with self._response("GET", Range=f"bytes={start}-{stop - 1}") as response:
            headers, server = response.headers, response.url.origin()
            marks = {
                f"{name} on {server}": headers[name].removeprefix("W/")
                for name in ("ETag", "Last-Modified")
                if name in headers
            }
            span = _CONTENT_RANGE.match(headers.get("Content-Range", ""))
            size = int(span["size"]) if span and span["size"] else None
            if response.status == _BEYOND_THE_END:
                if size and start < size < stop:  # a server that does not shorten a range itself
                    return await self._read(start, size)
                return Reply(b"", size or 0, marks)
            if span is None and response.status != _PARTIAL:  # the whole file
                size = response.content_length
                if size is None or size > stop:
                    raise OSError("the server does not serve byte ranges; copy the file here")
                return Reply((await response.read())[start:], size, marks)
            if span and span["start"] and int(span["start"]) != start:
                raise OSError("the server sent other bytes than those asked for")
            content = await response.read()
        if size is None:
            size = await self._stated_size(anew=len(content) != stop - start)
        return Reply(content, size, marks)

    async def _stated_size(self, anew: bool) -> int:
        if self._size is None or anew:
            async with self._response("HEAD") as response:
                self._size = response.content_length
        if self._size is None:
            raise OSError("the server does not state the file's size; copy the file here")
        return self._size

    async def _entries(self) -> Entries:
        """The links of the folder's page that lead straight into the folder."""
        async with self._response("GET") as response:
            # XRootD states the type of neither a page nor a file.
            first, kind = await response.content.read(1), response.headers.get("Content-Type")
            if not ("html" in kind if kind else first == b"<"):
                raise FileNotFoundError
            links = _Links()
            links.feed((first + await response.content.read()).decode(errors="surrogateescape"))
        page, entries = str(response.url), dict[str, bool | None]()
        folder = _names(response.url.raw_path)
        for link in links.found:
            target = urlsplit(urljoin(page, link))
            names = _names(target.path)
            if target.hostname == urlsplit(page).hostname and names and names[:-1] == folder:
                entries[names[-1]] = entries.get(names[-1]) or _is_folder(target.path)
        if not entries and folder != _names(self.url.path):
            raise OSError("the server sent another page, such as one to log in")
        return entries

    @asynccontextmanager
    async def _response(self, method: str, **headers: str) -> AsyncIterator[Any]:
        # Only what a request cannot hold is escaped, such as spaces, since a query may be signed.
        address = quote(self.url.whole, safe=string.punctuation, errors="surrogateescape")
        session = await self._system.set_session()
        try:
            async with session.request(
                method,
                yarl.URL(address, encoded=True),
                headers={"Accept-Encoding": "identity", **headers},
                auto_decompress=not headers,  # a range is of the stored bytes, even in .csv.gz
                # The default limits a whole request, however fast its bytes arrive.
                timeout=aiohttp.ClientTimeout(sock_connect=self.seconds, sock_read=self.seconds),
            ) as response:
                _check_status(response)
                yield response
        except aiohttp.TooManyRedirects:
            raise OSError("the server's redirections go round in a circle") from None
        except TimeoutError:
            raise OSError(f"the server was silent for {self.seconds} seconds") from None
        except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError) as error:
            raise Transient(describe(error)) from None


endpoint = HttpEndpoint


def _check_status(response: Any) -> None:
    words = f"the server answered with the status {response.status}"
    if response.status in _ABSENT:
        raise FileNotFoundError
    if response.status in _BUSY:
        seconds = response.headers.get("Retry-After", "")
        raise Transient(words, int(seconds) if seconds.isdecimal() else 0)
    if response.status not in (200, 203, _PARTIAL, _BEYOND_THE_END):
        raise OSError(words)


def _names(path: str) -> list[str]:
    return [HttpEndpoint.unescaped(name) for name in path.split("/") if name]


def _is_folder(path: str) -> bool | None:
    """Most servers end a folder's link in a slash, but XRootD's does not."""
    if path.endswith("/"):
        return True
    if is_table(Path(path)) or mimetypes.guess_type(path)[0]:
        return False
    return None


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found += [value for name, value in attrs if name == "href" and value]
