import pytest
from table_samples import quick_map


@pytest.fixture(scope="session")
def qmap():
    return quick_map()
