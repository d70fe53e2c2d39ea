"""Choose a URL's endpoint, repeat a request that may work soon, and word one that fails."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from time import sleep
from typing import TypeVar

from pyqmap._files.remote.endpoint import Endpoint, RemoteError, Transient
from pyqmap._files.remote.url import Url
from pyqmap._notices import describe

T = TypeVar("T")

_SECONDS = 60  # for which a server may be silent
_PAUSES = 0.5, 1.0, 2.0  # in seconds, before each further attempt
_MODULES = {"http": "http", "https": "http"}
_MODULES |= dict.fromkeys(("root", "roots", "xroot", "xroots"), "xrootd")


def endpoint_of(url: Url) -> Endpoint:
    """It sends nothing yet."""
    try:
        module = import_module(f"{__package__}.{_MODULES.get(url.scheme, 'other')}")
        endpoint: Endpoint = module.endpoint(url, _SECONDS)
    except ImportError as error:
        message = f"reading {url} needs {error.name or error}; run pip install 'pyqmap[remote]'"
        raise ImportError(message) from None
    return endpoint


def ask(request: Callable[[], T], doing: str, url: Url) -> T:
    """The result of `request`. An error says that `doing`, such as "reading", `url` failed."""
    with _naming(doing, url):
        for pause in _PAUSES:
            try:
                return request()
            except Transient as failure:
                sleep(min(max(pause, failure.seconds), _SECONDS))
        return request()


@contextmanager
def _naming(doing: str, url: Url) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except FileNotFoundError:
        raise FileNotFoundError(f"{url} does not exist") from None
    except Exception as error:
        words = url.without_secrets(describe(error))
        raise RemoteError(f"{doing} {url} failed: {words:.200}") from None
