"""Local globs: they match as Python's do, but never pass over a folder in silence."""

import errno
import glob
import os
from pathlib import Path

import pytest
from cli_support import write

from pyqmap._files.globs import local_matches

FILES = "a.root .a.root mc/A/a.root mc/A/b.csv mc/A-1/a.root mc/B/v1/a.root mc/.old/a.root mc/notes"


@pytest.mark.parametrize(
    "pattern",
    [
        *("*.root", ".*", "mc/*", "mc/*/a.root", "mc/?/[ab].*", "mc/.*/*", "*/*/*/*.root"),
        *("**/*.root", "mc/**/v1/*", "**/**/a.root", "mc/*/../A/*.csv", "./mc//A/*", "no/*"),
        *("a.root/*", "link/*/a.root"),
    ],
)
def test_the_matches_are_those_of_python(tmp_path, pattern):
    for name in FILES.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("mc")
    names = sorted(set(glob.glob(pattern, root_dir=tmp_path, recursive=True)))
    expected = [tmp_path / name for name in names]
    assert local_matches(pattern, tmp_path) == expected
    assert local_matches(f"{tmp_path}/{pattern}", Path()) == expected


@pytest.mark.parametrize(("code", "status"), [(errno.EACCES, 2), (errno.EIO, 1)])
@pytest.mark.parametrize("pattern", ["mc/*/*.root", "mc/**/*.root", "mc/*/a.root"])
def test_a_folder_that_cannot_be_listed_is_named(shell, events, monkeypatch, pattern, code, status):
    """Permissions would not stop root, so the system's answer is made up."""
    for era in "AB":
        write(f"mc/{era}/a.root", events)
    scandir = os.scandir

    def failing(path):
        if Path(path).name == "B":
            raise OSError(code, os.strerror(code), path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", failing)
    result = shell(f"fit '{pattern}' mc/A/a.root -y width -o new.qmap")
    assert (result.status, result.err) == (status, f"pyqmap: mc/B: {os.strerror(code)}\n")
    shell.ok("apply m.qmap 'mc/[A]/*.root' -o out")


def test_a_link_to_a_folder_that_is_gone_is_named(shell, events):
    write("mc/A/a.root", events)
    Path("mc/B").symlink_to("unmounted")
    assert "mc/B is a link that leads nowhere" in shell.refused("apply m.qmap 'mc/*/*.root' -o out")


def test_a_circle_of_links_gives_each_file_once(shell, events):
    write("mc/a.root", events)
    Path("mc/again").symlink_to(".")
    assert "1 of 1 files written" in shell.ok("apply m.qmap 'mc/**/*.root' -o out")
