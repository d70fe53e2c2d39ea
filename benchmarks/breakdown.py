"""Where the AVX2 backend spends its time, by Linux's perf, and each step's bound.

    python benchmarks/breakdown.py

It needs Valgrind, llvm-symbolizer, and the extension's symbols: install pyqmap with
`-Ccmake.define.CMAKE_CXX_FLAGS=-g -Ccmake.define.CMAKE_STRIP=true -Cinstall.strip=false`.
"""

import os
import subprocess
import timeit
from collections import Counter, defaultdict
from functools import partial

import bound
from bound import run
from machine import cpu_name
from workloads import CACHE, saved_maps

import pyqmap
from pyqmap import _core

# A sample counts for the innermost of these functions that it is in, inlined or not.
STEPS = {
    "Ranking": ["rank_column"],
    "Lookups": ["add_together"],
    "Trees: rows": ["fill_rows", "mark_events"],
    "Trees: splits": ["fill_set", "add_trees"],
    "Trees: codes": ["fill_codes"],
    "Trees: leaves": ["add_leaves", "trees_for_block"],
    "Sums of parts": ["forest_for_events", "evaluate", "raw_quantiles", "prepare"],
    "Exponentials": ["link_all"],
    "Search": ["search", "find_brackets", "bracket_in_order", "raw_in_place", "guess_levels"],
    "Tails": ["search_tails"],
    "Interpolation": ["map_linearly", "blank_unusable", "each_stage_and_chunk"],
    "Conversions": ["convert", "store_results"],
}
OUTSIDE = "Python, NumPy and libc"
EVENTS = 131_072


def sampled_offsets(work):
    """For each sample, its offset in the extension, or None if it lies outside."""
    data = CACHE / "perf.data"
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if _core.__file__ in line]
    first, end = int(spans[0][0], 16), int(spans[-1][1], 16)
    command = f"perf record -q -N -e cpu-clock -F 5000 -p {os.getpid()} -o".split()
    with subprocess.Popen([*command, data, "--", "sleep", "5"]) as perf:
        while perf.poll() is None:
            work()
    addresses = [int(word, 16) for word in run("perf", "script", "-F", "ip", "-i", data).split()]
    return Counter(address - first if first <= address < end else None for address in addresses)


def by_step(by_offset):
    """The sum of the values of each step's offsets."""
    steps = defaultdict(int, {OUTSIDE: by_offset.pop(None, 0)})
    command = "llvm-symbolizer", "--functions=short", f"--obj={_core.__file__}"
    frames = run(*command, input="\n".join(map(hex, by_offset))).strip().split("\n\n")
    for value, lines in zip(by_offset.values(), frames, strict=True):
        functions = [line.partition("<")[0] for line in lines.split("\n")[::2]]
        found = (s for f in functions for s, names in STEPS.items() if f in names)
        steps[next(found, "Search")] += value
    return steps


def column(path, events):
    """For each step and for all, an event's nanoseconds and their bound."""
    work = partial(pyqmap.load(path).map_events, events, backend="cpp-avx2", threads=1)
    total = min(timeit.repeat(work, number=1, repeat=7)) * 1e9 / EVENTS
    cycle = bound.nanoseconds_per_cycle()  # which drifts
    samples, operations = by_step(sampled_offsets(work)), by_step(bound.operations(path, events))
    each = total / sum(samples.values())
    rows = [
        (each * samples[step], cycle * max(operations[step] / bound.PER_CYCLE) / EVENTS)
        for step in [*STEPS, OUTSIDE]
    ]
    rows.append(map(sum, zip(*rows, strict=True)))
    return [f"{time:,.0f} | {least:,.0f}" for time, least in rows]


def main():
    columns = {name: column(*saved) for name, saved in saved_maps(EVENTS).items()}
    print(f"{cpu_name()}\n")
    print("| Step |", *(f"{name} | Bound |" for name in columns))
    print("|---|" + "--:|--:|" * len(columns))
    for step, *cells in zip([*STEPS, OUTSIDE, "All"], *columns.values(), strict=True):
        print(f"| {step} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
