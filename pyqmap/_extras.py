"""The optional libraries, which extra brings them, and how old they may be."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

EXTRAS = {
    "files": ("awkward", "pyarrow", "uproot"),
    "plot": ("matplotlib", "mplhep", "jinja2"),
    "torch": ("torch",),
    "dask": ("distributed",),
}

# As in pyproject.toml.
FLOORS = {
    "awkward": "2.8.6",
    "dask": "2025.1",
    "dask-awkward": "2025.9",
    "jinja2": "3.1",
    "matplotlib": "3.8",
    "mplhep": "0.3.50",
    "pyarrow": "16",
    "torch": "2.4.1",
    "uproot": "5.7",
}


class TooOld(ImportError):
    """Something failed in a library that is older than its floor."""


def has_extra(extra: str) -> bool:
    return all(map(find_spec, EXTRAS[extra]))


def require_extra(extra: str, purpose: str) -> None:
    if missing := [name for name in EXTRAS[extra] if find_spec(name) is None]:
        message = f"{purpose} needs {missing[0]}; run pip install 'pyqmap[{extra}]'"
        raise ImportError(message, name=missing[0])


@contextmanager
def naming_old_versions(
    purpose: str, *libraries: str, but: tuple[type[Exception], ...] = (TypeError, ValueError)
) -> Iterator[None]:
    """If the block fails, and one of `libraries` is below its floor, say so.

    Experiments' software stacks put libraries on the path without pip. Much works with older ones,
    so none is refused beforehand. The errors of `but` are the user's, and pass unchanged.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, (*but, TooOld, MemoryError, Warning)):
            raise
        versions = {name: found for name in libraries if (found := _version(name))}
        old = [name for name in versions if _release(versions[name]) < _release(FLOORS[name])]
        if not old:
            raise
        have = " and ".join(f"{name} {versions[name]}" for name in old)
        need = " and ".join(f"{name} {FLOORS[name]} or later" for name in old)
        upgrades = " ".join(f"'{name}>={FLOORS[name]}'" for name in old)
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise TooOld(
            f"{purpose} failed with {have} ({cause:.200}); pyqmap needs {need}; "
            f"run pip install --upgrade {upgrades}",
            name=old[0],
        ) from error


def _version(library: str) -> str | None:
    """That of the loaded module, which may have no metadata, or may hide another that has."""
    from importlib import metadata

    try:
        module = sys.modules.get(library.replace("-", "_"))
        return str(getattr(module, "__version__", None) or metadata.version(library))
    except metadata.PackageNotFoundError:
        return None


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
