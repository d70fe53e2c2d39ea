"""What the default fit costs beside the plain recipe: `python benchmarks/fitting.py`.

Each fit runs in a fresh process, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor

from workloads import DATA, SIM, smooth

import pyqmap

CONTROLS = ["pt", "eta", "phi", "rho"]
ROWS = 200_000


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(shared, size, threads):
    options = {"x": CONTROLS, "y": "y", "threads": threads, "progress": False}
    pyqmap.fit(smooth(100, SIM, 0), smooth(100, DATA, 1), **options)  # the imports
    before = peak_megabytes()
    sim, data = smooth(size, SIM, 0), smooth(size, DATA, 1)
    wall, cpu = time.perf_counter(), time.process_time()
    qmap = pyqmap.fit(sim, data, learner=pyqmap.Trees(shared=shared), **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    memory, events = peak_megabytes() - before, smooth(1_000_000, SIM, 9)
    timer = timeit.Timer(lambda: qmap.map_events(events, threads=1), timer=time.process_time)
    return wall, cpu, memory, 1e3 * min(timer.repeat(4, 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    threads = parser.parse_args().threads
    print(f"| Fit, {threads} threads | Rows a side | Wall, s | CPU, s | Memory, MB | Apply, ns |")
    print("|---|---:|---:|---:|---:|---:|")
    results = []
    for shared in False, True:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results.append(pool.submit(measure, shared, ROWS, threads).result())
        figures = " | ".join(f"{figure:.1f}" for figure in results[-1])
        print(f"| {'default' if shared else 'plain'} | {ROWS:,} | {figures} |", flush=True)
    ratios = (ours / theirs for theirs, ours in zip(*results, strict=True))
    print("| default / plain | |", " | ".join(f"{ratio:.2f}×" for ratio in ratios), "|")


if __name__ == "__main__":
    main()
