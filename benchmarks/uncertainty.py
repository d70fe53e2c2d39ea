"""Whether the replicas' spread covers the truth: `python benchmarks/uncertainty.py`.

Prints the RMS of (estimate - truth) / spread over independent fits, which should be near 1.
It needs the reference problems.
"""

import argparse

import numpy as np
from hard_problems import DATA, SIM
from shared_material import problems

import pyqmap


def measures(events, truth):
    """Functions of the corrected values."""
    low, high = np.quantile(truth, [0.01, 0.99])
    soft, hard = events["pt"] < 35, events["pt"] > 70
    return {
        "Share below the 1% cut": lambda y: np.mean(y < low),
        "Share above the 99% cut": lambda y: np.mean(y > high),
        "Mean shift, `pt` < 35": lambda y: np.mean((y - events["y"])[soft]),
        "Mean shift, `pt` > 70": lambda y: np.mean((y - events["y"])[hard]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problem", default="long_tail")
    for name, default in ("events", 30_000), ("fits", 20), ("replicas", 12), ("threads", None):
        parser.add_argument(f"--{name}", type=int, default=default)
    options, reference = parser.parse_args(), problems()
    problem = getattr(reference, options.problem)
    events = problem.sample(300_000, SIM, 9)
    truth = problem.targets["y"](events, events["z_y"], DATA)
    functions = measures(events, truth)
    arguments = {"x": reference.CONTROLS, "y": "y", "progress": False, "threads": options.threads}

    def figures(y):
        return np.array([function(y) for function in functions.values()])

    errors, spreads = [], []
    for seed in range(options.fits):
        samples = [problem.sample(options.events, s, 500 + 2 * seed + s) for s in (SIM, DATA)]
        maps = pyqmap.bootstrap(*samples, replicas=options.replicas, seed=seed, **arguments)
        maps.insert(0, pyqmap.fit(*samples, seed=seed, **arguments))
        estimate, *varied = (figures(qmap.map_events(events)["y"]) for qmap in maps)
        errors.append(estimate - figures(truth))
        spreads.append(np.std(varied, axis=0, ddof=1))
    pulls = np.divide(errors, spreads)
    print("| Quantity | RMS of the pull | Its mean |\n|---|--:|--:|")
    for name, own in zip(functions, pulls.T, strict=True):
        print(f"| {name} | {np.sqrt(np.mean(own**2)):.2f} | {own.mean():+.2f} |")


if __name__ == "__main__":
    main()
