"""Signed weights, counts and the bootstrap: `python benchmarks/weights_and_counts.py`.

Prints a small table for each, all for the default fit. docs/accuracy.md explains the measures.
"""

from functools import partial

import numpy as np
from hard_problems import CONTROLS, DATA, SIM, Problem, response
from scipy import stats

import pyqmap

ROWS = 100_000
BOOTSTRAP_ROWS, REPLICAS = 10_000, 20
PROBLEM = Problem(response)

fit = partial(pyqmap.fit, x=CONTROLS, y="y", progress=False)


def signed_weights():
    """A fifth of the simulation has weight -1, and cancels as many strays of another shape."""
    sim, data = PROBLEM.sample(ROWS, SIM, 0), PROBLEM.sample(ROWS, DATA, 1)
    strays = slice(2 * ROWS // 5)
    sim["z"][strays] = np.random.default_rng(2).normal(1 + 0.2 * sim["eta"][strays], 0.8)
    sim["y"] = response(sim, sim["z"], SIM)
    signs, events = np.where(np.arange(ROWS) < ROWS // 5, -1, 1), PROBLEM.sample(50_000, SIM, 9)
    print("| Weights | Error |\n|---|---:|")
    for label, weights in {"signed": signs, "dropped": signs > 0, "absolute": abs(signs)}.items():
        corrected = fit(sim, data, sim_weight=weights).map_events(events)
        print(f"| {label} | {PROBLEM.error(events, corrected)['y']:.3f} |", flush=True)


def poisson(typical, table, z, side):
    mean = typical * (0.5 + table["rho"] / 48) * (1 + side * (0.2 + 0.05 * table["eta"]))
    return stats.poisson.ppf(stats.norm.cdf(z), mean).astype(int)


def greatest_gap(ours, theirs):
    size = max(ours.max(), theirs.max()) + 1
    counts = [np.bincount(values, minlength=size) for values in (ours, theirs)]
    return np.abs(counts[0] - counts[1]).max() / len(ours)


def counts():
    print("\n| Poisson mean | Before | After |\n|---:|---:|---:|")
    for typical in 0.3, 3, 30:
        problem = Problem(partial(poisson, typical))
        qmap = fit(problem.sample(ROWS, SIM, 0), problem.sample(ROWS, DATA, 1))
        events = problem.sample(200_000, SIM, 9)
        truth = problem.value(events, events["z"], DATA)
        gaps = [greatest_gap(table["y"], truth) for table in (events, qmap.map_events(events))]
        print(f"| {typical} | {gaps[0]:.4f} | {gaps[1]:.4f} |", flush=True)


def bootstrap():
    def pair(seed):
        return [PROBLEM.sample(BOOTSTRAP_ROWS, side, 2 * seed + side) for side in (SIM, DATA)]

    def spread(maps):
        results = np.array([qmap.map_events(events)["y"] for qmap in maps]) / widths
        return np.sqrt(results.var(axis=0, ddof=1).mean())

    events = PROBLEM.sample(10_000, SIM, 999)
    widths = PROBLEM.widths(events)
    ours = spread(pyqmap.bootstrap(*pair(0), replicas=REPLICAS, **fit.keywords))
    theirs = spread(fit(*pair(seed)) for seed in range(1, REPLICAS + 1))
    print("\n| Replicas | Independent fits | Ratio |\n|---:|---:|---:|")
    print(f"| {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    signed_weights()
    counts()
    bootstrap()
