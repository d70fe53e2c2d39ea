"""A local file that changes while it is used ends the command, by name."""

import os
import shutil
from pathlib import Path

import pytest
from cli_support import write
from file_fixtures import after_call

from pyqmap._demo.photons import photons
from pyqmap._files.source import Source
from pyqmap._jobs.applying.correction import _OpenFile
from pyqmap._jobs.fitting.sides import JobSide


def replace(path):
    write(f"new/{path}", photons("sim", 300, seed=9))
    os.replace(f"new/{path}", path)


def rewrite(path):
    write(path, photons("sim", 300, seed=9))


def edit_and_keep_the_date(path):
    before = os.stat(path)
    while os.stat(path).st_ctime_ns == before.st_ctime_ns:  # until the file system's clock ticks
        with open(path, "rb+") as file:
            file.seek(before.st_size // 2)
            file.write(b"77")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(path):
    os.truncate(path, 0)


def stopped(shell, command, name):
    result = shell(f"{command} -o out/{'x.root' if 'apply' in command else 'x'}")
    assert (result.status, os.listdir("out")) == (2, []), result
    assert f"{name} changed while it was in use" in result.err


@pytest.fixture(autouse=True)
def samples(shell, small_batches):
    Path("out").mkdir()
    for name in "in.root", "in-rntuple.root", "in.parquet", "in.csv", "other.parquet":
        write(name, photons("sim", 300))


@pytest.mark.parametrize("change", [replace, rewrite, edit_and_keep_the_date, truncate, os.remove])
@pytest.mark.parametrize("name", ["in.root", "in-rntuple.root", "in.parquet", "in.csv"])
@pytest.mark.parametrize("moment", ["__init__", "_count"], ids=["once open", "after a batch"])
def test_during_apply(shell, monkeypatch, name, change, moment):
    # With one thread, no further batch has been read ahead.
    monkeypatch.setattr("pyqmap._jobs.applying.correction.resolve_threads", lambda threads: 1)
    after_call(monkeypatch, _OpenFile, moment, lambda: change(name))
    stopped(shell, f"apply m.qmap {name} --key event", name)


def test_the_other_files_of_apply_are_written(shell, monkeypatch):
    after_call(monkeypatch, _OpenFile, "__init__", lambda: replace("in.root"))
    result = shell("apply m.qmap in.root in.csv -o out --key event")
    assert (result.status, os.listdir("out")) == (2, ["in.csv"])


@pytest.mark.parametrize("command", ["fit {} -y width", "closure m.qmap {}"])
@pytest.mark.parametrize("change", [replace, edit_and_keep_the_date, truncate])
@pytest.mark.parametrize("moment", [(Source, "_check_numbers"), (JobSide, "scan")])
def test_within_a_pass_and_between_passes(shell, monkeypatch, command, change, moment):
    monkeypatch.setattr("pyqmap._jobs.fitting.sides._KEPT_CELLS", 0)
    after_call(monkeypatch, *moment, lambda: change("in.parquet"))
    stopped(shell, command.format("in.parquet other.parquet"), "in.parquet")


def test_between_two_samples_of_one_file(shell, monkeypatch):
    after_call(monkeypatch, JobSide, "scan", lambda: replace("in.root"))
    stopped(shell, "fit in.root ./in.root -y width", "in.root")


def test_a_link_that_is_turned_to_another_file(shell, monkeypatch):
    os.symlink("in.parquet", "latest.parquet")
    write("newer.parquet", photons("sim", 300, seed=9))

    def turn():
        os.remove("latest.parquet")
        os.symlink("newer.parquet", "latest.parquet")

    monkeypatch.setattr("pyqmap._jobs.fitting.sides._KEPT_CELLS", 0)
    after_call(monkeypatch, JobSide, "scan", turn)
    stopped(shell, "fit latest.parquet other.parquet -y width", "latest.parquet")


def test_a_file_may_change_between_two_commands(shell):
    shell.ok("apply m.qmap in.root -o a.root --key event")
    shutil.copy("in-rntuple.root", "in.root")
    shell.ok("apply m.qmap in.root -o b.root --key event")
