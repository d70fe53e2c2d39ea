import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cli_support import contents, read, write

import pyqmap
from pyqmap._atomic import _open_nameless, atomic_path
from pyqmap._demo.photons import photons

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.slow

# Runs the command, and sends itself a signal once some batches of the second file are written.
INTERRUPTED = """
import os, signal, sys
import pyqmap._atomic, pyqmap._files.source
from pyqmap._cli import main

number, nameless, *arguments = sys.argv[1:]
signal.signal(signal.SIGINT, signal.default_int_handler)
pyqmap._files.source._BATCH_ROWS = 10
if nameless == "False":
    pyqmap._atomic._open_nameless = lambda folder: None
map_flat = pyqmap._map_calls.MapCalls._map_flat

def interrupted(self, columns, keys, threads):
    if 99 in keys[0].tolist():
        os.kill(os.getpid(), int(number))
    return map_flat(self, columns, keys, threads)

pyqmap._map_calls.MapCalls._map_flat = interrupted
sys.exit(main(arguments))
"""


@pytest.fixture(params=[True, False], ids=["nameless", "hidden"])
def nameless(request, monkeypatch, tmp_path):
    if request.param:
        require_nameless(tmp_path)
    else:
        monkeypatch.setattr("pyqmap._atomic._open_nameless", lambda folder: None)
    return request.param


def require_nameless(folder):
    descriptor = _open_nameless(folder)
    if descriptor is None:
        pytest.skip("this file system has no nameless files")
    os.close(descriptor)


@pytest.mark.parametrize(
    ("number", "nameless", "suffix", "status"),
    [
        (signal.SIGKILL, True, "root", -9),
        (signal.SIGKILL, True, "parquet", -9),
        (signal.SIGTERM, False, "parquet", 143),
        (signal.SIGINT, False, "csv", 130),
    ],
)
def test_a_signal_leaves_only_whole_files(shell, events, number, nameless, suffix, status):
    if nameless:
        require_nameless(Path())
    write(f"in/a.{suffix}", photons("sim", 20))
    write(f"in/b.{suffix}", events)
    command = "apply m.qmap in/* -o out --key event"
    arguments = [str(int(number)), str(nameless), *command.split()]
    result = subprocess.run([sys.executable, "-c", INTERRUPTED, *arguments], capture_output=True)
    assert (result.returncode, result.stderr) == (status, b"")
    assert os.listdir("out") == [f"a.{suffix}"]
    assert "1 of 2 files written" in shell.ok(command)
    assert read(f"out/b.{suffix}")["event"] == list(range(100))


@pytest.mark.parametrize("suffix", ["root", "parquet", "csv"])
@pytest.mark.parametrize("room", [0, 30_000])
def test_a_full_disk_leaves_the_old_output(shell, nameless, suffix, room):
    write("in.parquet", photons("sim", 5000))
    Path(f"out.{suffix}").write_text("old")
    before = contents()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        result = shell(f"apply m.qmap in.parquet -o out.{suffix} --keep '*' --force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 1
    assert result.err == f"pyqmap: in.parquet: out.{suffix}: {os.strerror(errno.EFBIG)}\n"
    assert contents() == before


def test_a_file_appears_at_the_end_with_the_usual_permissions(tmp_path, nameless):
    (tmp_path / "usual").touch()
    with atomic_path(tmp_path / "new") as partial:
        partial.write_text("whole")
        assert not (tmp_path / "new").exists()
    assert (tmp_path / "new").read_text() == "whole"
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode
    assert sorted(os.listdir(tmp_path)) == ["new", "usual"]


def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileExistsError, match="device"), atomic_path(tmp_path / "pipe"):
        pass
    assert (tmp_path / "pipe").is_fifo()


def test_a_name_that_ends_in_a_slash_is_not_written_as_a_file(tmp_path, qmap):
    with pytest.raises(IsADirectoryError, match="name a file"):
        qmap.save(f"{tmp_path}/maps/")
    assert not os.listdir(tmp_path)


def test_an_error_of_the_disk_names_the_file_asked_for(tmp_path):
    with pytest.raises(PermissionError) as caught, atomic_path(tmp_path / "new") as partial:
        raise PermissionError(13, "Permission denied", str(partial))
    assert caught.value.filename == str(tmp_path / "new")


def test_the_second_of_two_runs_replaces_nothing(shell, events, nameless, monkeypatch):
    write("in.parquet", events)
    map_flat = pyqmap._map_calls.MapCalls._map_flat

    def overtaken(*arguments, **options):
        Path("out.csv").write_text("the first")
        return map_flat(*arguments, **options)

    monkeypatch.setattr(pyqmap._map_calls.MapCalls, "_map_flat", overtaken)
    result = shell("apply m.qmap in.parquet -o out.csv")
    assert (result.status, Path("out.csv").read_text()) == (2, "the first")
    assert sorted(os.listdir()) == ["in.parquet", "m.qmap", "out.csv"]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(tmp_path, nameless, qmap, mode):
    (path := tmp_path / "m.qmap").touch()
    path.chmod(mode)
    qmap.save(path)
    assert path.stat().st_mode & 0o777 == mode
