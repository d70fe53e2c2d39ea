"""Whether pyqmap was built with its C++ extension, and where the C++ library lies."""

import importlib.util
from functools import cache
from pathlib import Path


@cache
def has_extension() -> bool:
    """Only an absent extension has a fallback. One that fails to load raises where it is used."""
    return importlib.util.find_spec("pyqmap._core") is not None


def library_prefix() -> Path:
    """The library lies beside the extension, which an editable install keeps from the sources."""
    spec = importlib.util.find_spec("pyqmap._core")
    if spec is None or spec.origin is None:
        raise ImportError(
            "pyqmap was installed without its C++ library; "
            "install a C++ compiler and then pyqmap again"
        )
    return Path(spec.origin).with_name("_library")
