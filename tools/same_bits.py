"""Compare this machine's results with those of the core built by another compiler.

    python tools/same_bits.py [EMULATOR] REPLAY

REPLAY is that compiler's build of `replay.cpp`. It needs an emulator if it is for another CPU.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import maps
import numpy as np

N_EVENTS = 3000


def replayed(command, qmap, events):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "map"), Path(folder, "events")
        qmap.save(paths[0])
        np.array(list(events.values())).tofile(paths[1])
        return np.frombuffer(subprocess.check_output([*command, *paths]))


def native(qmap, events):
    corrected = qmap.map_events(events)
    results = corrected, corrected, qmap.cdf(events, "data"), qmap.quantiles(events, "data")
    return np.concatenate([column.ravel() for result in results for column in result.values()])


def main(command):
    failed = False
    for index, qmap in enumerate(maps.random_maps()):
        events = maps.events_for(qmap, N_EVENTS)
        events["a"][:4] = np.nan, np.inf, 1e308, 0
        here, there = native(qmap, events), replayed(command, qmap, events)
        here = np.tile(here, max(len(there) // len(here), 1))  # for each instruction set
        differ = (here.view(np.uint64) != there.view(np.uint64)) & ~np.isnan([here, there]).all(0)
        largest = np.abs(here - there)[differ].max(initial=0)
        failed |= differ.any()
        print(f"{index:2}: {differ.sum():6} of {len(here):6} values differ, by up to {largest:.1e}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
