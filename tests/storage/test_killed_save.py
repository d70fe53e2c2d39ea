"""A process that is killed while it replaces a map leaves the old file or the new one, whole."""

import sys

import pytest
from maps import built
from member_cases import content_of
from processes import run_python

import pyqmap

# Each child dies one line later than the last, in the code that writes. Small limits on the size of
# a file then kill children in the middle of the bytes.
SCRIPT = """
import itertools, os, resource, signal, sys
from pathlib import Path
import pyqmap
from pyqmap import _atomic

new, old = pyqmap.load("new.qmap"), Path("old.qmap").read_bytes()
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

def die_at_line(number):
    lines = itertools.count()
    def trace(frame, event, _):
        if frame.f_code.co_filename != _atomic.__file__:
            return None
        if event == "line" and next(lines) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace
    sys.settrace(trace)

def die_at_byte(number):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (number, number))

def is_killed(prepare, number):
    path = Path(f"{prepare.__name__}-{number}.qmap")
    path.write_bytes(old)
    if not os.fork():
        prepare(number)
        new.save(path)
        os._exit(0)
    return os.WIFSIGNALED(os.wait()[1])

assert is_killed(die_at_byte, 100) and is_killed(die_at_byte, 1000)
for number in itertools.count():
    if not is_killed(die_at_line, number):
        break
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs fork and signals")
def test_a_killed_save_leaves_a_whole_map_with_its_own_replicas(tmp_path):
    models = [built("plain", seed, levels=3)._model for seed in range(5)]
    old, new = pyqmap.QuantileMap(models[0], models[1:3]), pyqmap.QuantileMap(models[3], models[4:])
    old.save(tmp_path / "old.qmap"), new.save(tmp_path / "new.qmap")
    run_python(SCRIPT, tmp_path, OMP_NUM_THREADS="1")
    left = [path.read_bytes() for path in tmp_path.glob("die_at_*")]
    assert len(left) > 20
    assert set(left) == {content_of(old), content_of(new)}
