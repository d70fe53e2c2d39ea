"""Whether the replicas' spread covers the truth: `python benchmarks/uncertainty.py`.

Prints the RMS and the mean of the pull, (estimate - truth) / spread, over independent fits. They
should be near 1 and 0. It needs the reference problems.
"""

import argparse
import math
import re
import time
import warnings

import numpy as np
from ablation_problems import three_controls
from hard_problems import DATA, SIM
from shared_material import module, problems

import pyqmap

MEASURES = (
    "Below the 1% cut",
    "Above the 99% cut",
    "Shift, `pt` < 35",
    "Shift, `pt` > 70",
    "Shift in a corner",
)


def power_law(t, z, side):
    """A time of arrival, with late events in a tail that falls more slowly in the data."""
    late = np.exp((0.30 + 0.06 * side) * np.logaddexp(0, 2 * (z - 1))) - 1
    return (0.5 + 8 / t["pt"]) * (z + 2 * late) + 0.05 * side + 0.1 * np.abs(t["eta"])


def leakage(t, z, side):
    """A positive energy sum, whose high tail is longer in the data, and more so at high pt."""
    longer = side * 0.08 * np.log(t["pt"] / 20) * np.logaddexp(0, 2 * (z - 1))
    return (0.5 + 0.02 * t["rho"]) * np.exp(0.4 * z + 0.05 * side + longer)


def tail_alone(t, z, side):
    """The samples differ only in the lowest few percent."""
    return 0.01 * t["rho"] + z - (0.6 + 0.4 * side) * np.logaddexp(0, -4 * (z + 1.7)) / 2


def core_alone(t, z, side):
    """Heavy tails of the same shape in both samples, which differ in shift and width."""
    return 0.1 * side + 0.2 * t["eta"] + (1 + 0.1 * side) * np.sinh(0.8 * z)


def with_background(data, rng):
    """As many events of a wide background as of signal, and as many again with weight -1."""
    size, low, high = len(data["y"]), *np.quantile(data["y"], [0.01, 0.99])
    mixed = {name: np.concatenate([own, rng.choice(own, 2 * size)]) for name, own in data.items()}
    mixed["y"][size:] = rng.normal(low, (high - low) / 3, 2 * size)
    return mixed, np.repeat([1.0, 1.0, -1.0], size)


def woven(t, z, side):
    """A location that is no sum of pairs, so that the fit needs a network."""
    shift = 0.1 + 0.05 * t["eta"] + 0.1 * np.log(t["pt"] / 40) + 0.1 * z
    return z + np.sin(t["eta"] * t["phi"] + 0.1 * t["rho"]) * np.log(t["pt"] / 10) + side * shift


def product(t, z, side):
    """The difference itself needs a network."""
    return three_controls(t, z, side)


def corner(t, z, side):
    """A difference in a corner of four controls, for which many fits keep boosted trees."""
    return z + 0.3 * t["eta"] + side * (0.1 + in_corner(t))


def in_corner(t):
    return (t["pt"] > 35) & (t["eta"] > 0.3) & (t["phi"] > 0) & (t["rho"] > 24)


def figures(events, cuts):
    """`[target, measure]`."""
    slices = events["pt"] < 35, events["pt"] > 70, in_corner(events)
    found = []
    for name, (low, high) in cuts.items():
        y = np.asarray(events[name], float)
        found.append([np.mean(y < low), np.mean(y > high), *(y[own].mean() for own in slices)])
    return np.array(found)


def events_and_truth(problem, size):
    """Simulated events, and those corrected by the true map. Without one, a sample of data."""
    events = problem.sample(size, SIM, 9)
    if problem is module("calorimeter"):
        return events, problem.sample(size, DATA, 10), problem.TARGETS
    return events, events | {"y": problem.targets["y"](events, events["z_y"], DATA)}, ["y"]


def pulls(problem, is_subtracted, fits, options):
    """`[fit and target, measure]`, and the time that the replicas take, in fits."""
    events, truth, targets = events_and_truth(problem, options.events)
    cuts, found, times = {name: np.quantile(truth[name], [0.01, 0.99]) for name in targets}, [], []
    for seed in range(options.first, options.first + fits):
        sim, data = (problem.sample(options.rows, s, 500 + 2 * seed + s) for s in (SIM, DATA))
        arguments = {"x": problems().CONTROLS, "y": targets, "seed": seed, "threads": 1}
        if is_subtracted:
            data, arguments["data_weight"] = with_background(data, np.random.default_rng(seed))
        for replicas in (options.replicas,) if found else (0, options.replicas):
            start = time.process_time()
            qmap = pyqmap.fit(sim, data, replicas=replicas, progress=False, **arguments)
            times.append(time.process_time() - start)
        results = (own.map_events(events, threads=1) for own in (qmap, *qmap.replicas))
        estimate, *varied = (figures(events | own, cuts) for own in results)
        found.append((estimate - figures(truth, cuts)) / np.std(varied, axis=0, ddof=1))
    return np.vstack(found), times[1] / times[0] - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", default="", help="a regular expression for their names")
    numbers = {"rows": 30_000, "events": 300_000, "fits": 30, "first": 0, "replicas": 20}
    for name, default in numbers.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, reference = parser.parse_args(), problems()
    cases = {name: getattr(reference, name) for name in ("long_tail", "smooth")}
    for value in power_law, leakage, tail_alone, core_alone, woven, product, corner:
        cases[value.__name__] = reference.Problem({"y": value})
    cases |= {"subtracted": reference.smooth, "calorimeter": module("calorimeter")}
    pyqmap.fit(*(reference.smooth.sample(500, side, side) for side in (SIM, DATA)), x="pt", y="y")
    print("| Problem |", " | ".join(MEASURES), "| Replicas' time, in fits |")
    print("|---|" + "--:|" * (len(MEASURES) + 1))
    warnings.simplefilter("error")
    for name, problem in cases.items():
        if re.search(options.problems, name):
            # Each fit of `calorimeter` gives the pulls of eight targets.
            fits = math.ceil(options.fits / 8) if name == "calorimeter" else options.fits
            found, cost = pulls(problem, name == "subtracted", fits, options)
            cells = (f"{np.sqrt(np.mean(own**2)):.2f}, {own.mean():+.2f}" for own in found.T)
            print(f"| {name} |", " | ".join(cells), f"| {cost:.1f} |", flush=True)


if __name__ == "__main__":
    main()
