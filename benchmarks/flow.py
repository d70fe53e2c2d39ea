"""The cost of correcting `showers` with a spline flow: `python benchmarks/flow.py`.

The flow is of the kind that CMS uses for photons (Daumann et al., 2024): one network for both
samples, conditioned on the controls and on a switch. An event goes forward as simulation and back
as data. That costs the same whatever the weights, so the flow is not trained. It needs zuko.
"""

import statistics
import timeit

import numpy as np
import torch
import zuko
from machine import cpu_name
from workloads import saved_maps

import pyqmap

EVENTS, FLOW_EVENTS, ROUNDS = 100_000, 1024, 5
# The way back takes a pass of each network for each target, or two with coupling.
FLOWS = {"Autoregressive flow": None, "Coupling flow": 2}


def flow_corrector(controls, targets, passes):
    """A function of the switch for the way back."""
    shape = {"transforms": 5, "bins": 10, "hidden_features": (256, 256), "passes": passes}
    flow = zuko.flows.NSF(targets.shape[1], controls.shape[1] + 1, **shape).eval()

    @torch.inference_mode()
    def corrected(switch=1.0):
        there, back = (torch.nn.functional.pad(controls, (0, 1), value=s) for s in (0.0, switch))
        return flow(back).transform.inv(flow(there).transform(targets))

    return corrected


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    path, events = saved_maps(EVENTS)["`showers`"]
    qmap = pyqmap.load(path)
    table = torch.tensor(np.float32([events[name][:FLOW_EVENTS] for name in qmap.inputs]).T)
    controls, targets = ((table - table.mean(0)) / table.std(0)).tensor_split(
        [-len(qmap.targets)], 1
    )
    engines = {"pyqmap": (lambda: qmap.map_events(events, threads=1), EVENTS)}
    for name, passes in FLOWS.items():
        engines[name] = flow_corrector(controls, targets, passes), FLOW_EVENTS
        np.testing.assert_allclose(engines[name][0](switch=0.0), targets, atol=1e-3)
    rounds = [
        [1e9 * timeit.timeit(run, number=1) / size for run, size in engines.values()]
        for _ in range(ROUNDS)
    ]
    print(f"{cpu_name()}\n\n| `showers` | ns for each event | Times pyqmap's |\n|---|--:|--:|")
    for index, name in enumerate(engines):
        cost = statistics.median(costs[index] for costs in rounds)
        ratio = statistics.median(costs[index] / costs[0] for costs in rounds)
        print(f"| {name} | {cost:,.0f} | {ratio:,.0f} |")


if __name__ == "__main__":
    main()
