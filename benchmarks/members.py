"""What twenty replicas cost, in units of the map alone: `python benchmarks/members.py [PROBLEM…]`.

All figures are ratios of CPU times on one thread. The calls that apply a map take turns.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.parquet as pq
from machine import cpu_name
from shared_material import module, problems

import pyqmap

REPLICAS, ROUNDS, VALUES = 20, 5, 1_000_000
ROWS = {"smooth": 200_000, "showers": 200_000, "calorimeter": 30_000}


def cpu_seconds(function):
    return timeit.timeit(function, timer=time.process_time, number=1)


def ratio(work, unit):
    work(), unit()  # the first call lays the maps out
    return median(cpu_seconds(work) / cpu_seconds(unit) for _ in range(ROUNDS))


def sampler_and_targets(name):
    if name == "calorimeter":
        return module(name).sample, list(module(name).TARGETS)
    problem = getattr(problems(), name)
    return problem.sample, list(problem.targets)


def print_row(name, folder):
    sample, targets = sampler_and_targets(name)
    sim, data = (sample(ROWS[name], side, side) for side in (0, 1))
    maps = []

    def fit(**options):
        maps.append(
            pyqmap.fit(sim, data, x=problems().CONTROLS, y=targets, progress=False, **options)
        )

    fits = cpu_seconds(partial(fit, replicas=REPLICAS)) / cpu_seconds(fit)
    qmap = pyqmap.QuantileMap(maps[0]._model, [own._model for own in maps[0].replicas])
    events = sample(VALUES // len(targets), 0, 9)
    events = {name: events[name] for name in qmap.inputs}
    pq.write_table(pa.table(events), folder / "events.parquet")
    alone = partial(qmap.map_events, events)
    on_file = partial(
        pyqmap.apply, qmap, folder / "events.parquet", folder / "out.parquet", force=True
    )
    ratios = (
        fits,
        ratio(partial(qmap.map_with_uncertainties, events), alone),
        ratio(lambda: [own.map_events(events) for own in (qmap, *qmap.replicas)], alone),
        ratio(partial(on_file, replicas=True), on_file),
    )
    print(f"| `{name}` |", " | ".join(f"{own:.1f}" for own in ratios), "|", flush=True)


if __name__ == "__main__":
    print(f"{cpu_name()}\n\n| Problem | The fit | One pass | A call for each map | Parquet files |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        for problem in sys.argv[1:] or ROWS:
            print_row(problem, Path(temporary))
