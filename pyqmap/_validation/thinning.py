"""A random part of a Dask collection that is too large to check in memory."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pyqmap._seeds import generator
from pyqmap._tables import Table, count_rows
from pyqmap._tables.libraries import library_of
from pyqmap._tables.lookup import column_of, names_in

CHECKED_ROWS = 1_000_000  # of each sample. With more, the limits are mostly tolerance.


class Thinned:
    """Each column with the same random share of its events."""

    def __init__(self, table: Table, share: float, name: str) -> None:
        self._table, self._share, self._name = table, share, name

    def __getitem__(self, name: str) -> Any:
        return self.of(column_of(self._table, name, self._name))

    def keys(self) -> list[str]:
        return names_in(self._table) or []

    def of(self, given: Any) -> Any:
        """A column, or a weight or a key as `closure` takes them."""
        if given is None or isinstance(given, str):
            return given
        if isinstance(given, list | tuple):
            return list(map(self.of, given))
        some, library = partial(_some, self._share), library_of(given)
        if library == "dask.array":
            chunks = ((np.nan,) * given.numblocks[0], *given.chunks[1:])
            return given.map_blocks(some, chunks=chunks, meta=given._meta)
        thinned = given.map_partitions(some, meta=given._meta)
        if library == "dask_awkward":
            thinned.clear_divisions()
        return thinned


def share_to_check(table: Table, names: Sequence[str], weight: Any, key: Any = None) -> float:
    """All of a table that is not Dask's throughout, and partitioned alike."""
    columns = table.values() if isinstance(table, dict) else [table]
    if not all(hasattr(column, "__dask_graph__") for column in columns):
        return 1.0
    if not set(names) <= set(names_in(table) or ()):  # which is for the reader to refuse
        return 1.0
    rows = count_rows(table, names, [weight, *(key if isinstance(key, list | tuple) else [key])])
    return min(CHECKED_ROWS / rows, 1.0) if rows else 1.0


def _some(share: float, partition: Any) -> Any:
    if library_of(partition) == "awkward":
        import awkward as ak

        if ak.backend(partition) == "typetracer":
            return partition
    kept = generator(len(partition)).random(len(partition)) < share
    return partition[kept]
