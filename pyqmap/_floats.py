"""Compute with IEEE's default settings, whatever the program around pyqmap has chosen.

A program may trap floating-point exceptions, read their flags, round in another direction, or flush
subnormal numbers to zero, as it does once it has loaded a library that was linked with -Ofast. So
each public call that computes, and each task on another process, works within `default_floats`.
The extension guards itself in the same way (csrc/floats.hpp), which spares small calls this one.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# C's fenv_t, with room to spare: it has at most 32 bytes on x86 and Arm.
ENVIRONMENT_WORDS = 16
_Environment = ctypes.c_uint32 * ENVIRONMENT_WORDS

# C's FE_DFL_ENV is a macro, which differs between systems. PyDLL keeps the GIL, which is quicker.
if sys.platform == "win32":
    _C = ctypes.PyDLL("ucrtbase")
    DEFAULT_ENVIRONMENT = ctypes.cast(_Environment(0x3F00003F), ctypes.c_void_p)
elif sys.platform == "darwin":
    _C = ctypes.PyDLL(None)
    DEFAULT_ENVIRONMENT = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.in_dll(_C, "_FE_DFL_ENV")))
else:
    _C = ctypes.PyDLL(None)
    DEFAULT_ENVIRONMENT = ctypes.c_void_p(-1)


class default_floats:
    """A block that rounds to nearest, keeps subnormal numbers and traps nothing.

    Threads that start within it inherit these settings. At its end, this thread's settings and
    exception flags are as they were.
    """

    def __enter__(self) -> None:
        self._host = _Environment()
        _C.fegetenv(self._host)
        _C.fesetenv(DEFAULT_ENVIRONMENT)

    def __exit__(self, *_: object) -> None:
        _C.fesetenv(self._host)


def with_default_floats(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The function, run within `default_floats`, and with NumPy ignoring underflow as by default.

    The latter costs some microseconds, which calls that only map events avoid by using the block.
    The wrapper adds one to a warning's `stacklevel`.
    """

    @wraps(function)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with default_floats():
            # In NumPy 1, setting the defaults again would undo the `errstate` of other threads.
            if np.geterr()["under"] == "ignore":
                return function(*arguments, **keywords)
            with np.errstate(under="ignore"):
                return function(*arguments, **keywords)

    return guarded
