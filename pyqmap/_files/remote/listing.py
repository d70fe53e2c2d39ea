"""The URLs that a glob matches."""

from pyqmap._files import globs
from pyqmap._files.remote.endpoint import RemoteError
from pyqmap._files.remote.requests import ask, endpoint_of
from pyqmap._files.remote.url import Url


def is_glob(url: Url) -> bool:
    return "*" in url.path


def matches(url: Url) -> list[Url]:
    """Each has the password and the query of `url`, and so has each request for a listing."""
    if not is_glob(url):
        return [url]
    protocol = endpoint_of(url)
    top, parts = globs.split(url.path)
    is_folder: dict[globs.Names, bool | None] = {}  # as the listing above each said

    def below(path: str) -> Url:
        return url._replace(path=top + protocol.escaped(path))

    def entries_of(names: globs.Names) -> globs.Entries:
        folder = below("".join(f"{name}/" for name in names))
        if names and not is_folder.get(names):  # A server may fail at a slash after a file's name.
            folder = below("/".join(names))
        try:
            entries = ask(endpoint_of(folder).entries, "listing", folder)
        except FileNotFoundError:
            if is_folder.get(names):
                raise RemoteError(f"listing {folder} failed: the server cannot find it") from None
            raise NotADirectoryError from None
        is_folder.update({(*names, name): entries[name] for name in entries})
        return entries

    found = globs.matches([protocol.unescaped(part) for part in parts], entries_of)
    if not found:
        raise ValueError(f"{url} matches no file")
    return list(map(below, found))
