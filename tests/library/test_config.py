"""Programs built against the library that the Python package holds, through `pyqmap config`."""

import re
import shlex
import sys

import numpy as np
import pytest
from member_cases import with_members
from programs import WARNINGS, blocks, check_c_program, check_event_loop, run

import pyqmap
from pyqmap._cli import config, main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the flags are for GCC and Clang")
FLAGS = "$(pyqmap config --cflags --ldflags)"


@pytest.mark.slow
def test_the_event_loop(tmp_path):
    run(f'c++ -std=c++17 {WARNINGS} "$CLONE/examples/event_loop/main.cpp" {FLAGS}', tmp_path)
    check_event_loop("./a.out", tmp_path)


def test_the_c_program(tmp_path):
    run(f'cc -std=c99 {WARNINGS} "$CLONE/examples/c/main.c" {FLAGS}', tmp_path)
    check_c_program("./a.out", tmp_path)


def test_the_released_interfaces(tmp_path):
    folder = '"$CLONE/tests/compatibility"'
    run(f"c++ -std=c++17 {WARNINGS} {folder}/interface.cpp {FLAGS}", tmp_path)
    with_members().save(tmp_path / "members.qmap")
    assert run(f"./a.out {folder}/maps/chain-1.qmap members.qmap", tmp_path) == "passed\n"


def test_a_key_of_floats_does_not_compile(tmp_path):
    source = "#include <pyqmap/pyqmap.hpp>\nvoid f(pyqmap::Map m) { m.map_event({1}, {2, KEY}); }"
    command = "c++ -std=c++17 -fsyntax-only $(pyqmap config --cflags) -x c++ - -DKEY="
    run(f"{command}3u", tmp_path, source)
    with pytest.raises(AssertionError, match="map_event"):
        run(f"{command}3.0", tmp_path, source)


def test_the_manual(tmp_path):
    rng = np.random.default_rng(0)
    sim = {"pt": rng.uniform(20, 80, 500), "eta": rng.normal(size=500)}
    sim["energy"] = rng.normal(sim["pt"], 2)
    learner = pyqmap.Trees(shared=False, num_iterations=3)
    data = sim | {"energy": sim["energy"] + 2}
    qmap = pyqmap.fit(sim, data, x=["pt", "eta"], y="energy", learner=learner, threads=1)
    qmap.save(tmp_path / "energy.qmap")
    [program], [project], (by_flags, by_cmake, *_) = map(blocks, ("cpp", "cmake", "sh"))
    (tmp_path / "main.cpp").write_text(program)
    (tmp_path / "CMakeLists.txt").write_text(project)
    column = qmap.map_events({"pt": [50, 30], "eta": [1, -2], "energy": np.float32([52, 29])})
    expected = [qmap.map_event(50, 1, 52), *column["energy"].tolist()]
    for commands in by_flags, by_cmake:
        printed = run(commands, tmp_path).splitlines()[-1]
        assert printed == " ".join(f"{value:g}" for value in expected)


@pytest.mark.skipif(sys.platform != "linux", reason="this reads an ELF file")
def test_the_library_exports_the_c_interface_alone(tmp_path):
    prefix = config.library_prefix()
    exported = run("nm -D --defined-only --format=just-symbols libpyqmap.so", prefix / "lib")
    header = (prefix / "include/pyqmap/pyqmap.h").read_text()
    assert set(exported.split()) == set(re.findall(r"\b(pyqmap_\w+)\(", header))


def test_a_folder_with_odd_characters_stays_one_word(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(config, "library_prefix", lambda: tmp_path / "my $(libs)")
    assert main(["config", "--cflags"]) == 0
    assert shlex.split(capsys.readouterr().out) == [f"-I{tmp_path}/my $(libs)/include"]


@pytest.mark.parametrize("flags", [[], ["--cmake", "--cflags"]])
def test_flags_that_ask_for_nothing_or_for_both(flags, capsys):
    assert main(["config", *flags]) == 2
    assert "give --cflags, --ldflags or both, or else --cmake" in capsys.readouterr().err
