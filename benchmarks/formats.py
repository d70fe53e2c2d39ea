"""What the file formats cost: ROOT against uproot alone, and small CSV files against Parquet.

Run as ``python benchmarks/formats.py``. It measures CPU time on one thread, and the two sides of
each comparison take turns.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median

import awkward as ak
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from machine import cpu_name

import pyqmap
from pyqmap._demo import tutorial
from pyqmap._demo.photons import CONTROLS, photons
from pyqmap._files.source import Layout
from pyqmap._files.tables import write_table

ROUNDS = 5
FIT_EVENTS = 100_000
ROOT_FILES, ROOT_EVENTS, BASKET_EVENTS = 2, 500_000, 50_000
SMALL_FILES, SMALL_ROWS = 500, (200, 2000)

KEYS = ["run", "luminosityBlock", "event"]
JAGGED_CONTROLS = ["Photon_pt", "Photon_eta", "fixedGridRhoFastjetAll"]
JAGGED_TARGETS = ["Photon_r9", "Photon_sieie", "Photon_pfRelIso03_chg"]

UPROOT_ALONE = f"""
import sys
import awkward as ak
import uproot

for name in sys.argv[1:]:
    with uproot.open(name) as source, uproot.recreate(f"copied-{{name}}") as output:
        branches = {KEYS + JAGGED_CONTROLS + JAGGED_TARGETS}
        for events in source["Events"].iterate(branches, step_size={ROOT_EVENTS}):
            columns = {{key: events[key] for key in {KEYS}}}
            columns["Photon"] = ak.zip({{own: events[own] for own in {JAGGED_TARGETS}}})
            if "Events" not in output:
                output.mktree("Events", {{key: own.type.content for key, own in columns.items()}})
            output["Events"].extend(columns)
"""


def cpu_seconds():
    return time.process_time() + os.times().children_user + os.times().children_system


def compare(title, ours, rival):
    """Print the median time of each function, and the median of their ratios within a round."""

    def timed(function):
        start = cpu_seconds()
        function()
        return cpu_seconds() - start

    rounds = [(timed(ours), timed(rival)) for _ in range(ROUNDS)]
    first, second = map(median, zip(*rounds, strict=True))
    ratio = median(own / other for own, other in rounds)
    print(f"| {title} | {first:.2f} s | {second:.2f} s | {ratio:.2f} |", flush=True)


def python(*arguments):
    """With compiled bytecode, as an installation has it. The first round may have to write it."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": "bytecode"}
    subprocess.run([sys.executable, *arguments], check=True, env=environment, capture_output=True)


def jagged_root():
    """Each side is a process of its own, so its time includes starting Python."""
    sim = ak.from_arrow(tutorial._events(FIT_EVENTS, tutorial._SIM, 0, False))
    data = ak.from_arrow(tutorial._events(FIT_EVENTS, tutorial._DATA, 0, True))
    pyqmap.fit(sim, data, x=JAGGED_CONTROLS, y=JAGGED_TARGETS, progress=False).save("m.qmap")
    table = tutorial._events(ROOT_EVENTS, tutorial._SIM, 0, False)
    counters = {name: "nPhoton" for name in table.column_names if name.startswith("Photon_")}
    baskets = [table.slice(start, BASKET_EVENTS) for start in range(0, len(table), BASKET_EVENTS)]
    names = [f"{number}.root" for number in range(ROOT_FILES)]
    for name in names:
        write_table(Path(name), Layout(table.schema, counters=counters), baskets)
    command = ["apply", "m.qmap", *names, "-o", "out/", "--force", "--key", *KEYS]
    compare(
        "`pyqmap apply` on ROOT, against uproot",
        partial(python, "-m", "pyqmap", *command),
        partial(python, "-c", UPROOT_ALONE, *names),
    )


def small_files():
    """In this process, since the time to start Python would hide the difference."""
    sim, data = photons("sim", FIT_EVENTS), photons("data", FIT_EVENTS)
    qmap = pyqmap.fit(sim, data, x=CONTROLS, y="width", progress=False)

    def apply(suffix):
        pyqmap.apply(qmap, f"*.{suffix}", "out/", key="event", force=True)

    def read(suffix):
        pyqmap.Job(sim=f"*.{suffix}", data=f"0.{suffix}", x=CONTROLS, y="width").tables()

    for rows in SMALL_ROWS:
        for number in range(SMALL_FILES):
            table = pa.table(photons("sim", rows, seed=number))
            pyarrow.csv.write_csv(table, f"{number}.csv")
            pq.write_table(table, f"{number}.parquet")
        for title, work in ("`apply`", apply), ("A fit's reading", read):
            title += f" of CSV files of {rows:,} rows, against Parquet"
            compare(title, partial(work, "csv"), partial(work, "parquet"))


if __name__ == "__main__":
    print(f"{cpu_name()}\n\n| Work | Time | The rival's | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        jagged_root()
        small_files()
