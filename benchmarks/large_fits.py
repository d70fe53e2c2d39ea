"""The time, memory and accuracy of `pyqmap fit` on large Parquet samples of `long_tail`.

    python benchmarks/large_fits.py [CASE ...]

Prints the tables of large samples in docs/benchmarks.md and docs/accuracy.md.
It needs the reference problems and the extra `dask`, and
keeps its samples in build/large.
"""

import argparse
import hashlib
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hard_problems import DATA, SIM
from shared_material import problems

import pyqmap

FOLDER = Path(__file__).resolve().parents[1] / "build/large"
PART_ROWS = 250_000
CASES = {  # rows a side, targets, workers, and whether one is killed
    "1M": (1_000_000, 1, 0, False),
    "10M": (10_000_000, 1, 0, False),
    "1-worker": (10_000_000, 1, 1, False),
    "2-workers": (10_000_000, 1, 2, False),
    "killed": (10_000_000, 1, 2, True),
    "12-targets": (2_000_000, 12, 0, False),
}
# A child's own peak would start from that of this process, which it was forked from.
PEAK = """
import atexit, re, sys
from pyqmap._cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
sys.exit(main(sys.argv[1:]))
"""


def problem_of(n_targets):
    """Each further target is a `long_tail` that also follows the one before it."""
    reference = problems()
    value = reference.long_tail.targets["y"]

    def following(k):
        return lambda t, z, side: value(t, z, side) + (0.5 * t[f"y{k - 1}"] if k else 0)

    return reference.Problem({f"y{k}": following(k) for k in range(n_targets)})


def samples(problem, rows):
    folder = FOLDER / f"{rows}x{len(problem.targets)}"
    for side in SIM, DATA:
        (folder / str(side)).mkdir(parents=True, exist_ok=True)
        for part in range(rows // PART_ROWS):
            if not (path := folder / f"{side}/{part:03}.parquet").exists():
                table = problem.sample(PART_ROWS, side, 1000 + 2 * part + side)
                columns = {n: v.astype(np.float32) for n, v in table.items() if n[0] != "z"}
                pq.write_table(pa.table(columns), path, use_dictionary=False)
    return [f"{folder}/{side}/*.parquet" for side in (SIM, DATA)]


@contextmanager
def cluster_of(workers, is_killed):
    from distributed import Client, LocalCluster

    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": http}
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, memory_limit="1GB", **options
        ) as cluster,
        Client(cluster) as client,
    ):
        pids = set(client.run(os.getpid).values())
        killer = threading.Timer(15, os.kill, [min(pids), signal.SIGKILL])
        if is_killed:
            killer.start()
        yield cluster.scheduler_address
        killer.cancel()
        assert (set(client.run(os.getpid).values()) != pids) == is_killed


def measure(rows, n_targets, workers, is_killed):
    problem, path = problem_of(n_targets), FOLDER / "map.qmap"
    command = ["fit", *samples(problem, rows), "-x", *problems().CONTROLS, "-y", *problem.targets]
    with cluster_of(workers, is_killed) if workers else nullcontext() as address:
        command += ["-o", path, "--force", *["--scheduler", address] * bool(address)]
        start, before = time.perf_counter(), os.times()
        printed = subprocess.run(
            [sys.executable, "-c", PEAK, *command], check=True, stdout=-1
        ).stdout
        seconds, after = time.perf_counter() - start, os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    events = problem.sample(1_000_000, SIM, 9)
    corrected = pyqmap.load(path).map_events(events)
    error, tail = (
        max(problem.error(events, corrected).values()),
        problem.tail_error(events, corrected),
    )
    bits = hashlib.sha256(corrected["y0"]).hexdigest()[:6]
    megabytes = int(printed.split()[-1]) * 1024 / 1e6
    return f"{seconds:.0f} | {cpu:.0f} | {megabytes:,.0f} | {error:.4f} | {tail:.3f} | {bits}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    print("| Case | Wall, s | The command's CPU, s | Its peak, MB | Error | Tail | Results' hash |")
    print("|---" + "|--:" * 5 + "|---|")
    for case in parser.parse_args().cases:
        print(f"| {case} | {measure(*CASES[case])} |", flush=True)


if __name__ == "__main__":
    main()
