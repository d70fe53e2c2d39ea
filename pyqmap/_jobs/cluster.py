"""The Dask cluster that a job names."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pyqmap._extras import require_extra
from pyqmap._waiting import JOB_CLIENT

_SECONDS_TO_CLOSE = 5


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A client of the scheduler at this address, or `None` without one."""
    if not scheduler:
        yield None
        return
    require_extra("dask", "`scheduler`")
    from distributed import Client

    client = Client(scheduler, set_as_default=False, name=JOB_CLIENT)
    try:
        yield client
    finally:
        # A scheduler that has gone away cannot take leave, and the work's own outcome matters more.
        with suppress(OSError):
            client.close(timeout=_SECONDS_TO_CLOSE)
