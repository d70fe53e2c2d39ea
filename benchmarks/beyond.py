"""Maps that are fitted below pt = 70, and scored up to 210: `python benchmarks/beyond.py`.

Prints the rows of two tables in docs/accuracy.md. In the first, each cell has the map's error, that
of the same map if it froze where the rows end, and that of no correction. The second says in how
many slices beyond the rows the variation "extrapolation" holds the true mean shift.
"""

import argparse
import re
import warnings
from dataclasses import replace

import numpy as np
from shared_material import module, problems

import pyqmap

SIM, DATA = 0, 1
SLICES = (25, 70), (70, 100), (100, 140), (140, 210)
REFERENCE = "smooth", "two_peaks", "chain", "long_tail", "edges", "showers"
LEARNERS = {"trees": pyqmap.Trees, "sqr": pyqmap.SQR, "plain": lambda: pyqmap.Trees(shared=False)}


def energy(t, z, side):
    """A scale that follows eta, a resolution with a stochastic term, and a low tail."""
    true = t["pt"] * np.cosh(t["eta"])
    resolution = (1 + 0.2 * side) * np.sqrt(0.01**2 + 0.1**2 / true)
    loss = 0.15 * np.logaddexp(0, -2 * z - 2)
    return true * (1 - 0.015 * side * (1 + 0.3 * np.abs(t["eta"])) + resolution * (z - loss))


def isolation(t, z, side):
    """In GeV: leakage from the object itself, and pileup."""
    return (0.05 * t["pt"] + 0.02 * t["rho"]) * np.exp(0.15 * side + (0.3 + 0.05 * side) * z)


def saturating(t, z, side):
    """A response that the data loses ever faster as pt rises, as if its readout saturated."""
    return 1 + 0.05 * z - side * (0.01 + 0.02 * (t["pt"] / 70) ** 1.5)


def hits(t, z, side):
    """A count that grows with pt. The data's excess shrinks."""
    mean = 6 * np.log(t["pt"]) + side * 40 / t["pt"]
    return np.rint(mean + 0.5 * np.sqrt(mean) * z)


class InSlice(np.random.Generator):
    """Draws as usual, except for the problems' spectrum of pt, which is flat within a slice."""

    def __init__(self, seed, low, high):
        super().__init__(np.random.PCG64(seed))
        self.ends = low - 25, high - 25

    def gamma(self, shape, scale=1.0, size=None):
        if np.isscalar(shape) and (shape, scale) == (2, 12):
            return self.uniform(*self.ends, size)
        return super().gamma(shape, scale, size)


def maps(problem, targets, options, seed):
    """The map, and the same without its borders."""
    tables = [problem.sample(options.rows, side, 2 * seed + side) for side in (SIM, DATA)]
    tables = [{name: own[table["pt"] < 70] for name, own in table.items()} for table in tables]
    learner = LEARNERS[options.learner]()
    arguments = {"learner": learner, "replicas": options.replicas, "progress": False}
    qmap = pyqmap.fit(*tables, x=problems().CONTROLS, y=targets, **arguments)
    return qmap, pyqmap.QuantileMap(replace(qmap._model, borders=()))


def mean_shifts(qmap, events, truth):
    """`[target, (error, distance, statistical error, correction)]`: sizes of mean shifts."""

    def means(table):
        return np.array([np.mean(table[own.name], dtype=float) for own in qmap.targets])

    found, varied, *replicas = (
        means(own.map_events(events))
        for own in (qmap, qmap.variations["extrapolation"], *qmap.replicas)
    )
    spread = np.std(replicas, axis=0, ddof=1) if len(replicas) > 1 else 0 * found
    return np.abs([means(truth) - found, varied - found, spread, found - means(events)]).T


def scored(problem, targets, score, options):
    """`[slice, (map, frozen, none)]` as a mean over seeds, and all `mean_shifts` beyond 70."""
    found, shifts = [], []
    for seed in range(options.seeds):
        both = maps(problem, targets, options, seed)
        for ends in SLICES:
            # With one seed, the data's events are the true results of the simulated ones.
            events, truth = (
                problem.sample(options.events, side, InSlice(9, *ends)) for side in (SIM, DATA)
            )
            results = [events | qmap.map_events(events) for qmap in both]
            found.append([score(events, own, ends) for own in (*results, events)])
            if ends != SLICES[0]:
                shifts.extend(mean_shifts(both[0], events, truth))
    return np.reshape(found, (options.seeds, len(SLICES), 3)).mean(axis=0), np.array(shifts)


def print_variation(shifts):
    print("\n| Problem | Slices | Truth within | Without the replicas | Below the correction |")
    print("|---|" + "---:|" * 4)
    for name, own in [*shifts.items(), ("All", np.concatenate(list(shifts.values())))]:
        error, distance, spread, correction = own.T
        tests = error <= distance + 2 * spread, error <= distance, distance < correction
        print(f"| {name} | {len(own)} |", " | ".join(str(test.sum()) for test in tests), "|")


def generated(problem, options):
    def error(events, corrected, _):
        return np.mean(list(problem.error(events, corrected).values()))

    return scored(problem, list(problem.targets), error, options)


def shower_shapes(_, options):
    controls, toy = problems().CONTROLS, module("calorimeter")

    def auc(_, corrected, ends):
        data = toy.sample(options.events, DATA, InSlice(5, *ends))
        return problems().classifier_auc(corrected, data, controls + toy.TARGETS)

    return scored(toy, toy.TARGETS, auc, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", default="", help="a regular expression for their names")
    parser.add_argument("--learner", choices=LEARNERS, default="trees")
    parser.add_argument("--rows", type=int, default=200_000, help="a side, before the cut on pt")
    parser.add_argument("--events", type=int, default=30_000, help="in each slice")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--replicas", type=int, default=10)
    options, shifts = parser.parse_args(), {}
    values = energy, isolation, saturating, hits
    own = {value.__name__: problems().Problem({"y": value}) for value in values}
    cases = [(name, generated, problem) for name, problem in own.items()]
    cases += [(name, generated, getattr(problems(), name)) for name in REFERENCE]
    print("| Problem |", " | ".join(f"{low} to {high}" for low, high in SLICES), "|")
    print("|---|" + "---:|" * len(SLICES))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the events are not covered
        for name, measure, problem in [*cases, ("calorimeter (AUC)", shower_shapes, None)]:
            if re.search(options.problems, name):
                figures, shifts[name] = measure(problem, options)
                cells = ("**{:.3f}**, {:.3f}, {:.3f}".format(*own) for own in figures)
                print(f"| {name} |", " | ".join(cells), "|", flush=True)
    print_variation(shifts)


if __name__ == "__main__":
    main()
