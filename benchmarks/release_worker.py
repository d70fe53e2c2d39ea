"""One version's side of release.py. It answers each line of input with a number.

Arguments: a reference problem or "standard", and perhaps where to save its map. The files of the
standard workload are listed in the environment's SIM_BOOSTERS and DATA_BOOSTERS.
"""

import os
import sys
import time

import numpy as np
from shared_material import problems

import pyqmap

ROWS = 200_000


def cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def main(name, path=None):
    problem = getattr(problems(), "smooth" if name == "standard" else name)
    controls = problems().CONTROLS
    sim, data = (problem.sample(ROWS, side, side) for side in (0, 1))
    events = problem.sample(1_000_000 // len(problem.targets), 0, 9)
    size, inputs, maps = len(events["pt"]), [*controls, *problem.targets], []
    events["event"] = np.arange(size)
    threes = [{k: v[i : i + 3] for k, v in events.items()} for i in range(0, 3000, 3)]
    rows = list(zip(*(events[name][:3000].tolist() for name in inputs), strict=True))

    def new_map():
        if name == "standard":
            files = (os.environ[f"{side}_BOOSTERS"].split(os.pathsep) for side in ("SIM", "DATA"))
            return pyqmap.QuantileMap.from_lightgbm(*files, pyqmap.ALPHAS, x=controls, y="y")
        return pyqmap.fit(sim, data, x=controls, y=list(problem.targets), threads=1, progress=False)

    def fit():
        seconds = cpu_seconds(lambda: maps.append(new_map()))
        if path:
            maps[0].save(path)
        return seconds

    def error():
        return max(problem.error(events, events | maps[0].map_events(events)).values())

    def each(count, function):
        return lambda: 1e9 * cpu_seconds(lambda: function(maps[0])) / count

    answers = {
        "fit": fit,
        "error": error,
        "batch": each(size, lambda qmap: qmap.map_events(events, threads=1)),
        "three": each(len(threes), lambda qmap: [qmap.map_events(few) for few in threes]),
        "three_with_key": each(
            len(threes), lambda q: [q.map_events(f, key="event") for f in threes]
        ),
        "single": each(len(rows), lambda qmap: [qmap.map_event(*row) for row in rows]),
    }
    for line in sys.stdin:
        print(answers[line.strip()](), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
