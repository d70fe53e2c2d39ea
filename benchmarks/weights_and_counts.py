"""Signed weights, counts and the bootstrap: `python benchmarks/weights_and_counts.py`.

Prints a small table for each, all for the default fit. docs/accuracy.md explains the measures.
"""

from functools import partial

import numpy as np
from accuracy import over_seeds
from hard_problems import CONTROLS, DATA, SIM, Problem, response
from scipy import stats

import pyqmap

ROWS = 100_000
BOOTSTRAP_ROWS, REPLICAS = 10_000, 20
PROBLEM = Problem(response)

fit = partial(pyqmap.fit, x=CONTROLS, y="y", progress=False)


def pair(problem, size, seed):
    return [problem.sample(size, side, 2 * seed + side) for side in (SIM, DATA)]


def signed_weights(seed):
    """A fifth of the simulation has weight -1, and cancels as many strays of another shape."""
    (sim, data), strays = pair(PROBLEM, ROWS, seed), slice(2 * ROWS // 5)
    sim["z"][strays] = np.random.default_rng([seed, 2]).normal(1 + 0.2 * sim["eta"][strays], 0.8)
    sim["y"] = response(sim, sim["z"], SIM)
    signs, events = np.where(np.arange(ROWS) < ROWS // 5, -1, 1), PROBLEM.sample(50_000, SIM, 9)
    maps = (fit(sim, data, sim_weight=weights) for weights in (signs, signs > 0, abs(signs)))
    return [PROBLEM.error(events, qmap.map_events(events))["y"] for qmap in maps]


def poisson(typical, table, z, side):
    mean = typical * (0.5 + table["rho"] / 48) * (1 + side * (0.2 + 0.05 * table["eta"]))
    return stats.poisson.ppf(stats.norm.cdf(z), mean).astype(int)


def greatest_gap(ours, theirs):
    size = max(ours.max(), theirs.max()) + 1
    counts = [np.bincount(values, minlength=size) for values in (ours, theirs)]
    return np.abs(counts[0] - counts[1]).max() / len(ours)


def counts(typical, seed):
    problem = Problem(partial(poisson, typical))
    qmap, events = fit(*pair(problem, ROWS, seed)), problem.sample(200_000, SIM, 9)
    truth = problem.value(events, events["z"], DATA)
    return [greatest_gap(table["y"], truth) for table in (events, qmap.map_events(events))]


def spread(maps):
    events = PROBLEM.sample(10_000, SIM, 999)
    results = np.array([qmap.map_events(events)["y"] for qmap in maps]) / PROBLEM.widths(events)
    return np.sqrt(results.var(axis=0, ddof=1).mean())


def replicas(seed):
    samples = pair(PROBLEM, BOOTSTRAP_ROWS, seed)
    return spread(pyqmap.bootstrap(*samples, replicas=REPLICAS, **fit.keywords))


def main():
    print("| Weights | Error |\n|---|---:|")
    errors = over_seeds(signed_weights)
    for label, error in zip(("signed", "dropped", "absolute"), errors, strict=True):
        print(f"| {label} | {error:.4f} |", flush=True)
    print("\n| Poisson mean | Before | After |\n|---:|---:|---:|")
    for typical in 0.3, 3, 30:
        before, after = over_seeds(counts, typical)
        print(f"| {typical} | {before:.4f} | {after:.4f} |", flush=True)
    ours = over_seeds(replicas)
    theirs = spread(fit(*pair(PROBLEM, BOOTSTRAP_ROWS, seed)) for seed in range(REPLICAS))
    print("\n| Replicas | Independent fits | Ratio |\n|---:|---:|---:|")
    print(f"| {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
