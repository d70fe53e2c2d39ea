"""Write a ROOT file whose table ROOT can attach to the input's, and so is of the same class."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot
from numpy.typing import NDArray

from pyqmap._files.source import Layout
from pyqmap._notices import warn


def write(path: Path, layout: Layout, batches: Iterable[pa.Table], suffix: str) -> None:
    names = {name: name for name in layout.schema.names} if layout.is_rntuple else _names(layout)
    counters = _counters(layout, names)

    def arranged(table: pa.Table) -> Any:
        columns = {own: _array(n, _whole(table[n])) for n, own in names.items()}
        return _record(columns) if layout.is_rntuple else _branches(columns, counters)

    # `empty_table` would import pandas, which takes a good part of a short command's time.
    empty = arranged(pa.table({field.name: pa.nulls(0, field.type) for field in layout.schema}))
    with path.open("wb+") as stream, uproot.recreate(stream) as file:
        if layout.is_rntuple:
            output = file.mkrntuple(layout.tree, empty.layout.form, description=layout.stamp)
        else:
            output = file.mktree(
                layout.tree,
                {name: array.type.content for name, array in empty.items()},
                title=layout.stamp,
                counter_name=lambda collection: collection.removesuffix("[]"),
                field_name=lambda collection, name: name,
            )
        for batch in batches:
            output.extend(arranged(batch))


def _names(layout: Layout) -> dict[str, str]:
    """In a branch's name, ROOT would take brackets for its size, and / or : for its type."""
    names: dict[str, str] = {}
    for field in layout.schema:
        is_array = pa.types.is_fixed_size_list(field.type)
        name = re.sub(r"\[\d+\]", "", field.name) if is_array else field.name
        own = re.sub(r"[][/:]", "_", name)
        if own != field.name and (own in layout.schema.names or own in names.values()):
            raise _cannot_hold(field.name, f"a name that ROOT would confuse with {own!r}")
        if own != name:
            warn(f"a branch cannot be named {field.name!r}, so it is written as {own!r}")
        names[field.name] = own
    return names


def _counters(layout: Layout, names: Mapping[str, str]) -> dict[str, str]:
    """A column keeps its counter, or gets one whose name neither tree has."""
    counters, taken = {}, {*layout.taken, *names.values(), *layout.counters.values()}
    for column, name in names.items():
        new = "n" + re.sub(r"\W", "_", name)
        while new in taken:
            new += "_"
        taken.add(new)
        counters[name] = layout.counters.get(column, new)
    return counters


def _record(columns: dict[str, ak.Array]) -> ak.Array:
    """A field's name may not hold a dot, so ``Photon.pt`` goes back into a record ``Photon``."""
    members: dict[str, dict[str, ak.Array]] = {}
    for path, array in columns.items():
        name, _, rest = path.partition(".")
        members.setdefault(name, {})[rest] = array
    fields = {name: inner[""] if "" in inner else _record(inner) for name, inner in members.items()}
    return ak.zip(fields, depth_limit=1)


def _branches(columns: dict[str, ak.Array], counters: Mapping[str, str]) -> dict[str, ak.Array]:
    """The jagged columns of a counter ``nPhoton`` become one list of records, ``nPhoton[]``.

    uproot then makes the counter, once. Older releases mix up the branches if it is declared twice.
    """
    collections: dict[str, dict[str, ak.Array]] = {}
    branches = {}
    for name, array in columns.items():
        if array.ndim == 1 or not isinstance(array.type.content, ak.types.ListType):
            branches[name] = array
        elif isinstance(array.type.content.content, ak.types.NumpyType):
            counter = counters[name]
            collections.setdefault(counter, {})[name] = array
            branches[f"{counter}[]"] = array  # which holds the place of the first member
        else:
            raise _cannot_hold(name, "lists of lists or of texts")
    for counter, members in collections.items():
        collection = branches[f"{counter}[]"] = ak.zip(members)
        if counter in columns and not _is_count(columns[counter], collection):
            raise _cannot_hold(counter, f"the name of the counter of {next(iter(members))!r}")
        branches.pop(counter, None)
    return branches


def _is_count(column: ak.Array, lists: ak.Array) -> bool:
    type = column.type.content
    is_integer = isinstance(type, ak.types.NumpyType) and "int" in type.primitive
    return is_integer and np.array_equal(column.to_numpy(), ak.num(lists).to_numpy())


def _whole(column: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy even a single chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _numbers(column: pa.Array) -> NDArray[Any]:
    """Without nulls the buffer is read directly, since `to_numpy` would import pandas."""
    if column.null_count:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if pa.types.is_boolean(column.type):
        return _numbers(column.cast(pa.uint8())).view(bool)
    values = column.buffers()[1] or b""
    dtype = column.type.to_pandas_dtype()
    return np.frombuffer(values, dtype, column.offset + len(column))[column.offset :]


def _array(name: str, column: pa.Array) -> ak.Array:
    """A column without nulls: a missing float becomes NaN, and a missing text empty."""
    type = column.type
    if pa.types.is_dictionary(type):
        return _array(name, column.dictionary_decode())
    if pa.types.is_string(type) or pa.types.is_large_string(type):
        return ak.drop_none(ak.from_arrow(column.fill_null("")))
    if pa.types.is_float32(type) or pa.types.is_float64(type):
        return ak.Array(_numbers(column))
    if column.null_count:
        raise _cannot_hold(name, "missing entries")
    if pa.types.is_integer(type) or pa.types.is_boolean(type):
        return ak.Array(_numbers(column))
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        offsets = np.zeros(len(column) + 1, np.int64)
        np.cumsum(_numbers(column.value_lengths()), out=offsets[1:])
        items = _array(name, column.flatten()).layout
        return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), items))
    if pa.types.is_fixed_size_list(type):
        items = _array(name, column.flatten()).layout
        return ak.Array(ak.contents.RegularArray(items, type.list_size, len(column)))
    raise _cannot_hold(name, f"values of type {type}")


def _cannot_hold(name: str, problem: str) -> ValueError:
    return ValueError(
        f"column {name!r} has {problem}, which cannot be written to ROOT; "
        "write .parquet, or leave it out"
    )
