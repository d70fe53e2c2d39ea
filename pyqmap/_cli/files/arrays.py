"""Between Arrow's columns and the NumPy or awkward arrays that are computed on."""

from typing import Any

import numpy as np
import pyarrow as pa


def is_jagged(type: pa.DataType) -> bool:
    return bool(pa.types.is_list(type) or pa.types.is_large_list(type))


def columns_of(table: pa.Table) -> dict[str, Any]:
    return {name: from_arrow(table[name]) for name in table.column_names}


def from_arrow(column: pa.ChunkedArray) -> Any:
    """A jagged column as an awkward array. Flat ones need no conversion."""
    if not is_jagged(column.type):
        return column
    import awkward as ak

    return ak.from_arrow(column.combine_chunks())


def to_arrow(values: Any) -> pa.Array:
    if isinstance(values, np.ndarray):
        return pa.array(values)
    import awkward as ak

    return ak.to_arrow(values, extensionarray=False)
