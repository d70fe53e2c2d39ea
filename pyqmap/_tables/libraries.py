"""Tell which library a column comes from, without importing any."""

import sys

import numpy as np

LAZY = frozenset({"dask_awkward", "dask.dataframe", "dask.array"})

_COLUMN_CLASSES = (
    ("awkward", "Array"),
    ("polars", "Series"),
    ("pyarrow", "Array"),
    ("pyarrow", "ChunkedArray"),
    ("dask_awkward", "Array"),
    ("dask.dataframe", "Series"),
    ("dask.array", "Array"),
)


def library_of(values: object) -> str | None:
    """The module's name, or `None` for all that is read as NumPy reads it."""
    if type(values) is np.ndarray:
        return None
    for module, name in _COLUMN_CLASSES:
        if isinstance(values, getattr(sys.modules.get(module), name, ())):
            return module
    return None
