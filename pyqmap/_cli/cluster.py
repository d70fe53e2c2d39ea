"""The Dask cluster that ``--scheduler`` names."""

from typing import Any

from pyqmap._extras import require_extra


def connected(address: str) -> Any:
    require_extra("dask", "--scheduler")
    from distributed import Client

    return Client(address, set_as_default=False)
