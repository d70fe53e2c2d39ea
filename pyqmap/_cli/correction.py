"""Correct one file, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc

from pyqmap._cli.files import Layout, Source, Wanted, open_table, write_table
from pyqmap._cli.paths import Location
from pyqmap._map import QuantileMap
from pyqmap._threads import resolve_threads

Batches = Iterator[pa.Table]
Progress = Callable[[int, int | None], None]  # takes the rows just done, and the total if known

_COMPARED_ROWS = 1000
_HASHED_BYTES = 1 << 16


@dataclass(frozen=True)
class Correction:
    """What ``pyqmap apply`` does to each file. It pickles, for a cluster's workers."""

    qmap: QuantileMap
    checksum: str  # of the map's file
    columns: Mapping[str, str]  # each input of the map: the column to read it from
    keys: tuple[str, ...]
    keep: tuple[str, ...]  # names or globs
    threads: int | None = None

    def write(self, location: Location, output: Path, progress: Progress | None = None) -> int:
        """Returns the number of rows."""
        rows = 0

        def counted(batches: Batches) -> Batches:
            nonlocal rows
            for batch in batches:
                yield batch
                rows += len(batch)
                if progress:
                    progress(len(batch), source.rows)

        with open_table(location) as source, self._stream(source) as (layout, batches):
            write_table(output, layout, counted(batches))
        return rows

    def has_written(self, location: Location, output: Path) -> bool:
        """Whether an existing `output` came from this map and these options, for this input."""
        try:
            with open_table(Location(output)) as written:
                stamp = written.stamp
        except ValueError:
            return False
        if stamp is not None:
            return stamp == self._stamp(location)
        # A format without a stamp is judged by its date and by how it starts.
        if output.stat().st_mtime < location.path.stat().st_mtime:
            return False
        with (
            open_table(location) as source,
            self._stream(source) as (layout, batches),
            TemporaryDirectory() as folder,
        ):
            sample = Path(folder, output.name)
            write_table(sample, layout, [batch[:_COMPARED_ROWS] for batch in islice(batches, 1)])
            with output.open("rb") as file:
                return file.read(sample.stat().st_size) == sample.read_bytes()

    @contextmanager
    def _stream(self, source: Source) -> Iterator[tuple[Layout, Batches]]:
        """With several cores, one batch is read and another mapped while a third is written."""
        copied = self._copied(source)
        batches = source.batches(Wanted(list(self.columns.values()), self.keys, copied))
        first = next(batches)
        # Without rows the types do not depend on where the nulls are.
        fields = self._corrected(first[:0], copied).schema
        schema = pa.schema(
            (f.name, f.type if f.name in copied else _nullable(f.type)) for f in fields
        )
        overlap = resolve_threads(self.threads) > 1
        with _ahead(filter(len, chain([first], batches)), overlap) as read:
            corrected = (_conformed(self._corrected(batch, copied), schema) for batch in read)
            with _ahead(corrected, overlap) as mapped:
                yield self._layout(source, schema, copied), mapped

    def _stamp(self, location: Location) -> str:
        content = _fingerprint(location.path)
        made_of = self.checksum, self.columns, self.keys, self.keep, location.tree, content
        return f"pyqmap {sha256(ascii(made_of).encode()).hexdigest()}"

    @property
    def _results(self) -> dict[str, str]:
        """Each new column: the target that it holds."""
        return {f"{self.columns[t.name]}_corrected": t.name for t in self.qmap.targets}

    def _copied(self, source: Source) -> list[str]:
        names = [*self.keys, *chain.from_iterable(map(source.matching, self.keep))]
        for name in set(names).intersection(self._results):
            raise ValueError(
                f"{source.location} has a column {name!r} already; leave it out of --keep"
            )
        once: dict[str, str] = {}
        for name in names:
            once.setdefault(source.find(name), name)
        return list(once.values())

    def _corrected(self, batch: pa.Table, copied: list[str]) -> pa.Table:
        events = {name: batch[column] for name, column in self.columns.items()}
        key = [batch[name] for name in self.keys]
        results = self.qmap.map_events(events, key=key or None, threads=self.threads)
        new = {name: results[target] for name, target in self._results.items()}
        return pa.table({name: batch[name] for name in copied} | new)

    def _layout(self, source: Source, schema: pa.Schema, copied: list[str]) -> Layout:
        origins = {name: name for name in copied}
        origins |= {name: self.columns[target] for name, target in self._results.items()}
        counters = {name: c for name, origin in origins.items() if (c := source.counter(origin))}
        return Layout(
            schema, self._stamp(source.location), source.tree, source.is_rntuple, counters
        )


def _fingerprint(path: Path) -> tuple[int, str]:
    """A file's size and a hash of its ends, which hold ROOT's UUID and Parquet's statistics."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(_HASHED_BYTES)
        file.seek(max(size - _HASHED_BYTES, 0))
        return size, sha256(start + file.read(_HASHED_BYTES)).hexdigest()


@contextmanager
def _ahead(batches: Batches, enabled: bool) -> Iterator[Batches]:
    """The same batches, each made by a thread while the one before it is in use."""

    def prefetched() -> Batches:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch

    with ThreadPoolExecutor(1) as thread:
        yield prefetched() if enabled else batches


def _nullable(type: pa.DataType) -> pa.DataType:
    """A null in any input makes a result null, even if the target's own lists allow none."""
    if pa.types.is_fixed_size_list(type):
        return pa.list_(_nullable(type.value_type), type.list_size)
    if pa.types.is_large_list(type):
        return pa.large_list(_nullable(type.value_type))
    return pa.list_(_nullable(type.value_type)) if pa.types.is_list(type) else type


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """An integer target comes back as floats from a batch where it has nulls; undo that."""
    columns = [
        pc.if_else(pc.is_nan(column), None, column)
        if pa.types.is_integer(field.type) and pa.types.is_floating(column.type)
        else column
        for field, column in zip(schema, table.columns, strict=True)
    ]
    return pa.table(columns, names=schema.names).cast(schema)
