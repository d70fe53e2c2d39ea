"""``pyqmap demo``: the whole procedure on generated samples."""

import shlex
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import pyqmap
from pyqmap._cli.messages import say
from pyqmap._cli.photons import CONTROLS, TARGETS, photons
from pyqmap._cli.summary import say_closure
from pyqmap._extras import has_extra
from pyqmap._threads import resolve_threads

TRAINING_EVENTS = 100_000
MAPPED_EVENTS = 1_000_000
CHECKED_EVENTS = 50_000
JOB_EVENTS = 30_000  # in each of its files

Sample = dict[str, NDArray[Any]]


def run(options: Namespace) -> int:
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    map_path = folder / "demo.qmap"
    qmap = _fit()
    qmap.save(map_path)
    _map(qmap)

    sim, data = photons("sim", CHECKED_EVENTS, seed=2), photons("data", CHECKED_EVENTS, seed=2)
    say()
    if has_extra("files"):
        _leave_samples(folder, map_path, sim, data)
        _leave_job(folder)
    else:
        say(f"The map is {map_path}. For sample files: pip install 'pyqmap[files]'")
    say()
    report = pyqmap.closure(qmap, sim, data)
    if has_extra("plot"):
        report_path = folder / "demo-report.html"
        report.save(report_path)
        say_closure(report, report_path)
    else:
        say_closure(report, None)
        say("For the report with its plots: pip install 'pyqmap[plot]'")
    return 0


def _fit() -> pyqmap.QuantileMap:
    say(f"Fitting {' and '.join(TARGETS)} against {', '.join(CONTROLS)}, on generated photons")
    sim, data = photons("sim", TRAINING_EVENTS), photons("data", TRAINING_EVENTS)
    start = time.perf_counter()
    qmap = pyqmap.fit(sim, data, x=CONTROLS, y=TARGETS)
    say(f"  {TRAINING_EVENTS:,} events a side in {time.perf_counter() - start:.1f} s")
    return qmap


def _map(qmap: pyqmap.QuantileMap) -> None:
    say(f"Mapping {MAPPED_EVENTS:,} new events")
    events = photons("sim", MAPPED_EVENTS, seed=1)
    qmap.map_events({name: column[:1000] for name, column in events.items()})  # prepares the map
    start = time.perf_counter()
    qmap.map_events(events)
    seconds = time.perf_counter() - start
    say(
        f"  {seconds:.2f} s: {MAPPED_EVENTS / seconds / 1e6:.1f} million events a second "
        f"({pyqmap.backends()[0]}, threads: {resolve_threads(None)})"
    )


def _leave_samples(folder: Path, map_path: Path, sim: Sample, data: Sample) -> None:
    import pyarrow as pa

    from pyqmap._cli.files import Layout, write_table

    for side, sample in (("sim", sim), ("data", data)):
        table = pa.table(sample)
        write_table(folder / f"demo-{side}.parquet", Layout(table.schema), [table])
    say(f"The map and two samples are in {folder}. Try:")
    files = map_path, folder / "demo-sim.parquet", "-o", folder / "corrected.root"
    say(f"  pyqmap apply {shlex.join(map(str, files))} --key event")


def _leave_job(folder: Path) -> None:
    from pyqmap._cli import demo_job

    path = demo_job.write(folder, JOB_EVENTS)
    say("A whole analysis of jagged ROOT files, to run and to edit:")
    say(f"  pyqmap fit --job {shlex.quote(str(path))}")
