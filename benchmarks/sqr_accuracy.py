"""The accuracy and cost of the default SQR, on problems whose true map is known and on OPAL.

python benchmarks/sqr_accuracy.py [PROBLEM ...] [--events N]
"""

import argparse
import time

import hard_problems
import numpy as np
import pyarrow.parquet
import shared_material
import torch

import pyqmap

REFERENCE = shared_material.problems()
SIM, DATA = 0, 1


def timed_fit(sim, data, x, y):
    """The map, and the CPU seconds for each target."""
    learner, start = pyqmap.SQR(), time.process_time()
    qmap = pyqmap.fit(sim, data, x=x, y=y, learner=learner, threads=1)
    return qmap, (time.process_time() - start) / len(y)


def generated(name, size):
    problem = hard_problems.PROBLEMS.get(name) or getattr(REFERENCE, name)
    sim, data = problem.sample(size, SIM, seed=0), problem.sample(size, DATA, seed=1)
    events = problem.sample(50_000, SIM, seed=9)
    y = list(getattr(problem, "targets", ["y"]))
    x = [column for column in sim if column not in y and not column.startswith("z")]
    qmap, seconds = timed_fit(sim, data, x, y)
    before, after = (
        max(problem.error(events, table).values()) for table in (events, qmap.map_events(events))
    )
    print(f"| {name} | {before:.3f} | {after:.4f} | {seconds:.0f} |", flush=True)
    if name == "smooth":
        differentiate(qmap, problem.targets["y"], events)


def differentiate(qmap, value, events):
    """Hold `to_torch` against `map_events`, and its derivative in y against the true map's."""

    def spread(side, z, step):
        return (value(events, z + step, side) - value(events, z - step, side)) / (2 * step)

    inputs = torch.tensor(np.column_stack([events[c] for c in qmap.inputs]), requires_grad=True)
    corrected = qmap.to_torch()(inputs)[:, 0]
    corrected.sum().backward()
    z = events["z_y"]
    distance = np.abs(corrected.detach().numpy() - qmap.map_events(events)["y"]) / spread(
        DATA, 0 * z, 1
    )
    ratio = inputs.grad[:, -1].numpy() * spread(SIM, z, 1e-5) / spread(DATA, z, 1e-5)
    print(f"| to_torch against map_events, worst, in widths | | {distance.max():.1e} | |")
    print(f"| derivative in y, median error | | {np.median(np.abs(ratio - 1)):.1%} | |")


def opal():
    """Fit on the even rows, and tell the odd ones apart with a classifier."""
    x, y = ["cos_thrust", "n_charged"], ["e_ecal", "e_hcal", "p_charged"]
    folder = shared_material.DATA / "opal_z_hadrons"
    tables = [pyarrow.parquet.read_table(folder / f"{side}.parquet") for side in ("sim", "data")]
    training, (sim, data) = (
        [{name: table[name].to_numpy()[first::2] for name in x + y} for table in tables]
        for first in (0, 1)
    )
    qmap, seconds = timed_fit(*training, x, y)
    before, after = (
        REFERENCE.classifier_auc(table, data, x + y) for table in (sim, sim | qmap.map_events(sim))
    )
    print(f"| OPAL, AUC | {before:.3f} | {after:.4f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    usual = ["smooth", "two_peaks", "chain", "opal"] if REFERENCE else list(hard_problems.PROBLEMS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "problems", nargs="*", default=usual, help=f"or: {', '.join(hard_problems.PROBLEMS)}"
    )
    parser.add_argument("--events", type=int, default=200_000, help="of each generated sample")
    arguments = parser.parse_args()
    print("| Problem | Uncorrected | SQR | CPU seconds a target |\n|---|---|---|---|")
    for name in arguments.problems:
        opal() if name == "opal" else generated(name, arguments.events)
