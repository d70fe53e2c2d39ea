"""The verdicts of `closure` on a right map and two wrong ones, and what it costs.

    OMP_NUM_THREADS=1 python benchmarks/closure_verdicts.py

The samples are the demo's photons. The data's are thinned so that their spectra differ strongly
from the simulation's: pt is harder, rho higher and eta more central.
"""

import time
import tracemalloc

import numpy as np

import pyqmap
from pyqmap._demo.photons import CONTROLS, TARGETS, photons

TRAINING_EVENTS = 200_000
SIZES = 2_000, 20_000, 200_000, 2_000_000


def samples(n, seed):
    pool = photons("data", 6 * n, seed)
    preference = (pool["pt"] - 50) / 10 + (pool["rho"] - 22) / 5 - pool["eta"] ** 2 / 3
    kept = np.flatnonzero(np.random.default_rng(seed).logistic(size=6 * n) < preference)[:n]
    return photons("sim", n, seed), {name: column[kept] for name, column in pool.items()}


def maps():
    sim, data = samples(TRAINING_EVENTS, seed=0)
    goals = {
        "right": data,
        "width 3% high": data | {"width": 1.03 * data["width"]},
        "width tilted 3% in eta": data | {"width": data["width"] * (1 + 0.03 * data["eta"] / 1.5)},
    }
    return {name: pyqmap.fit(sim, goal, x=CONTROLS, y=TARGETS) for name, goal in goals.items()}


def main():
    fitted = maps()
    print("| Map | Events a side | `ks_after` of width | `ks_noise` | `auc_after` | Verdict |")
    print("|---|--:|--:|--:|--:|---|")
    for name, qmap in fitted.items():
        for n in SIZES if name == "right" else SIZES[:-1]:
            found = pyqmap.closure(qmap, *samples(n, seed=1)).metrics
            width, auc = found["columns"]["width"], found["classifier"]["auc_after"]
            figures = f"{width['ks_after']:.4f} | {width['ks_noise']:.4f} | {auc:.3f}"
            print(f"| {name} | {n:,} | {figures} | {found['verdict']} |", flush=True)

    print("\n| Events a side | CPU time | Peak memory, beside the tables |\n|--:|--:|--:|")
    for n in SIZES[1:]:
        tables = samples(n, seed=1)
        tracemalloc.start()
        start = time.process_time()
        pyqmap.closure(fitted["right"], *tables)
        seconds, (_, peak) = time.process_time() - start, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"| {n:,} | {seconds:.1f} s | {peak / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
