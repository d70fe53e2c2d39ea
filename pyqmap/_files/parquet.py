"""Parquet, through pyarrow."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pyqmap._files.input_file import InputFile
from pyqmap._files.source import Layout, Source, Wanted

_STAMP = b"pyqmap"
_LOCAL_BUFFER, _REMOTE_BUFFER = 1 << 18, 1 << 21  # in bytes, for each column
_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType

Fields = tuple[str, ...]  # from a column through its records


class ParquetSource(Source):
    def __init__(self, file: InputFile, names: Collection[str], resources: ExitStack) -> None:
        super().__init__(file)
        is_remote = self.location.is_remote
        stream = file.open() if is_remote else pa.OSFile(os.fsencode(self.location.path))
        # Without a small buffer, memory would grow with the row group or with the file.
        self._file = pq.ParquetFile(
            resources.enter_context(stream),
            buffer_size=_REMOTE_BUFFER if is_remote else _LOCAL_BUFFER,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        self._schema, stored = self._file.schema_arrow, self._file.schema
        self.names = self._schema.names
        self.rows = self._file.metadata.num_rows
        # The file stores the leaves in this order, under paths that also name each level of lists.
        leaves = [own for field in self._schema for own in _leaves(field.type, (field.name,))]
        self._places = {
            ".".join(fields): (fields, stored.column(index).path)
            for index, fields in enumerate(leaves)
            if len(fields) > 1 and len(leaves) == len(stored)
        }
        self.members = list(self._places)
        self._places |= {name: ((name,), name) for name in self.names}

    def _batches(self, wanted: Wanted) -> Iterator[pa.Table]:
        places = {name: self._places[name] for name in wanted.names}
        if self.rows:
            batches = self._stored_batches([path for _, path in places.values()], wanted.batch_rows)
        else:
            batches = iter([{field.name: pa.nulls(0, field.type) for field in self._schema}])
        for batch in batches:
            columns = {}
            for name, ((first, *rest), _) in places.items():
                needs = _needed_type(name, wanted)
                columns[name] = _member(batch[first], tuple(rest), needs, is_empty=not self.rows)
            yield pa.table(columns)

    def _stored_batches(self, paths: list[str], step: int) -> Iterator[pa.RecordBatch]:
        is_local, start = not self.location.is_remote, 0
        self.file.prefetch(self._spans(paths, 0, step))
        for batch in self._file.iter_batches(step, columns=paths, use_threads=is_local):
            yield batch
            start += len(batch)
            self.file.prefetch(self._spans(paths, start, start + step))

    def _spans(self, paths: list[str], start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The bytes of these columns in the row groups that begin among the rows `start` to `stop`.

        A large chunk is left out, since it is read a buffer at a time.
        """
        metadata, prefixes = self._file.metadata, tuple(f"{path}." for path in paths)
        stored = (self._file.schema.column(index).path for index in range(metadata.num_columns))
        needed = [index for index, path in enumerate(stored) if f"{path}.".startswith(prefixes)]
        first_row = 0
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            if start <= first_row < stop:
                for chunk in map(group.column, needed):
                    offset = chunk.dictionary_page_offset or chunk.data_page_offset
                    if chunk.total_compressed_size <= _REMOTE_BUFFER:
                        yield offset, offset + chunk.total_compressed_size
            first_row += group.num_rows


def _needed_type(name: str, wanted: Wanted) -> pa.DataType | None:
    if name in wanted.integers:
        return pa.int64()
    if name in wanted.labels:
        return pa.string()
    return pa.float64() if name in wanted.needed else None


def _stored(kind: pa.DataType) -> pa.DataType:
    return getattr(kind, "storage_type", kind)


def _leaves(kind: pa.DataType, fields: Fields) -> Iterator[Fields]:
    kind = _stored(kind)
    if not kind.num_fields:
        yield fields
    for field in map(kind.field, range(kind.num_fields)):
        yield from _leaves(
            field.type, (*fields, field.name) if pa.types.is_struct(kind) else fields
        )


def _member(array: pa.Array, fields: Fields, needs: pa.DataType | None, is_empty: bool) -> pa.Array:
    """In its lists, and without awkward's extension types.

    A column without any value often has no type either, and then gets the one that it `needs`.
    """
    if isinstance(array, pa.ExtensionArray) and array.type.extension_name == "awkward":
        array = array.storage
    kind = array.type
    if isinstance(kind, _LISTS):
        items = array.flatten()
        if (inner := _member(items, fields, needs, is_empty)) is items:
            return array
        if isinstance(kind, pa.FixedSizeListType) and not array.null_count:
            return pa.FixedSizeListArray.from_arrays(inner, kind.list_size)
        counts = pc.list_value_length(array).fill_null(0).to_numpy()
        offsets = pa.array(np.concatenate([[0], np.cumsum(counts, dtype=np.int64)]))
        mask = array.is_null() if array.null_count else None
        return pa.LargeListArray.from_arrays(offsets, inner, mask=mask)
    if fields:
        return _member(
            array.flatten()[kind.get_field_index(fields[0])], fields[1:], needs, is_empty
        )
    is_text = kind in (pa.string(), pa.large_string())
    if needs and (pa.types.is_null(kind) or (is_empty and is_text)):
        return pa.nulls(len(array), needs)
    return array


read = ParquetSource


def write(path: Path, layout: Layout, batches: Iterable[pa.Table], suffix: str) -> None:
    schema = layout.schema.with_metadata({_STAMP: layout.stamp})
    repetitive = [field.name for field in schema if not _rarely_repeats(field.type)]
    with (
        pa.OSFile(os.fsencode(path), "wb") as file,
        pq.ParquetWriter(file, schema, use_dictionary=repetitive) as writer,
    ):
        for batch in batches:
            writer.write_table(batch)


def _rarely_repeats(type: pa.DataType) -> bool:
    """Trying a dictionary on measurements or event numbers takes longer than writing them."""
    return pa.types.is_floating(type) or type in (pa.int64(), pa.uint64())
