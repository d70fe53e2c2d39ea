"""Build and run programs that use the C++ library."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from maps import events_for, random_maps

import pyqmap

ROOT = Path(__file__).parents[2]
FROZEN = sorted((ROOT / "tests/compatibility/maps").glob("*.qmap"))
WARNINGS = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror"


def run(command, folder, text="", **environment):
    """What a shell command prints. It finds this Python's programs, but has no LD_LIBRARY_PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    inherited = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    done = subprocess.run(
        ["sh", "-ec", command],
        cwd=folder,
        env=inherited | {"PATH": path, "CLONE": str(ROOT)} | environment,
        input=text,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def blocks(language, page="docs/cpp.md"):
    """The examples of a page that are in one language."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def percentages(text, start):
    """Those of the line that begins with `start`."""
    [line] = (line for line in text.splitlines() if line.startswith(start))
    return [float(number) for number in re.findall(r"([+-]?[\d.]+)%", line)]


def assert_same_bits(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(*(a.view(f"u{a.itemsize}") for a in (found, expected)))


def cases(folder):
    """Saved maps, each with events: the frozen ones, and random ones with every feature.

    A category's column holds its codes.
    """
    for path in FROZEN:
        qmap = pyqmap.load(path)
        with np.load(path.with_suffix(".npz")) as file:
            events = {name: file[f"events.{name}"] for name in qmap.inputs}
        for control in qmap.controls:
            if control.labels:
                events[control.name] = np.searchsorted(control.labels, events[control.name])
        yield path, {name: column.astype(float) for name, column in events.items()}
    for index, qmap in enumerate(random_maps()):
        qmap.save(path := folder / f"random-{index}.qmap")
        events = events_for(qmap, 200)
        events["a"][:3] = np.nan, np.inf, -0.0
        yield path, events


def check_event_loop(program, folder):
    """examples/event_loop gives Python's bits, with and without a key, and needs no Python."""
    for path, events in cases(folder):
        size = len(next(iter(events.values())))
        for key in [], [-np.arange(size), np.arange(size, dtype=np.uint64) + np.uint64(2**63)]:
            rows = zip(*(column.tolist() for column in [*events.values(), *key]), strict=True)
            text = "".join(" ".join(map(repr, row)) + "\n" for row in rows)
            printed = run(f'{program} "$MAP"', folder, text, MAP=str(path))
            expected = list(pyqmap.load(path)._map_flat(list(events.values()), key).values())
            assert_same_bits(np.loadtxt(printed.splitlines(), ndmin=2).T.copy(), expected)
    if sys.platform == "linux":
        names = [line.split()[0] for line in run(f"ldd {program}", folder).splitlines()]
        assert "libc.so.6" in names
        assert not [name for name in names if re.search("python|omp", name)]


def check_c_program(program, folder):
    path, values = ROOT / "tests/compatibility/maps/chain-1.qmap", (40.0, 0.5, 0.3, 0.0, 2.0)
    qmap = pyqmap.load(path)
    for key in range(8):
        printed = run(f'{program} "$MAP" {" ".join(map(str, values))} {key}', folder, MAP=str(path))
        found = {name: float(value) for name, value in map(str.split, printed.splitlines())}
        assert found == dict(zip(qmap.inputs[2:], qmap.map_event(*values, key=key), strict=True))
