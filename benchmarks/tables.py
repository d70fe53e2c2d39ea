"""Time and memory of `map_events` for each kind of table, on the standard workload and one thread.

    python benchmarks/tables.py [EVENTS]

Memory is the peak of the resident set (Linux only), less the inputs and the results. Each kind runs
in a fresh process, so that it cannot reuse memory that another has freed.
"""

import multiprocessing
import os
import sys
import threading
import time
import timeit
from functools import partial
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from workloads import STANDARD


def each(convert):
    return lambda columns: {name: convert(values) for name, values in columns.items()}


def with_nulls(values):
    return pa.array(values, mask=np.arange(len(values)) % 100 == 0)


def arrow_with_nulls(columns):
    return pa.table(each(with_nulls)(columns))


def in_pairs(columns):
    """Two objects in each event, and the first control for the event."""
    first = next(iter(columns))
    lists = each(lambda values: ak.unflatten(values, np.full(len(values) // 2, 2)))(columns)
    return ak.Array(lists | {first: columns[first][::2].copy()})


KINDS = {
    "dict of arrays": dict,
    "structured array": lambda c: np.rec.fromarrays(list(c.values()), names=list(c)),
    "big-endian": each(lambda values: values.astype(values.dtype.newbyteorder(">"))),
    "pandas": pd.DataFrame,
    "pandas, nulls": lambda c: pd.DataFrame(each(pd.array)(arrow_with_nulls(c).to_pandas())),
    "polars, nulls": lambda columns: pl.from_arrow(arrow_with_nulls(columns)),
    "Arrow, chunks": each(lambda values: pa.chunked_array(np.array_split(values, 100))),
    "Arrow, nulls": arrow_with_nulls,
    "awkward": ak.Array,
    "awkward, nulls": lambda columns: ak.from_arrow(arrow_with_nulls(columns)),
    "awkward, jagged": in_pairs,
    "Arrow, jagged": lambda columns: ak.to_arrow_table(in_pairs(columns), extensionarray=False),
}


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def measure(kind, size):
    qmap, pattern = STANDARD.qmap(), STANDARD.events(100_000)
    qmap.map_events(KINDS[kind](pattern), threads=1)
    table = KINDS[kind](each(lambda values: np.resize(values, size))(pattern))
    pa.default_memory_pool().release_unused()
    sizes, done = [resident()], threading.Event()

    def watch():
        while not done.wait(0.002):
            sizes.append(resident())

    watcher = threading.Thread(target=watch)
    watcher.start()
    call = partial(qmap.map_events, table, threads=1)
    corrected = call()["y"]
    done.set()
    watcher.join()
    memory = max(*sizes, resident()) - sizes[0] - corrected.nbytes
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=3)), memory


def main(size=10_000_000):
    STANDARD.qmap()  # trains the Boosters if they are not cached
    print(f"{size:,} rows\n\n| Table | Time against a dict | Extra memory |\n|---|---|---|")
    baseline = None
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for kind in KINDS:
            seconds, memory = pool.apply(measure, (kind, size))
            baseline = baseline or seconds
            print(
                f"| {kind} | {seconds / baseline:.2f} | {max(memory, 0) / 1e6:.0f} MB |", flush=True
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
