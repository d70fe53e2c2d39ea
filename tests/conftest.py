import os
from pathlib import Path

import hypothesis
import pytest

import pyqmap
from pyqmap._engine.backends import resolve

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(params=pyqmap.backends())
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def real_data():
    """The folder of real samples, which are not part of this project."""
    folder = Path(os.environ.get("PYQMAP_SHARED", Path(__file__).parents[2] / "shared")) / "data"
    if not folder.is_dir():
        pytest.skip("the real samples are absent; set PYQMAP_SHARED to the folder that has data/")
    return folder


@pytest.fixture
def auto_backend(backend, monkeypatch):
    """Make "auto" mean each backend in turn, as it would on other machines."""
    monkeypatch.setattr(
        "pyqmap._engine.backends.resolve", lambda name: resolve(name.replace("auto", backend))
    )
    return backend


@pytest.fixture
def small_limits(monkeypatch):
    """Tens of thousands of rows are then a large sample."""
    monkeypatch.setattr("pyqmap._training.constants.MEMORY_ROWS", 20_000)
    monkeypatch.setattr("pyqmap._training.constants.PILOT_ROWS", 4000)
    monkeypatch.setattr("pyqmap._jobs.fitting.sides._KEPT_CELLS", 1000)
    for module in "_jobs.fitting.sides", "_validation.samples.thinning":
        monkeypatch.setattr(f"pyqmap.{module}.CHECKED_ROWS", 5000)
