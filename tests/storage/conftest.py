from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def content():
    """A file of format 1, which must stay readable and so is never written again.

    Its controls are a and b. Stage 0 has forests with every rule for missing values. Stage 1 has
    networks on two trunks, bounds and every link. Stage 2 has forests, a step and a high atom.
    """
    return Path(__file__).with_name("format1.qmap").read_bytes()
