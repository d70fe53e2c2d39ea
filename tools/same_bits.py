"""Compare this machine's results with those of the core built for another CPU.

    python tools/same_bits.py [EMULATOR] REPLAY

The other side needs no Python: each plan goes to `replay.cpp` as an image of memory.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import maps
import numpy as np

import pyqmap
from pyqmap._engine import structs
from pyqmap._engine.plan import Plan

BASE, N_EVENTS = 1 << 36, 3000


class Image(structs.Arena):
    """Gives arrays the addresses that they will have once the image is mapped at `BASE`."""

    def __init__(self):
        self.arrays = {}
        self.size = 0

    def address(self, dtype, values):
        offset = self.size
        self.arrays[offset] = array = np.ascontiguousarray(values, dtype)
        self.size += (array.nbytes // 64 + 1) * 64
        return BASE + offset

    def write(self, path):
        memory = bytearray(self.size)
        for offset, array in self.arrays.items():
            memory[offset : offset + array.nbytes] = array.tobytes()
        path.write_bytes(memory)


def replayed(command, qmap, events):
    image = Image()
    with mock.patch.object(structs, "Arena", return_value=image):
        plan = Plan(qmap._model)
    plan.prepare_single_events()
    inputs = image.address(np.float64, list(events.values()))
    with tempfile.TemporaryDirectory() as folder:
        image.write(path := Path(folder, "image"))
        arguments = map(str, (path, BASE, plan.address, inputs, N_EVENTS))
        return np.frombuffer(subprocess.check_output([*command, *arguments]))


def native(qmap, events):
    corrected = qmap.map_events(events)
    results = corrected, corrected, qmap.cdf(events, "data"), qmap.quantiles(events, "data")
    return np.concatenate([column.ravel() for result in results for column in result.values()])


def with_forests(n_trees, leaves):
    """A map whose forests have this shape, and take missing values in every way."""
    rng, model = np.random.default_rng(0), maps.built("four levels")._model
    parts = tuple(
        maps.random_forest(rng, 2, n_trees, leaves, range(5), digits=3)
        for _ in model.stages[0].parts
    )
    stage = replace(model.stages[0], parts=parts, routes_missing=True)
    return pyqmap.QuantileMap(replace(model, stages=(stage,)))


def main(command):
    cases = {name: maps.built(name) for name in maps.STAGES}
    for n_trees, leaves in (300, (2, 31)), (5, (200, 400)), (1, (3000, 3000)):
        cases[f"{n_trees} x {leaves[1]} leaves"] = with_forests(n_trees, leaves)
    failed = False
    for name, qmap in cases.items():
        events = maps.events_for(qmap, N_EVENTS)
        events["a"][:4] = np.nan, np.inf, 1e308, 0
        here, there = native(qmap, events), replayed(command, qmap, events)
        differ = (here.view(np.uint64) != there.view(np.uint64)) & ~np.isnan([here, there]).all(0)
        largest = np.abs(here - there)[differ].max(initial=0)
        has_networks = any(stage.trunks for stage in qmap._model.stages)
        failed |= not largest <= 1e-4 if has_networks else differ.any()
        print(f"{name:20} {differ.sum():7} of {len(here):7} values differ, by up to {largest:.1e}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
