"""The cost of correcting shower shapes with a spline flow.

    python benchmarks/flow.py [showers] [calorimeter] [--rows ROWS]

The flow is of the kind that CMS uses for photons (Daumann et al., 2024): one network for both
samples, conditioned on the controls and on a switch. An event goes forward as simulation and back
as data. That costs the same whatever the weights, so the flow is not trained. It needs zuko.
The map of `showers` is the one that release.py keeps, and that of `calorimeter` is fitted once.
"""

import argparse
import statistics
import time
import timeit

import numpy as np
import torch
import zuko
from machine import cpu_name
from shared_material import module, problems
from workloads import CACHE, DATA, SIM

import pyqmap

EVENTS, FLOW_EVENTS, ROUNDS = 100_000, 1024, 5
LARGE = {"transforms": 5, "bins": 10, "hidden_features": (256, 256)}
SMALL = {"transforms": 3, "bins": 8, "hidden_features": (128, 128, 128)}
# The way back takes a pass of each network for each target, or two with coupling.
FLOWS = {
    "showers": {"Autoregressive flow": LARGE, "Coupling flow": LARGE | {"passes": 2}},
    "calorimeter": {"Autoregressive flow": SMALL},
}


def flow_corrector(controls, targets, shape):
    """A function of the switch for the way back."""
    flow = zuko.flows.NSF(targets.shape[1], controls.shape[1] + 1, **shape).eval()

    @torch.inference_mode()
    def corrected(switch=1.0):
        there, back = (torch.nn.functional.pad(controls, (0, 1), value=s) for s in (0.0, switch))
        return flow(back).transform.inv(flow(there).transform(targets))

    return corrected


def map_and_events(problem, rows):
    if problem == "showers":
        return pyqmap.load(CACHE / "showers.qmap"), problems().showers.sample(EVENTS, SIM, 9)
    controls, calorimeter = problems().CONTROLS, module("calorimeter")
    path = CACHE / f"calorimeter-{rows}.qmap"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        samples = (calorimeter.sample(rows, side, side) for side in (SIM, DATA))
        pyqmap.fit(*samples, x=controls, y=calorimeter.TARGETS, progress=False).save(path)
    return pyqmap.load(path), calorimeter.sample(EVENTS, SIM, 9)


def compare(problem, qmap, events):
    table = torch.tensor(np.float32([events[name][:FLOW_EVENTS] for name in qmap.inputs]).T)
    controls, targets = ((table - table.mean(0)) / table.std(0)).tensor_split(
        [-len(qmap.targets)], 1
    )
    engines = {"pyqmap": (lambda: qmap.map_events(events, threads=1), EVENTS)}
    for name, shape in FLOWS[problem].items():
        engines[name] = flow_corrector(controls, targets, shape), FLOW_EVENTS
        np.testing.assert_allclose(engines[name][0](switch=0.0), targets, atol=1e-3)
    rounds = [
        [
            1e9 * timeit.timeit(run, timer=time.process_time, number=1) / size
            for run, size in engines.values()
        ]
        for _ in range(ROUNDS)
    ]
    print(f"\n| `{problem}` | ns for each event | Times pyqmap's |\n|---|--:|--:|")
    for index, name in enumerate(engines):
        cost = statistics.median(costs[index] for costs in rounds)
        ratio = statistics.median(costs[index] / costs[0] for costs in rounds)
        print(f"| {name} | {cost:,.0f} | {ratio:,.0f} |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("problems", nargs="*", default=list(FLOWS))
    parser.add_argument("--rows", type=int, default=200_000, help="of each calorimeter sample")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(cpu_name())
    for problem in arguments.problems:
        compare(problem, *map_and_events(problem, arguments.rows))


if __name__ == "__main__":
    main()
