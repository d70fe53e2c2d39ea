"""The accuracy and the cost of a fit of `calorimeter`: `python benchmarks/shower_shapes.py`.

Prints the table of shower shapes in docs/accuracy.md. It needs the reference problems, and Linux.
Each fit runs on one thread of a fresh process, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import lightgbm
import numpy as np
from shared_material import module, problems

import pyqmap

SIM, DATA, SCORED = 0, 1, 200_000


def unit(sim, data):
    """The CPU time of 100 default LightGBM trees on both samples' rows and columns."""
    rows = np.vstack([np.column_stack(list(table.values())) for table in (sim, data)])
    labels = np.repeat([SIM, DATA], [len(table["pt"]) for table in (sim, data)])
    start = time.process_time()
    lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(rows, labels), 100)
    return time.process_time() - start


def timed_fit(sim, data, x, y, is_sqr):
    """The map, its CPU time in seconds and in units, and the process's peak memory in MB."""
    learner, before = pyqmap.SQR() if is_sqr else pyqmap.Trees(), unit(sim, data)
    start = time.process_time()
    qmap = pyqmap.fit(sim, data, x=x, y=y, learner=learner, threads=1, progress=False)
    seconds = time.process_time() - start
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return qmap, seconds, seconds / np.mean([before, unit(sim, data)]), int(peak) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[30_000, 200_000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--sqr", action="store_true", help="fit with SQR(), and not Trees()")
    options, controls, calorimeter = parser.parse_args(), problems().CONTROLS, module("calorimeter")
    events, fresh = calorimeter.sample(SCORED, SIM, 9), calorimeter.sample(SCORED, DATA, 5)
    print("| Rows a side | Seed | AUC | ID | CPU, s | Units | Peak, MB | Apply, µs |")
    print("|--:" * 8 + "|")
    for rows in options.rows:
        for seed in options.seeds:
            samples = (calorimeter.sample(rows, side, 2 * seed + side) for side in (SIM, DATA))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                job = pool.submit(timed_fit, *samples, controls, calorimeter.TARGETS, options.sqr)
                qmap, *costs = job.result()
            start = time.process_time()
            corrected = qmap.map_events(events, threads=1)
            each = (time.process_time() - start) / SCORED * 1e6
            scores = calorimeter.scores(events | corrected, fresh)
            figures = [f"{scores['auc']:.4f}", f"{scores['id']:.3f}", *(f"{c:.0f}" for c in costs)]
            print(f"| {rows:,} | {seed} | {' | '.join(figures)} | {each:.1f} |", flush=True)


if __name__ == "__main__":
    main()
