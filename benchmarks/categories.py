"""What thousands of values cost, beside ten: `python benchmarks/categories.py`.

It prints a table for docs/accuracy.md and docs/benchmarks.md.
The cases take turns, and each keeps its best CPU time.
"""

import time

import numpy as np

import pyqmap

ROWS, EVENTS, ROUNDS = 100_000, 1_000_000, 5
CASES = [(10, "consecutive"), (3000, "consecutive"), (3000, "sparse"), (10_000, "sparse")]


def sample(count, ids, side, seed, rows):
    """Each module has its own level and its own shift. The seed alone decides the noise."""
    fixed = np.random.default_rng(99)
    level, shift = fixed.normal(0, [[2], [0.5]], (2, count))
    names = np.arange(count) if ids == "consecutive" else np.cumsum(fixed.integers(1, 99, count))
    rng = np.random.default_rng(seed)
    module, eta = rng.integers(0, count, rows), rng.uniform(-2.5, 2.5, rows)
    mean = level[module] + np.cos(eta) + side * (shift[module] + 0.1 * eta)
    return {"module": names[module], "eta": eta, "y": rng.normal(mean)}


def seconds(function, *arguments, **keywords):
    start = time.process_time()
    result = function(*arguments, threads=1, **keywords)
    return time.process_time() - start, result


def measure(count, ids):
    sim, data = (sample(count, ids, side, side, ROWS) for side in (0, 1))
    events, truth = (sample(count, ids, side, 2, EVENTS) for side in (0, 1))
    fitting, qmap = seconds(pyqmap.fit, sim, data, x=["module", "eta"], y="y", progress=False)
    errors = qmap.map_events(events)["y"] - truth["y"]
    mapping = min(seconds(qmap.map_events, events)[0] for _ in range(3))
    return fitting, 1e9 * mapping / EVENTS, np.sqrt(np.mean(errors**2))


def main():
    best = np.min([[measure(*case) for case in CASES] for _ in range(ROUNDS)], axis=0)
    print("| Modules | Their numbers | Fit, CPU s | Map, ns | Error | Error of plain means |")
    print("|--:|---|--:|--:|--:|--:|")
    for (count, ids), (fitting, mapping, error) in zip(CASES, best, strict=True):
        figures = f"{fitting:.1f} | {mapping:.0f} | {error:.3f} | {np.sqrt(2 * count / ROWS):.3f}"
        print(f"| {count:,} | {ids} | {figures} |")


if __name__ == "__main__":
    main()
