"""Where the fastest C++ backend spends its time, by sampling it with Linux's perf.

    python benchmarks/breakdown.py

It needs llvm-symbolizer, and the extension's symbols: install pyqmap with
`-Ccmake.define.CMAKE_CXX_FLAGS=-g -Ccmake.define.CMAKE_STRIP=true -Cinstall.strip=false`.
"""

import os
import subprocess
from collections import Counter

from machine import cpu_name
from workloads import CACHE, saved_maps

import pyqmap
from pyqmap import _core

# A sample counts for the innermost of these functions that it is in, inlined or not.
STEPS = {
    "Ranking": ["rank_column"],
    "Lookups": ["add_like_lookups"],
    "Trees: rows": ["fill_rows", "mark_events"],
    "Trees: splits": ["fill_slot", "add_trees"],
    "Trees: codes": ["fill_codes"],
    "Trees: leaves": ["add_leaves", "trees_for_block"],
    "Sums of parts": ["forest_for_events", "evaluate", "raw_quantiles"],
    "Exponentials": ["link_all"],
    "Search": ["search", "search_both", "search_in_place", "raw_in_place", "step_both", "prepare"],
    "Tails": ["search_tails", "each_tail"],
    "Interpolation": ["map_plain_stage", "blank_unusable", "each_stage_and_chunk"],
}
OUTSIDE = "Python, NumPy and libc"


def run(*command, **keywords):
    return subprocess.run(command, capture_output=True, text=True, check=True, **keywords).stdout


def sampled_offsets(qmap, events):
    """For each sample, its offset in the extension, or None if it lies outside."""
    data = CACHE / "perf.data"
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


def samples_by_step(path, events):
    offsets = sampled_offsets(pyqmap.load(path), events)
    steps = Counter({OUTSIDE: offsets.pop(None, 0)})
    command = "llvm-symbolizer", "--functions=short", f"--obj={_core.__file__}"
    frames = run(*command, input="\n".join(map(hex, offsets))).strip().split("\n\n")
    for count, lines in zip(offsets.values(), frames, strict=True):
        functions = [line.partition("<")[0] for line in lines.split("\n")[::2]]
        found = (s for f in functions for s, names in STEPS.items() if f in names)
        steps[next(found, "Search")] += count
    return steps


def main():
    counts = {name: samples_by_step(*saved) for name, saved in saved_maps(200_000).items()}
    print(f"{cpu_name()}\n\n| Step | {' | '.join(counts)} |\n|---|" + "--:|" * len(counts))
    for step in [*STEPS, OUTSIDE]:
        print(f"| {step} |", " | ".join(f"{c[step] / c.total():.0%}" for c in counts.values()), "|")


if __name__ == "__main__":
    main()
