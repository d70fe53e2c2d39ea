"""Where the fastest C++ backend spends its time, by sampling it with Linux's perf.

    python benchmarks/breakdown.py [standard | production | "large trees"]

It needs llvm-symbolizer, and the extension's symbols: install pyqmap with
`-Ccmake.define.CMAKE_CXX_FLAGS=-g -Ccmake.define.CMAKE_STRIP=true -Cinstall.strip=false`.
"""

import os
import subprocess
import sys
from collections import Counter

from workloads import CACHE, WORKLOADS

import pyqmap
from pyqmap import _core

# A sample counts for the innermost of these functions that it is in, inlined or not.
STEPS = {
    "ranking": ["rank_column", "rank_values"],
    "trees: rows": ["fill_rows", "mark_events"],
    "trees: splits": ["fill_slot", "add_trees"],
    "trees: codes": ["fill_codes"],
    "leaf sums": ["add_leaves", "forest_for_events"],
    "regrouping": ["search", "search_both", "prepare", "evaluate", "compare", "follow"],
    "interpolation": ["plain_result", "blank_unusable"],
}


def run(*command, **keywords):
    return subprocess.run(command, capture_output=True, text=True, check=True, **keywords).stdout


def sampled_offsets(workload):
    """For each sample, its offset in the extension, or None if it lies outside."""
    qmap, events, data = workload.qmap(), workload.events(200_000), CACHE / "perf.data"
    qmap.map_events(events)
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if _core.__file__ in line]
    first, end = int(spans[0][0], 16), int(spans[-1][1], 16)
    command = f"perf record -q -N -e cpu-clock -F 5000 -p {os.getpid()} -o".split()
    with subprocess.Popen([*command, data, "--", "sleep", "5"]) as perf:
        while perf.poll() is None:
            qmap.map_events(events, threads=1)
    addresses = [int(word, 16) for word in run("perf", "script", "-F", "ip", "-i", data).split()]
    return Counter(address - first if first <= address < end else None for address in addresses)


def main(name="standard"):
    offsets = sampled_offsets(WORKLOADS[name])
    steps = Counter({"Python, NumPy and libc": offsets.pop(None, 0)})
    command = "llvm-symbolizer", "--functions=short", f"--obj={_core.__file__}"
    frames = run(*command, input="\n".join(map(hex, offsets))).strip().split("\n\n")
    for count, lines in zip(offsets.values(), frames, strict=True):
        functions = [line.partition("<")[0] for line in lines.split("\n")[::2]]
        found = (s for f in functions for s, names in STEPS.items() if f in names)
        steps[next(found, "regrouping")] += count
    print(f"| {name}, {pyqmap.backends()[0]} | share |\n|---|--:|")
    for step in [*STEPS, "Python, NumPy and libc"]:
        print(f"| {step} | {steps[step] / steps.total():.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
