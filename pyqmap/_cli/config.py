"""``pyqmap config``."""

import shlex
from argparse import Namespace

from pyqmap._extension import library_prefix


def run(options: Namespace) -> int:
    if options.cmake == (options.cflags or options.ldflags):
        raise ValueError("give --cflags, --ldflags or both, or else --cmake; see pyqmap config -h")
    prefix = library_prefix()
    lib = prefix / "lib"
    flags = []
    if options.cflags:
        flags += [f"-I{prefix / 'include'}"]
    if options.ldflags:
        flags += [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lpyqmap"]
    print(lib / "cmake" / "pyqmap" if options.cmake else shlex.join(flags))
    return 0
