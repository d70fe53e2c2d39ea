"""Threads, memory and start-up on the standard workload, each measured in fresh processes."""

import ctypes
import multiprocessing
import re
import subprocess
import sys
import time
from pathlib import Path

import c_library
import numpy as np
from workloads import CACHE, STANDARD

import pyqmap

MAP = CACHE / "standard.qmap"
ROUNDS = 11


def seconds(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def serve(connection, backend):
    qmap, events = pyqmap.load(MAP), STANDARD.events(1_000_000)
    while threads := connection.recv():
        connection.send(seconds(qmap.map_events, events, backend=backend, threads=threads))


def thread_gains(backend):
    """Throughput of two threads, and of two processes, over one thread's. Rounds alternate."""
    context, ends = multiprocessing.get_context("spawn"), []
    for _ in range(2):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, backend), daemon=True).start()
        ends.append(ours)

    def run(processes, threads):
        for end in ends[:processes]:
            end.send(threads)
        return max([end.recv() for end in ends[:processes]]) / processes

    one, threads, processes = np.median(
        [[run(1, 1), run(1, 2), run(2, 1)] for _ in range(ROUNDS)], axis=0
    )
    for end in ends:
        end.send(0)
    return one / threads, one / processes


def extra_megabytes(backend, threads):
    """Peak memory beyond the inputs and outputs of 10M events, the map's layout included."""
    few = STANDARD.events(10_000)
    pyqmap.load(MAP).map_events(few, backend=backend)  # numba loads its compiler
    events = {name: np.tile(column, 1000) for name, column in few.items()}
    ctypes.CDLL(None).malloc_trim(0)  # so that no memory is free already
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before = peak_bytes()
    out = pyqmap.load(MAP).map_events(events, backend=backend, threads=threads)["y"]
    return (peak_bytes() - before - out.nbytes) / 1e6


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def cost_of_long_columns():
    """Mapping 10M events at once, over mapping them a million at a time."""
    qmap, events = pyqmap.load(MAP), STANDARD.events(10_000_000)

    def run(size):
        for start in range(0, 10_000_000, size):
            qmap.map_events({k: v[start : start + size] for k, v in events.items()}, threads=1)

    qmap.map_events(STANDARD.events(1000))
    return np.median([seconds(run, 10_000_000) / seconds(run, 1_000_000) for _ in range(5)])


def cold_starts():
    apply = (
        "import sys, numpy, pyqmap; qmap = pyqmap.load(sys.argv[1]); "
        "qmap.map_events(dict.fromkeys(qmap.inputs, numpy.linspace(0, 2, 1000)))"
    )
    commands = [[sys.executable, "-c", script, MAP] for script in ("import numpy", apply)]
    return np.median(
        [[seconds(subprocess.run, c, check=True) for c in commands] for _ in range(ROUNDS)], axis=0
    )


def loading():
    """Seconds to read, check and lay out the map: in the C library, and in Python."""
    ways = lambda: c_library.Map(MAP), lambda: pyqmap.load(MAP).map_event(*[1.0] * 5)
    return np.median([list(map(seconds, ways)) for _ in range(ROUNDS)], axis=0)


def main():
    STANDARD.qmap().save(MAP)
    print("| backend | two threads | two processes | extra memory, one thread | two threads |")
    print("|---|--:|--:|--:|--:|")
    for backend in pyqmap.backends()[0], "numba":
        with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
            memory = [pool.apply(extra_megabytes, (backend, threads)) for threads in (1, 2)]
        cells = [f"{gain:.2f}×" for gain in thread_gains(backend)] + [f"{m:.0f} MB" for m in memory]
        print(f"| {backend} | {' | '.join(cells)} |")
    print(f"\nAn event among 10M costs {cost_of_long_columns():.2f}× one among 1M.")
    bare, whole = cold_starts()
    print(f"Cold start: {whole:.3f} s, {whole / bare:.1f}× `import numpy` ({bare:.3f} s).")
    in_cpp, in_python = 1e3 * loading()
    print(f"Loading and planning: {in_cpp:.0f} ms in C++, {in_python:.0f} ms from Python.")


if __name__ == "__main__":
    main()
