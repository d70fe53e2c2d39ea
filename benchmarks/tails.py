"""How well the tails close: `python benchmarks/tails.py [--learner sqr]`.

Prints the table of tails in docs/accuracy.md. It needs the reference problems.
"""

import argparse

import numpy as np
from hard_problems import DATA, SIM
from shared_material import problems

import pyqmap

FITS = 4
CASES = [(200_000, 0.001), (30_000, 0.01)]  # events a side, and the share beyond the cut


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learner", choices=["default", "sqr"], default="default")
    parser.add_argument("--problems", nargs="+", default=["long_tail", "smooth"])
    options, reference = parser.parse_args(), problems()
    learner = pyqmap.SQR() if options.learner == "sqr" else pyqmap.Trees()
    print("| Problem | Events | Cut | No correction | Mean | Each fit |\n|---|--:|--:|--:|--:|---|")
    for size, share in CASES:
        for name in options.problems:
            problem, factors = getattr(reference, name), []
            events = problem.sample(1_000_000, SIM, 9)
            for seed in range(FITS):
                samples = (
                    problem.sample(size, side, 100 + 2 * seed + side) for side in (SIM, DATA)
                )
                qmap = pyqmap.fit(*samples, x=reference.CONTROLS, y="y", learner=learner)
                factors.append(problem.tail_error(events, qmap.map_events(events), share))
            before, each = problem.tail_error(events, events, share), np.round(factors, 2)
            figures = f"{before:.2f} | {np.mean(factors):.2f} | {each}"
            print(f"| `{name}` | {size:,} | {share:.1%} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
