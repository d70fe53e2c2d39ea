"""Any further protocol that fsspec has a package for, such as ``s3://``."""

from collections.abc import Iterator
from contextlib import contextmanager

import fsspec

from pyqmap._files.globs import Entries
from pyqmap._files.remote.endpoint import Endpoint, Reply, Transient
from pyqmap._files.remote.url import Url
from pyqmap._notices import describe

# What the various file systems call the marks of a file's last change.
_MARKS = "ETag", "etag", "generation", "mtime", "LastModified", "last_modified"


class FsspecEndpoint(Endpoint):
    def __init__(self, url: Url, seconds: int) -> None:
        super().__init__(url, seconds)
        if url.scheme not in {*fsspec.available_protocols(), *fsspec.registry}:
            raise ValueError(f"{url} has an unknown protocol; use root:// or https://")
        fsspec.get_filesystem_class(url.scheme)  # which raises if its package is missing

    def read(self, start: int, stop: int) -> Reply:
        with self._connected() as (system, path):
            content, info = system.cat_file(path, start, stop), system.info(path)
        return Reply(content, info["size"], {key: info[key] for key in _MARKS if key in info})

    def entries(self) -> Entries:
        with self._connected() as (system, path):
            listing = system.ls(path, detail=True)
        return {
            own["name"].rstrip("/").rpartition("/")[2]: own["type"] == "directory"
            for own in listing
            if own["name"].strip("/") != path.strip("/")
        }

    @contextmanager
    def _connected(self) -> Iterator[tuple[fsspec.AbstractFileSystem, str]]:
        try:
            system, path = fsspec.core.url_to_fs(self.url.whole)
            system.invalidate_cache()
            yield system, path
        except ConnectionError as error:
            raise Transient(describe(error)) from None


endpoint = FsspecEndpoint
