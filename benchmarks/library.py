"""The C++ library called from C++, beside Python's large batch: `python benchmarks/library.py`."""

import shlex
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
from machine import cpu_name
from workloads import CACHE, saved_maps

import pyqmap

EVENTS, ROUNDS = 100_000, 11
BATCHES = {"`map_event`": 0, "3": 3, "30": 30, "1,000": 1000, "100,000": EVENTS}


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def main():
    program, events_path = CACHE / "library", CACHE / "events"
    flags = shlex.split(output(sys.executable, "-m", "pyqmap", "config", "--cflags", "--ldflags"))
    output("c++", "-std=c++17", "-O2", Path(__file__).with_suffix(".cpp"), "-o", program, *flags)
    print(f"{cpu_name()}\n\n| Map | {' | '.join(BATCHES)} | Python, 100,000 |")
    print("|---|" + "--:|" * (len(BATCHES) + 1))
    for name, (path, events) in saved_maps(EVENTS).items():
        qmap = pyqmap.load(path)
        np.array([events[name] for name in qmap.inputs], np.float64).tofile(events_path)
        expected = np.ravel(list(qmap.map_events(events).values()))
        timer, rounds = timeit.Timer(lambda q=qmap, e=events: q.map_events(e, threads=1)), []
        for _ in range(ROUNDS):
            costs = []
            for batch in BATCHES.values():
                costs.append(float(output(program, path, events_path, str(batch))))
                np.testing.assert_array_equal(np.fromfile(f"{events_path}.out"), expected)
            rounds.append([*costs, 1e9 * timer.timeit(1) / EVENTS])
        cells = (f"{statistics.median(costs):,.0f}" for costs in zip(*rounds, strict=True))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
