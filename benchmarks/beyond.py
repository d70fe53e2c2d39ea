"""Maps that are fitted below pt = 70, and scored up to 210: `python benchmarks/beyond.py`.

Prints the rows of the table in docs/accuracy.md. Each cell has the map's error, that of the same
map if it froze where the rows end, and that of no correction.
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
    qmap = pyqmap.fit(*tables, x=problems().CONTROLS, y=targets, learner=learner, progress=False)
    return qmap, pyqmap.QuantileMap(replace(qmap._model, borders=()))


def scored(problem, targets, score, options):
    """`[slice, (map, frozen, none)]`, as a mean over seeds."""
    found = []
    for seed in range(options.seeds):
        both = maps(problem, targets, options, seed)
        for ends in SLICES:
            events = problem.sample(options.events, SIM, InSlice(9, *ends))
            results = [events | qmap.map_events(events) for qmap in both]
            found.append([score(events, own, ends) for own in (*results, events)])
    return np.reshape(found, (options.seeds, len(SLICES), 3)).mean(axis=0)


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
    options = parser.parse_args()
    own = {value.__name__: problems().Problem({"y": value}) for value in (energy, isolation)}
    cases = [(name, generated, problem) for name, problem in own.items()]
    cases += [(name, generated, getattr(problems(), name)) for name in REFERENCE]
    print("| Problem |", " | ".join(f"{low} to {high}" for low, high in SLICES), "|")
    print("|---|" + "---:|" * len(SLICES))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the events are not covered
        for name, measure, problem in [*cases, ("calorimeter (AUC)", shower_shapes, None)]:
            if re.search(options.problems, name):
                figures = measure(problem, options)
                cells = ("**{:.3f}**, {:.3f}, {:.3f}".format(*own) for own in figures)
                print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
