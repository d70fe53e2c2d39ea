"""What only a fresh interpreter can show."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from maps import built
from processes import run_python

import pyqmap

APPLY = """
import numpy as np, pyqmap
qmap = pyqmap.load("map.qmap")
events = dict.fromkeys(qmap.inputs, np.linspace(-1, 1, 20_000))
"""


@pytest.fixture
def folder(tmp_path):
    built("network chain").save(tmp_path / "network.qmap")
    built("chain").save(tmp_path / "map.qmap")
    return tmp_path


def test_the_extension_is_built():
    assert "cpp-baseline" in pyqmap.backends()


def test_applying_imports_no_trainer_and_links_no_openmp(folder):
    script = """
qmap.map_events(events), pyqmap.load("network.qmap").map_events(events)
import sys
print(sorted({"torch", "lightgbm", "numba", "awkward", "pandas", "scipy"} & set(sys.modules)))
"""
    assert run_python(APPLY + script, folder) == "[]"
    extension = Path(sys.modules["pyqmap._core"].__file__).read_bytes()
    assert not any(name in extension for name in (b"libgomp", b"libomp", b"libiomp", b"VCOMP"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
@pytest.mark.parametrize("backend", ["cpp", "numba"])
def test_a_forked_child_gives_the_same_bits(folder, backend):
    script = f"""
import multiprocessing
def work(_):
    return qmap.map_events(events, threads=2, backend={backend!r})["z"].tobytes()
before = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, range(2)) == [before] * 2)
"""
    assert run_python(APPLY + script, folder) == "True"


def test_ctrl_c_stops_between_chunks(folder):
    script = """
import _thread
class Column:
    dtype, chunks = np.dtype(float), 0
    def __len__(self):
        return 10_000_000
    def __getitem__(self, rows):
        Column.chunks += 1
        if Column.chunks == 20:
            _thread.interrupt_main()
        return np.zeros(rows.stop - rows.start)
try:
    pyqmap._engine.run.map_events(qmap._call("cpp", 2), [Column()] * 5, [], False)
except KeyboardInterrupt:
    print(Column.chunks < 200)
"""
    assert run_python(APPLY + script, folder) == "True"


WITHOUT_EXTENSION = """
import sys, warnings
sys.meta_path = [finder for finder in sys.meta_path if "editable" not in type(finder).__module__]
import numba, pyqmap
from pyqmap._cli import main
from pyqmap._engine.numba_engine.entries import compiled
qmap = pyqmap.load("map.qmap")
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    qmap.map_events(dict.fromkeys(qmap.inputs, [0.0]))
    result = qmap.map_event(0.1, 0.2, 0.3, 0.4, 1)
    jitted = numba.njit(lambda kernel: kernel.map_event(0.1, 0.2, 0.3, 0.4, 1))(qmap.kernel)
said = [str(warning.message)[:20] for warning in caught]
status = main(["config", "--cmake"])
print([pyqmap.backends(), said, result, jitted, status, compiled("map").cache_hits])
"""


@pytest.mark.compiles
def test_without_the_extension_in_a_read_only_folder_it_runs_on_numba_and_caches(folder):
    package = folder / "pyqmap"
    ignored = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd")
    shutil.copytree(Path(pyqmap.__file__).parent, package, ignore=ignored)
    (package / "_engine/numba_engine/__pycache__").touch()  # even root cannot write below a file
    result = built("chain").map_event(0.1, 0.2, 0.3, 0.4, 1)
    expected = [["numba"], ["pyqmap runs on numba"], result, result, 2]
    home = {name: str(folder / "home") for name in ("HOME", "XDG_CACHE_HOME")}
    for hits in 0, 1:
        found = run_python(WITHOUT_EXTENSION, folder, NUMBA_CACHE_DIR="", **home)
        assert found == str([*expected, hits])


@pytest.mark.compiles
def test_a_damaged_numba_cache_is_rebuilt(tmp_path):
    script = """
import pyqmap
from pyqmap._engine.numba_engine.entries import compiled
print(pyqmap.match([1.5], [[1, 2]], [[10, 20]], backend="numba"), compiled("match").cache_hits)
"""
    cache = tmp_path / "cache"
    assert run_python(script, tmp_path, NUMBA_CACHE_DIR=str(cache)) == "[15.] 0"
    for pattern, kept in ("*.nbi", 0), ("*.nbc", 100):
        [path] = cache.rglob(pattern)
        os.truncate(path, kept)
        for hits in 0, 1:
            assert run_python(script, tmp_path, NUMBA_CACHE_DIR=str(cache)) == f"[15.] {hits}"
