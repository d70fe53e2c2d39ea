"""How often `closure` fails a right map, and one with a wrong tail.

    OMP_NUM_THREADS=1 python benchmarks/closure_rates.py
    OMP_NUM_THREADS=1 python benchmarks/closure_rates.py --subtracted --trials 60

The data is an affine function of the simulation, with a harder spectrum. A *true* map is fitted to
one sample and its exact image. A *fitted* one learns from independent samples in each trial.
With `--subtracted`, half of a sample is background, which negative weights take out again.
"""

import argparse
from functools import cache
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
SIGNAL = 5_000  # events, in a sample from which background is subtracted
CUTS = {
    "low": lambda table: table["y0"] < 1.2,
    "half": lambda table: table["y0"] < 1.42,
    "high": lambda table: table["y0"] > 1.65,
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


@cache
def true_map(n_targets):
    sim = sample(n_targets, 50_000, False, np.random.default_rng(0))
    return fit(sim, {name: v if name in CONTROLS else image(v) for name, v in sim.items()})


def failures(case, trials):
    n_targets, size, is_wrong = CASES[case]
    qmap = true_map(n_targets)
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


@cache
def true_map_without_controls():
    y = np.random.default_rng(0).normal(size=30_000)
    return pyqmap.fit({"y": y}, {"y": y + 0.3}, y="y", progress=False)


def joined(first, second):
    return {name: np.concatenate([first[name], second[name]]) for name in first}


def signal(is_data, rng):
    return sample(1, SIGNAL, is_data, rng) | {"w": np.ones(SIGNAL)}


def sidebands(rng, weight=-1.0):
    """As much background as signal, and the sideband that cancels it. Both look like the signal."""
    size = round(SIGNAL * (1 - 1 / weight))
    weights = np.where(rng.random(size) < SIGNAL / size, 1.0, weight)
    return sample(1, size, True, rng) | {"w": weights}


def in_the_high_tail(rng):
    n = 2 * SIGNAL
    data = {
        "y": np.r_[rng.normal(0.3, 1, n), rng.normal(2.5, 2, n)],
        "w": np.r_[np.ones(n), rng.choice([1.0, -1.0], n)],
    }
    return {"y": rng.normal(0, 1, 2 * n), "w": np.ones(2 * n)}, data


def in_the_low_tail(rng):
    background = sidebands(rng, weight=-0.5)
    background["y0"] -= rng.exponential(0.25, len(background["w"]))
    return signal(False, rng), joined(signal(True, rng), background)


def under_the_peak(rng):
    """A narrow background, with the sWeights of a mass peak on a flat spectrum."""
    background = sample(1, SIGNAL, True, rng) | {"y0": rng.normal(1.45, 0.02, SIGNAL)}
    data = joined(sample(1, SIGNAL, True, rng), background)
    mass = np.r_[rng.normal(size=SIGNAL), rng.uniform(-4, 4, SIGNAL)]
    shapes = np.array([np.exp(-(mass**2) / 2) / np.sqrt(2 * np.pi), np.full(len(mass), 1 / 8)])
    ratios = shapes / (SIGNAL * shapes.sum(axis=0))
    return signal(False, rng), data | {"w": np.linalg.inv(ratios @ ratios.T)[0] @ ratios}


def following_the_controls(rng):
    """The background is hard and forward, where it reaches beyond the simulation."""
    background = sidebands(rng)
    size = len(background["w"])
    background["pt"] = 20 + rng.exponential(100, size)
    background["eta"] = 2 - rng.exponential(20 / background["pt"])
    background["y0"] += 0.002 * background["pt"]
    return signal(False, rng), joined(signal(True, rng), background)


def in_the_simulation(rng):
    """A generator's negative weights, which gather in the high tail."""
    cancelling = sidebands(rng)
    cancelling["y0"] += rng.normal(0.15, 0.1, len(cancelling["w"]))
    return joined(signal(False, rng), cancelling), signal(True, rng)


SUBTRACTED = {
    "High tail, weights ±1, no controls": in_the_high_tail,
    "Low tail, sidebands of weight -0.5": in_the_low_tail,
    "Under the peak, sWeights": under_the_peak,
    "At high `pt` and `eta`, weights ±1": following_the_controls,
    "The simulation's high tail, weights ±1": in_the_simulation,
}


def subtracted_reports(draw, trials):
    for trial in range(trials):
        sim, data = draw(np.random.default_rng(100 + trial))
        qmap, cuts = (true_map(1), CUTS) if "pt" in sim else (true_map_without_controls(), None)
        yield pyqmap.closure(qmap, sim, data, sim_weight="w", data_weight="w", cuts=cuts).metrics


def print_subtracted(trials):
    print("| Background | Reports that fail | Tails undecided |\n|---|--:|--:|")
    for case, draw in SUBTRACTED.items():
        failed, undecided = 0, []
        for found in subtracted_reports(draw, trials):
            failed += found["verdict"] == "fail"
            [column] = found["columns"].values()
            tails = column["tails"]["low"] + column["tails"]["high"]
            undecided += [tail["verdict"] == "undecided" for tail in tails]
        print(f"| {case} | {failed} | {np.mean(undecided):.0%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--subtracted", action="store_true")
    options = parser.parse_args()
    if options.subtracted:
        print_subtracted(options.trials)
        return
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
