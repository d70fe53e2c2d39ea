"""How long Ctrl-C takes to stop a long call, and then to end the process.

Each call runs in a child process, which gets SIGINT at several moments after the call starts.
"""

import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np

import pyqmap
from pyqmap._model import Forest, Model, Side, Stage, Sum, Term, plain_controls

MOMENTS = 0.3, 1.5, 4.0  # seconds
CONTROLS = ("a", "b", "c", "d")


def sample(size, seed):
    columns = np.random.default_rng(seed).standard_normal((5, size), np.float32)
    return dict(zip(CONTROLS, columns, strict=False), y=columns[0] + columns[4] + 0.1 * seed)


def fitting(learner):
    sim, data = sample(2_000_000, 0), sample(2_000_000, 1)
    fit = partial(pyqmap.fit, x=CONTROLS, y="y", learner=learner)
    return partial(fit, sim, data)


def mapping(n_trees, depth, backend):
    """Every level of both sides has a forest of full trees."""
    rng = np.random.default_rng(0)
    halves = []
    for level in range(depth):
        halves = [2**level, *halves, *halves]
    halves, n_splits = np.tile(np.array(halves, np.int32), n_trees), n_trees * len(halves)
    forest = Forest(
        tree_leaves=np.full(n_trees, 2**depth, np.int32),
        feature=rng.integers(len(CONTROLS), size=n_splits, dtype=np.uint8),
        threshold=rng.normal(size=n_splits).round(2),
        missing=np.zeros(n_splits, np.uint8),
        left_leaves=halves,
        right_leaves=halves,
        value=rng.normal(0, 1e-3, n_splits + n_trees),
    )
    count = len(pyqmap.ALPHAS)
    sums = tuple(Sum(part % count / 5 - 2, (Term(part),)) for part in range(2 * count))
    target = pyqmap.Target("y", bounds=None, atom=None, step=None)
    stage = Stage(target, (forest,) * len(sums), Side(sums[:count]), Side(sums[count:]), (1, 1))
    qmap = pyqmap.QuantileMap(Model(plain_controls(*CONTROLS), pyqmap.ALPHAS, (stage,)))
    qmap.map_events(sample(1000, 0), backend=backend)
    events = dict.fromkeys(qmap.inputs, np.broadcast_to(np.float32(0), 10**9))
    return partial(qmap.map_events, events, backend=backend)


CALLS = {
    "map_events, 100 trees of 32 leaves": lambda: mapping(100, 5, "auto"),
    "map_events, 1000 trees of 256 leaves": lambda: mapping(1000, 8, "auto"),
    "the same on numba": lambda: mapping(1000, 8, "numba"),
    "fit, Trees()": lambda: fitting(pyqmap.Trees()),
    "fit, Trees(shared=False)": lambda: fitting(pyqmap.Trees(shared=False)),
    "fit, SQR()": lambda: fitting(pyqmap.SQR()),
}


def child(name):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
    call = CALLS[name]()
    try:
        print("started", flush=True)
        call()
    except KeyboardInterrupt:
        print("stopped", flush=True)


def delays(name, moment):
    command = sys.executable, __file__, "--child", name
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        time.sleep(moment)
        process.send_signal(signal.SIGINT)
        start = time.perf_counter()
        if process.stdout.readline() != "stopped\n":
            sys.exit(f"{name} ended before it was interrupted")
        stopped = time.perf_counter() - start
    return stopped, time.perf_counter() - start


if __name__ == "__main__" and sys.argv[1:2] == ["--child"]:
    child(sys.argv[2])
elif __name__ == "__main__":
    print("| Call | Returns within, s | Process ends within, s |\n|---|---|---|")
    for name in sys.argv[1:] or CALLS:
        stopped, ended = np.max([delays(name, moment) for moment in MOMENTS], axis=0)
        print(f"| {name} | {stopped:.2f} | {ended:.2f} |", flush=True)
