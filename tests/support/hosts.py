"""Make a call under the floating-point settings that another program might have."""

import ctypes
import gc
import platform
import struct
from functools import cache
from typing import NamedTuple

import pytest

ON_X86_LINUX = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"),
    reason="this sets the registers of x86-64, through Linux's fenv_t",
)

INVALID, DENORMAL, DIVISION, OVERFLOW, UNDERFLOW, INEXACT = (1 << bit for bit in range(6))
ALL = 0x3F
NEAREST, DOWNWARD, UPWARD, TOWARD_ZERO = range(4)
# fenv_t: the x87 unit's control word and status word, and MXCSR.
_LAYOUT = struct.Struct("H2xH22xI")


@cache
def _c():
    return ctypes.CDLL(None)


class Host(NamedTuple):
    traps: int = 0
    flags: int = 0
    rounding: int = NEAREST
    flushes: bool = False

    @property
    def registers(self):
        masks = ALL & ~self.traps
        mxcsr = self.flags | masks << 7 | self.rounding << 13 | (0x8040 if self.flushes else 0)
        return masks | 0x340 | self.rounding << 10, self.flags, mxcsr

    def adopt(self):
        """Give this thread these settings."""
        _c().fesetenv(_LAYOUT.pack(*self.registers))

    def call(self, function, *arguments, **keywords):
        """The function's result. It must leave the settings and the flags as they were."""
        own, after = ctypes.create_string_buffer(32), ctypes.create_string_buffer(32)
        _c().fegetenv(own)
        gc.disable()  # whose callbacks compute times
        try:
            self.adopt()
            return function(*arguments, **keywords)
        finally:
            _c().fegetenv(after)
            _c().fesetenv(own)
            gc.enable()
            control, status, mxcsr = _LAYOUT.unpack(after)
            found = control, status & ALL, mxcsr
            assert found == self.registers, f"{self.registers} became {found}"


TRAPPING = Host(traps=ALL)
AWKWARD = Host(traps=ALL & ~INEXACT, rounding=UPWARD, flushes=True)
HOSTS = {
    "no flags": Host(),
    "all flags": Host(flags=ALL),
    "trapping": TRAPPING,
    "flushing": Host(flushes=True),
    "downward": Host(rounding=DOWNWARD),
    "toward zero": Host(rounding=TOWARD_ZERO),
    "all at once": AWKWARD,
}
EACH_HOST = pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
