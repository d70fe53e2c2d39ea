"""The memory of `pyqmap apply` on Parquet files, and its time against its steps taken apart.

Run as ``python benchmarks/apply_files.py [ROWS...]``. It needs 1.5 GB of temporary space.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

REPEATS = 3


def fit(folder):
    import pyqmap
    from pyqmap._demo.photons import CONTROLS, photons

    sim, data = photons("sim", 100_000), photons("data", 100_000)
    pyqmap.fit(sim, data, x=CONTROLS, y="width", progress=False).save(folder / "m.qmap")


def generate(folder, rows, group_rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    from pyqmap._demo.photons import photons

    table = pa.table(photons("sim", rows, seed=1))
    pq.write_table(table, folder / "in.parquet", row_group_size=group_rows)


def steps_apart(folder):
    """The seconds to read, map and write whole columns, with no start-up. Checks apply's output."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    import pyqmap

    qmap = pyqmap.load(folder / "m.qmap")
    qmap.map_events({name: pa.array([1.0]) for name in qmap.inputs})
    pq.read_table(folder / "in.parquet", columns=[])
    times = [time.perf_counter()]
    table = pq.read_table(folder / "in.parquet", columns=["event", *qmap.inputs])
    times.append(time.perf_counter())
    corrected = qmap.map_events(table, key="event")["width"]
    times.append(time.perf_counter())
    result = pa.table({"event": table["event"], "width_corrected": corrected})
    pq.write_table(result, folder / "apart.parquet", use_dictionary=False)
    times.append(time.perf_counter())
    assert pq.read_table(folder / "out.parquet").equals(result)
    return [later - earlier for earlier, later in pairwise(times)]


def command(folder):
    """Its seconds from start to exit, and its peak resident memory in MB."""
    arguments = ["apply", "m.qmap", "in.parquet", "-o", "out.parquet", "--key", "event", "--force"]
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "pyqmap", *arguments], cwd=folder, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def elsewhere(function, *arguments):
    """A child's peak memory starts from its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def main(sizes):
    print("| Rows | Row groups | Peak memory | Read | Map | Write | `pyqmap apply` | Ratio |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        elsewhere(fit, folder)
        for rows, group_rows in [*((rows, 1_000_000) for rows in sizes), (sizes[-1], sizes[-1])]:
            elsewhere(generate, folder, rows, group_rows)
            runs = [(*command(folder), *elsewhere(steps_apart, folder)) for _ in range(REPEATS)]
            seconds, memory, *steps = zip(*runs, strict=True)
            best = [min(step) for step in steps]
            cells = [f"{rows:,}", str(-(-rows // group_rows)), f"{max(memory):.0f} MB"]
            cells += [f"{time:.2f} s" for time in (*best, min(seconds))]
            print(f"| {' | '.join(cells)} | {min(seconds) / sum(best):.2f} |", flush=True)


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [2_000_000, 20_000_000])
