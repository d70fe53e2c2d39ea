from pathlib import Path

import c_library
import pytest

import pyqmap
from pyqmap._storage import from_bytes


@pytest.fixture(scope="session")
def content():
    """A file of format 1, which must stay readable and so is never written again.

    Its controls are a and b. Stage 0 has forests with every rule for missing values. Stage 1 has
    networks on two trunks, bounds and every link. Stage 2 has forests, a step and a high atom.
    """
    return Path(__file__).with_name("format1.qmap").read_bytes()


@pytest.fixture(params=[pyqmap.load, c_library.Map], ids=["Python", "C++"])
def load(request, tmp_path):
    def load(content):
        (tmp_path / "my.qmap").write_bytes(content)
        return request.param(tmp_path / "my.qmap")

    return load


@pytest.fixture(
    params=[lambda content: from_bytes(content, "it").model, c_library.Map], ids=["Python", "C++"]
)
def read(request):
    return request.param


@pytest.fixture
def qmap(content):
    return pyqmap.QuantileMap(from_bytes(content, "it").model)
