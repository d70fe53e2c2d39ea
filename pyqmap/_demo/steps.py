"""The steps of the demo: fit a map to generated photons, time it, and check it."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import pyqmap
from pyqmap._demo.photons import CONTROLS, TARGETS, photons
from pyqmap._map import QuantileMap

if TYPE_CHECKING:
    from pyqmap._validation import Report

TRAINING_EVENTS = 100_000
MAPPED_EVENTS = 1_000_000
CHECKED_EVENTS = 50_000
JOB_EVENTS = 30_000  # in each of the tutorial's files

_CHECKED_SEED = 2


def timed_fit() -> tuple[QuantileMap, float]:
    sim, data = photons("sim", TRAINING_EVENTS), photons("data", TRAINING_EVENTS)
    start = time.perf_counter()
    qmap = pyqmap.fit(sim, data, x=CONTROLS, y=TARGETS)
    return qmap, time.perf_counter() - start


def seconds_to_map(qmap: QuantileMap) -> float:
    events = photons("sim", MAPPED_EVENTS, seed=1)
    qmap.map_events({name: column[:1000] for name, column in events.items()})  # prepares the map
    start = time.perf_counter()
    qmap.map_events(events)
    return time.perf_counter() - start


def check(qmap: QuantileMap) -> "Report":
    sim = photons("sim", CHECKED_EVENTS, _CHECKED_SEED)
    return pyqmap.closure(qmap, sim, photons("data", CHECKED_EVENTS, _CHECKED_SEED))


def write_samples(folder: Path) -> Path:
    """Write the two samples that `check` uses, and return the simulation's file."""
    import pyarrow as pa

    from pyqmap._files.source import Layout
    from pyqmap._files.tables import write_table

    for side in "sim", "data":
        table = pa.table(photons(side, CHECKED_EVENTS, _CHECKED_SEED))
        write_table(folder / f"demo-{side}.parquet", Layout(table.schema), [table])
    return folder / "demo-sim.parquet"
