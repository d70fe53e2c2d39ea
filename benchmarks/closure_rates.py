"""How often `closure` fails a right map, and one with a wrong tail.

    OMP_NUM_THREADS=1 python benchmarks/closure_rates.py

The data is an affine function of the simulation, with a harder spectrum. A *true* map is fitted to
one sample and its exact image. A *fitted* one learns from independent samples in each trial.
"""

import argparse
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri

import pyqmap

CONTROLS = ["pt", "eta"]
CASES = {  # targets, events a side, and whether the data's tail is wrong
    "True map": (1, 200_000, False),
    "True map, 12 targets": (12, 20_000, False),
    "Fitted map": (1, 30_000, False),
    "Tail off by 1.5": (1, 200_000, True),
}


def warped(z, factor):
    """Normal values with `factor` times the events beyond their new 0.3% quantile, and as many as
    before beyond 1%."""
    return -ndtri(np.interp(ndtr(-z), [0, 0.003, 0.01, 1], [0, 0.003 / factor, 0.01, 1]))


def sample(n_targets, size, is_data, rng, factor=1.0, rounded=False):
    table = {"pt": 20 + rng.exponential(20 + 5 * is_data, size), "eta": rng.uniform(-2, 2, size)}
    z = rng.normal(size=size)
    for k in range(n_targets):
        z = 0.6 * z + 0.8 * rng.normal(size=size)
        y = 1.3 + 0.02 * (np.log(table["pt"]) + np.cos(k) * table["eta"]) + 0.1 * warped(z, factor)
        y = image(y) if is_data else y
        table[f"y{k}"] = np.round(y * 1024) / 1024 if rounded else y
    return table


def image(y):
    return 1.1 * y - 0.1


def fit(sim, data):
    targets = [pyqmap.Target(name, step=None) for name in sim if name not in CONTROLS]
    return pyqmap.fit(sim, data, x=CONTROLS, y=targets, progress=False)


def failures(case, trials):
    n_targets, size, is_wrong = CASES[case]
    sim = sample(n_targets, 50_000, False, np.random.default_rng(0))
    qmap = fit(sim, {name: v if name in CONTROLS else image(v) for name, v in sim.items()})
    for signed, rounded in product((False, True), repeat=2):
        failed = 0
        for trial in range(trials):
            rng = np.random.default_rng([trial, signed, rounded, n_targets, is_wrong])
            if case == "Fitted map":
                qmap = fit(*(sample(n_targets, size, side, rng, 1, rounded) for side in (0, 1)))
            factor = 1.5 ** (-1) ** trial if is_wrong else 1
            sim = sample(n_targets, size, False, rng, 1, rounded)
            data = sample(n_targets, size, True, rng, factor, rounded)
            weights = np.where(rng.random(size) < 0.1, -1, 1) if signed else None
            failed += (
                pyqmap.closure(qmap, sim, data, sim_weight=weights).metrics["verdict"] == "fail"
            )
        yield failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    print(
        "| Case | Events a side | Plain | Rounded | Signed weights | Both |\n|---"
        + "|--:" * 5
        + "|"
    )
    for case in options.cases:
        counts = " | ".join(map(str, failures(case, options.trials)))
        print(f"| {case} | {CASES[case][1]:,} | {counts} |", flush=True)


if __name__ == "__main__":
    main()
