from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from file_fixtures import qmap, shell  # noqa: F401
from worker_probes import KillOnce


def local_cluster():
    """Two worker processes that listen on loopback only."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=http, **options)


@pytest.fixture(scope="session")
def cluster():
    with local_cluster() as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture
def kill_a_worker(tmp_path):
    """Gives a client of its own cluster, since Dask can take minutes to replace a worker."""
    with local_cluster() as cluster, Client(cluster) as client:

        def doomed_client(after):
            client.register_plugin(KillOnce(tmp_path / "killed", after))
            return client

        yield doomed_client
    assert (tmp_path / "killed").exists()


def pytest_collection_modifyitems(items):
    """Dask calls NumPy and pandas in ways that they have since deprecated."""
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(
                pytest.mark.filterwarnings(r"ignore::DeprecationWarning:dask.dataframe.*")
            )
