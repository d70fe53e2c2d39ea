"""Parquet, through pyarrow."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pyqmap._cli.files.source import Layout, Source, Wanted
from pyqmap._cli.paths import Location

_STAMP = b"pyqmap"


class ParquetSource(Source):
    def __init__(self, location: Location, resources: ExitStack) -> None:
        self.location = location
        # Without a small buffer, memory would grow with the row group or with the file.
        self._file = pq.ParquetFile(
            resources.enter_context(pa.OSFile(os.fsencode(location.path))),
            buffer_size=1 << 18,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        self._schema = self._file.schema_arrow
        self.names = self._schema.names
        self.rows = self._file.metadata.num_rows
        self.stamp = (self._schema.metadata or {}).get(_STAMP, b"").decode()

    def _batches(self, wanted: Wanted) -> Iterator[pa.Table]:
        if not self.rows:
            yield self._schema.empty_table().select(wanted.names)
            return
        for batch in self._file.iter_batches(wanted.batch_rows, columns=wanted.names):
            yield pa.Table.from_batches([batch]).select(wanted.names)


read = ParquetSource


def write(path: Path, layout: Layout, batches: Iterable[pa.Table]) -> None:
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
