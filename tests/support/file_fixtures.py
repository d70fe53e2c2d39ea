"""The fixtures of the tests that read and write files."""

import pytest
from cli_support import Shell, small_map

from pyqmap._demo.photons import photons


@pytest.fixture(scope="session")
def qmap():
    return small_map()


@pytest.fixture
def shell(qmap, tmp_path, monkeypatch, capsys):
    """In a folder that has only m.qmap. Reading and writing overlap, whatever the cores."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pyqmap._jobs.applying.correction.resolve_threads", lambda threads: 2)
    qmap.save("m.qmap")
    return Shell(capsys)


@pytest.fixture
def events():
    return photons("sim", 100, seed=5)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("pyqmap._files.source._BATCH_ROWS", 32)
    monkeypatch.setattr("pyqmap._files.csv._BLOCK_CELLS", 300)


def after_call(monkeypatch, owner, name, action):
    """Do `action` once, when the first call of a method has returned, as another process could."""
    method, pending = getattr(owner, name), [action]

    def interfering(*arguments, **keywords):
        result = method(*arguments, **keywords)
        if pending:
            pending.pop()()
        return result

    monkeypatch.setattr(owner, name, interfering)
