"""What the default fit costs beside the plain recipe, and what a second thread saves.

    python benchmarks/fitting.py [recipes] [threads]

Each fit runs in a fresh process, so that its peak memory is its own. The table of threads needs
the reference problems, and keeps its files in build/large.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from operator import truediv

from large_fits import problem_of, samples
from shared_material import problems
from workloads import DATA, SIM, smooth

import pyqmap

CONTROLS = ["pt", "eta", "phi", "rho"]
ROWS = 200_000
THREAD_CASES = {  # the problem, its rows a side, and whether they are read from files
    "One target": ("smooth", 500_000, False),
    "A chain of three": ("chain", 500_000, False),
    "A large chain of four, from Parquet files": ("long tails", 2_000_000, True),
    "A chain of four whose last needs a network": ("chain and peaks", 100_000, False),
}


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


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_recipes(threads):
    print(f"| Fit, {threads} threads | Rows a side | Wall, s | CPU, s | Memory, MB | Apply, ns |")
    print("|---|---:|---:|---:|---:|---:|")
    results = []
    for shared in False, True:
        results.append(in_fresh_process(measure, shared, ROWS, threads))
        figures = " | ".join(f"{figure:.1f}" for figure in results[-1])
        print(f"| {'default' if shared else 'plain'} | {ROWS:,} | {figures} |", flush=True)
    ratios = (ours / theirs for theirs, ours in zip(*results, strict=True))
    print("| default / plain | |", " | ".join(f"{ratio:.2f}×" for ratio in ratios), "|")


def problem_named(name):
    reference = problems()
    if name == "long tails":
        return problem_of(4)
    if name == "chain and peaks":
        return reference.Problem({**reference.chain.targets, **reference.two_peaks.targets})
    return getattr(reference, name)


def timed_fit(name, size, from_files, threads):
    """The wall time of a fit, its peak memory, and its results on some events."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    problem = problem_named(name)
    options = {"x": CONTROLS, "y": list(problem.targets)}
    pyqmap.fit(problem.sample(100, SIM, 0), problem.sample(100, DATA, 1), **options)  # the imports
    if from_files:
        sim, data = samples(problem, size)
        fit = pyqmap.Job(sim=sim, data=data, **options).run
    else:
        sim, data = problem.sample(size, SIM, 0), problem.sample(size, DATA, 1)
        fit = partial(pyqmap.fit, sim, data, progress=False, **options)
    start = time.perf_counter()
    qmap = fit()[0] if from_files else fit()
    wall = time.perf_counter() - start
    results = qmap.map_events(problem.sample(10_000, SIM, 9))
    return wall, peak_megabytes(), b"".join(column.tobytes() for column in results.values())


def print_threads(threads, rounds):
    """Each round fits on one thread and on several. The ratio is the median of the rounds'."""
    print(f"| Fit | Rows a side | One thread, s | {threads} threads, s | Ratio | Peaks, MB |")
    print("|---|---:|---:|---:|---:|---:|")
    for title, case in THREAD_CASES.items():
        fits = [in_fresh_process(timed_fit, *case, n) for _ in range(rounds) for n in (1, threads)]
        walls, peaks, results = zip(*fits, strict=True)
        assert len(set(results)) == 1, "the map depends on the number of threads"
        one, several = walls[::2], walls[1::2]
        ratio = statistics.median(map(truediv, several, one))
        times = f"{statistics.median(one):.1f} | {statistics.median(several):.1f} | {ratio:.2f}"
        memory = f"{max(peaks[::2]):,.0f} and {max(peaks[1::2]):,.0f}"
        print(f"| {title} | {case[1]:,} | {times} | {memory} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["recipes", "threads"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if "recipes" in given.tables:
        print_recipes(given.threads)
    if "threads" in given.tables and problems():
        print_threads(given.threads, given.rounds)


if __name__ == "__main__":
    main()
