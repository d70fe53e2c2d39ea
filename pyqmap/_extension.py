"""Whether pyqmap was built with its C++ extension."""

import importlib.util
from functools import cache


@cache
def has_extension() -> bool:
    """Only an absent extension has a fallback. One that fails to load raises where it is used."""
    return importlib.util.find_spec("pyqmap._core") is not None
