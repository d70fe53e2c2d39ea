"""Today's code beside a release: `python benchmarks/release.py [smooth] [showers] [standard]`.

It builds the release in build/benchmarks. Each version fits its own map on one thread, in a process
of its own, and then they take turns to apply it. For `standard`, both import the same Boosters.
It needs the reference problems, and the clone's history. Today's maps are kept for the other
benchmarks.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from machine import cpu_name
from workloads import CACHE, DATA, SIM, STANDARD

RELEASE = "6086824"
ROUNDS = 25
TIMINGS = {
    "batch": "A large batch, ns for each event",
    "three": "`map_events` on three events, ns",
    "three_with_key": "The same with a key, ns",
    "single": "`map_event`, ns",
}


def built_release():
    folder = CACHE / RELEASE
    if not folder.exists():
        with tempfile.TemporaryDirectory() as source:
            subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], source], check=True)
            subprocess.run(["git", "checkout", "-q", RELEASE], cwd=source, check=True)
            install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target"]
            environment = os.environ | {"PYQMAP_REQUIRE_EXTENSION": "1"}
            subprocess.run([*install, folder, source], env=environment, check=True)
    return folder


def started(problem, is_release):
    command = [Path(__file__).with_name("release_worker.py"), problem]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if is_release:  # without `site`, an editable install cannot take the release's place
        command.insert(0, "-S")
        folders = str(built_release()), str(Path(np.__file__).parents[1])
        environment["PYTHONPATH"] = os.pathsep.join(folders)
    else:
        command.append(CACHE / f"{problem}.qmap")
    if problem == STANDARD.name:
        for side, name in (SIM, "SIM_BOOSTERS"), (DATA, "DATA_BOOSTERS"):
            environment[name] = os.pathsep.join(map(str, STANDARD.model_files(side)))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *command], env=environment, text=True, **pipes)


def ask(workers, question, at_once=False):
    answers = []
    for group in [workers] if at_once else zip(workers):
        for worker in group:
            print(question, file=worker.stdin, flush=True)
        answers += [float(worker.stdout.readline()) for worker in group]
    return answers


def print_row(problem, label, rounds, digits=",.0f"):
    old, new = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(before / now for before, now in rounds)
    print(f"| `{problem}` | {label} | {old:{digits}} | {new:{digits}} | {ratio:.2f}× |", flush=True)


def main(problems):
    built_release()
    print(f"{cpu_name()}\n\n| Problem | Measure | {RELEASE} | This tree | Ratio |")
    print("|---|---|--:|--:|--:|")
    for problem in problems:
        with ExitStack() as stack:
            workers = [stack.enter_context(started(problem, old)) for old in (True, False)]
            seconds = ask(workers, "fit", at_once=True)
            if problem != STANDARD.name:
                print_row(problem, "The fit, CPU seconds", [seconds], ".1f")
                print_row(problem, "Its error", [ask(workers, "error")], ".3f")
            for worker in workers:  # virtual cores differ in speed, so they take turns on one
                os.sched_setaffinity(worker.pid, [min(os.sched_getaffinity(0))])
            for timing, label in TIMINGS.items():
                print_row(problem, label, [ask(workers, timing) for _ in range(ROUNDS)])


if __name__ == "__main__":
    main(sys.argv[1:] or ["smooth", "showers", STANDARD.name])
