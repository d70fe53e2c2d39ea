"""Write a ROOT file whose table ROOT can attach to the input's, and so is of the same class."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import awkward as ak
import pyarrow as pa
import uproot

from pyqmap._cli.files.source import Layout


def write(path: Path, layout: Layout, batches: Iterable[pa.Table]) -> None:
    def arranged(table: pa.Table) -> Any:
        columns = {name: _array(name, table[name].combine_chunks()) for name in table.column_names}
        return _record(columns) if layout.is_rntuple else columns

    empty = arranged(layout.schema.empty_table())
    with path.open("wb+") as stream, uproot.recreate(stream) as file:
        if layout.is_rntuple:
            output = file.mkrntuple(layout.tree, empty.layout.form, description=layout.stamp)
        else:
            output = file.mktree(
                layout.tree,
                {name: _branch_type(name, array) for name, array in empty.items()},
                title=layout.stamp,
                counter_name=lambda name: layout.counters.get(name, f"n{name}"),
            )
        for batch in batches:
            output.extend(arranged(batch))


def _record(columns: dict[str, ak.Array]) -> ak.Array:
    """A field's name may not hold a dot, so ``Photon.pt`` goes back into a record ``Photon``."""
    members: dict[str, dict[str, ak.Array]] = {}
    for path, array in columns.items():
        name, _, rest = path.partition(".")
        members.setdefault(name, {})[rest] = array
    fields = {name: inner[""] if "" in inner else _record(inner) for name, inner in members.items()}
    return ak.zip(fields, depth_limit=1)


def _branch_type(name: str, array: ak.Array) -> ak.types.Type:
    type = array.type.content
    if isinstance(type, ak.types.ListType) and not isinstance(type.content, ak.types.NumpyType):
        raise _cannot_hold(name, "lists of lists or of texts")
    return type


def _array(name: str, column: pa.Array) -> ak.Array:
    """A column without nulls: a missing float becomes NaN, and a missing text empty."""
    type = column.type
    if pa.types.is_dictionary(type):
        return _array(name, column.dictionary_decode())
    if pa.types.is_string(type) or pa.types.is_large_string(type):
        return ak.drop_none(ak.from_arrow(column.fill_null("")))
    if pa.types.is_float32(type) or pa.types.is_float64(type):
        return ak.Array(column.to_numpy(zero_copy_only=False))
    if column.null_count:
        raise _cannot_hold(name, "missing entries")
    if pa.types.is_integer(type) or pa.types.is_boolean(type):
        return ak.Array(column.to_numpy(zero_copy_only=False))
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        return ak.unflatten(_array(name, column.flatten()), column.value_lengths().to_numpy())
    if pa.types.is_fixed_size_list(type):
        items = _array(name, column.flatten()).layout
        return ak.Array(ak.contents.RegularArray(items, type.list_size, len(column)))
    raise _cannot_hold(name, f"values of type {type}")


def _cannot_hold(name: str, problem: str) -> ValueError:
    return ValueError(
        f"column {name!r} has {problem}, which cannot be written to ROOT; "
        "write .parquet, or leave it out"
    )
