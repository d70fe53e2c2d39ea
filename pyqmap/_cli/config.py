"""``pyqmap config``."""

import importlib.util
import shlex
from argparse import Namespace
from pathlib import Path


def run(options: Namespace) -> int:
    if options.cmake == (options.cflags or options.ldflags):
        raise ValueError("give --cflags, --ldflags or both, or else --cmake; see pyqmap config -h")
    prefix = library_prefix()
    lib = prefix / "lib"
    flags = [f"-I{prefix / 'include'}"] * options.cflags
    flags += [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lpyqmap"] * options.ldflags
    print(lib / "cmake" / "pyqmap" if options.cmake else shlex.join(flags))
    return 0


def library_prefix() -> Path:
    """The library lies beside the extension, which an editable install keeps from the sources."""
    spec = importlib.util.find_spec("pyqmap._core")
    if spec is None or spec.origin is None:
        raise ImportError(
            "pyqmap was installed without its C++ library; "
            "install a C++ compiler and then pyqmap again"
        )
    return Path(spec.origin).with_name("_library")
