"""``pyqmap demo``: the whole procedure on generated samples."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyqmap
from pyqmap._atomic import atomic_path
from pyqmap._cli.samples import CONTROLS, TARGETS, photons

TRAINING_EVENTS = 50_000
MAPPED_EVENTS = 1_000_000


def run(folder: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    folder.mkdir(parents=True, exist_ok=True)
    sim, data = photons("sim", TRAINING_EVENTS), photons("data", TRAINING_EVENTS)
    print(f"Fitting {', '.join(TARGETS)} against {', '.join(CONTROLS)}")
    start = time.perf_counter()
    qmap = pyqmap.fit(sim, data, x=CONTROLS, y=TARGETS)
    print(f"  {TRAINING_EVENTS:,} events a side in {time.perf_counter() - start:.1f} s")

    events = photons("sim", MAPPED_EVENTS, seed=1)
    start = time.perf_counter()
    corrected = qmap.map_events(events)
    seconds = time.perf_counter() - start
    print(f"Mapped {MAPPED_EVENTS:,} new events in {seconds:.2f} s")
    truth = photons("data", MAPPED_EVENTS, seed=1)
    for name in TARGETS:
        before, after = _ks(events[name], truth[name]), _ks(corrected[name], truth[name])
        print(f"  {name}: KS distance {before:.4f} before, {after:.4f} after")

    qmap.save(folder / "photons.qmap")
    for name, table in (("sim", sim), ("data", data)):
        with atomic_path(folder / f"{name}.parquet") as partial:
            pyarrow.parquet.write_table(pyarrow.table(table), partial)
    print(f"The samples and the map are in {folder}")


def _ks(a: NDArray[Any], b: NDArray[Any]) -> float:
    a, b = np.sort(a), np.sort(b)
    points = np.concatenate([a, b])
    gap = a.searchsorted(points, "right") / len(a) - b.searchsorted(points, "right") / len(b)
    return float(np.abs(gap).max())
