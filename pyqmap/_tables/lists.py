"""Carry each library's list columns to awkward and back. All but awkward's own go through Arrow."""

import math
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from pyqmap._extras import naming_old_versions
from pyqmap._tables.libraries import library_of

if TYPE_CHECKING:
    import awkward as ak


def has_structure(values: Any) -> bool:
    """Whether a column has lists, or is an awkward array whose type allows `None`."""
    if type(values) is np.ndarray and not values.dtype.hasobject:
        return False
    match library_of(values):
        case "awkward":
            try:
                return bool(values.ndim > 1 or values.layout.is_option)
            except AttributeError:
                with naming_old_versions("reading an awkward array", "awkward"):
                    raise
        case "polars":
            return hasattr(values.dtype, "inner")
        case "pyarrow":
            return _is_arrow_list(values.type)
    if is_pandas_arrow(values):
        return _is_arrow_list(values.dtype.pyarrow_dtype)
    first = _first_object(values)
    return isinstance(first, list | tuple) or (isinstance(first, np.ndarray) and first.ndim > 0)


def to_awkward(values: Any, label: str) -> "ak.Array | None":
    """`None` for a column that has no lists and no nulls of its own, such as a NumPy vector."""
    library = library_of(values)
    if library == "awkward":
        return values
    if not (library in ("polars", "pyarrow") or is_pandas_arrow(values) or has_structure(values)):
        return None
    return _through_arrow(values, library, label)


@naming_old_versions("reading a column of lists", "awkward", "pyarrow")
def _through_arrow(values: Any, library: str | None, label: str) -> "ak.Array":
    import awkward as ak
    import pyarrow as pa

    try:
        if library == "polars":
            values = values.to_arrow()
        elif library != "pyarrow":
            values = pa.array(_native_rows(values))
        values = decoded(values)
        chunks = getattr(values, "chunks", [values])
        if len(chunks) != 1 or _is_sliced(chunks[0]):  # awkward misplaces the nulls of a slice
            chunks = [pa.concat_arrays([*chunks, pa.nulls(0, values.type)])]
        return ak.from_arrow(chunks[0])
    except (TypeError, ValueError, NotImplementedError, AssertionError) as error:
        cause = str(error) or values.type  # awkward asserts that it knows the type
        raise TypeError(
            f"{label} cannot be read as floats, integers or lists of them ({cause}); convert it"
        ) from None


def decoded(values: Any) -> Any:
    """An Arrow column without dictionary or run-end encoding, which would hide its nulls."""
    import pyarrow as pa
    import pyarrow.compute as pc

    array = pa.array(values) if is_pandas_arrow(values) else values
    if pa.types.is_run_end_encoded(array.type):
        return decoded(pc.run_end_decode(array))
    return array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array


def null_types() -> set[type]:
    return {type(None), type(np.ma.masked), type(getattr(sys.modules.get("pandas"), "NA", None))}


def like(original: Any, result: "ak.Array") -> Any:
    """`result` as a column of the library that `original` came from."""
    import awkward as ak

    library = library_of(original)
    if library == "awkward":
        return result
    import pyarrow as pa

    large = library == "polars" or (library == "pyarrow" and pa.types.is_large_list(original.type))
    arrow = ak.to_arrow(result, list_to32=not large, extensionarray=False)
    if library == "pyarrow":
        return arrow
    if library == "polars":
        return type(original)(original.name, arrow)
    if is_pandas_arrow(original):
        import pandas as pd

        return pd.arrays.ArrowExtensionArray(arrow)
    return arrow.to_numpy(zero_copy_only=False)


def _first_object(values: Any) -> Any:
    """The first item that is not null, if the column holds Python objects."""
    if isinstance(values, list | tuple) or _is_vector_of_objects(values):
        return next((item for item in values if not is_null(item)), None)
    return None


def _native_rows(values: Any) -> Any:
    """A column of Python objects, in a form that `pa.array` reads correctly.

    Null rows become `None`. If a row is a big-endian or a masked array, which Arrow would refuse or
    read without its mask, the whole column is converted here.
    """
    import pyarrow as pa

    if _first_object(values) is None:
        return values
    rows = [None if is_null(row) else row for row in values]
    arrays = [row for row in rows if isinstance(row, np.ndarray)]
    if all(row.dtype.isnative and not np.ma.isMaskedArray(row) for row in arrays):
        return rows
    filled = [row for row in rows if row is not None and len(row)] or arrays
    items = np.concatenate([np.asarray(row) for row in filled])
    masks = np.concatenate([np.ma.getmaskarray(row) for row in filled])
    offsets = np.cumsum([0, *(0 if row is None else len(row) for row in rows)])
    absent = pa.array([row is None for row in rows])
    content = pa.array(items.astype(items.dtype.newbyteorder("=")), mask=masks)
    return pa.LargeListArray.from_arrays(offsets, content, mask=absent)


def is_null(item: object) -> bool:
    if isinstance(item, list | tuple) or type(item) is np.ndarray:
        return False
    return type(item) in null_types() or (
        isinstance(item, float | np.floating) and math.isnan(item)
    )


def _is_sliced(array: Any) -> bool:
    array = getattr(array, "storage", array)
    return bool(array.offset) or (_is_arrow_list(array.type) and _is_sliced(array.values))


def _is_arrow_list(arrow_type: Any) -> bool:
    return hasattr(getattr(arrow_type, "storage_type", arrow_type), "value_field")


def is_pandas_arrow(values: Any) -> bool:
    return hasattr(getattr(values, "dtype", None), "pyarrow_dtype")


def _is_vector_of_objects(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind == "O" and values.ndim == 1
