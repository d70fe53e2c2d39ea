"""The fewest cycles in which a CPU could run the instructions that a batch takes.

Valgrind counts how often each instruction of the extension runs. It has no AVX-512.
"""

import re
import subprocess
import sys
import tempfile
import timeit
from collections import Counter
from pathlib import Path

import numba
import numpy as np

from pyqmap import _core

# What AMD's Zen 5 can issue in a cycle: instructions, arithmetic on vectors, accesses to memory,
# and loads of vectors. Another CPU needs its own numbers.
PER_CYCLE = np.array([8, 4, 4, 2])

_CHILD = """
import sys, numpy, pyqmap
pyqmap.load(sys.argv[1]).map_events(dict(numpy.load(sys.argv[2])), backend="cpp-avx2", threads=1)
"""


def run(*command, **keywords):
    return subprocess.run(command, capture_output=True, text=True, check=True, **keywords).stdout


def operations(path, events):
    """For each offset in the extension: how often it counts towards each of `PER_CYCLE`."""
    listing = run("objdump", "-d", "--no-show-raw-insn", _core.__file__)
    instructions = {int(a, 16): i for a, i in re.findall(r"(?m)^ +(\w+):\t(.*)", listing)}
    return {at: runs * _operations(instructions[at]) for at, runs in _runs(path, events).items()}


def nanoseconds_per_cycle():
    """From a chain of multiplications, each of which takes three cycles."""

    @numba.njit
    def squares(number, count):
        for _ in range(count):
            number *= number
        return number

    return min(timeit.repeat(lambda: squares(3, 10**8), number=1, repeat=5)) * 1e9 / 3e8


def _operations(instruction):
    uses_memory = "(" in instruction and not re.match(r"lea|.*nop", instruction)
    is_move = re.match(r"v?(mov|p?broadcast)", instruction)
    on_vectors = "mm" in instruction and not is_move
    loads_vector = uses_memory and "mm" in instruction and not instruction.endswith(")")
    is_fused = re.match(r"j|.*nop", instruction)  # a branch joins the comparison before it
    return np.array([not is_fused, on_vectors, uses_memory, loads_vector], int)


def _runs(path, events):
    with tempfile.TemporaryDirectory() as folder:
        saved, counts = Path(folder, "events.npz"), Path(folder, "counts")
        np.savez(saved, **events)
        options = [
            "--dump-instr=yes",
            "--dump-line=no",
            "--compress-pos=no",
            "--compress-strings=no",
        ]
        options += ["--toggle-collect=pyqmap::(anonymous namespace)::map_events(*"]
        options += ["--tool=callgrind", f"--callgrind-out-file={counts}"]
        run("valgrind", *options, sys.executable, "-c", _CHILD, path, saved)
        runs, is_ours, lines = Counter(), False, iter(counts.read_text().splitlines())
    for line in lines:
        if line.startswith("ob="):
            is_ours = line.endswith(Path(_core.__file__).name)
        elif line.startswith("calls="):
            next(lines)  # the cost of the function called
        elif is_ours and line.startswith("0x"):
            offset, count = line.split()
            runs[int(offset, 16)] += int(count)
    return runs
