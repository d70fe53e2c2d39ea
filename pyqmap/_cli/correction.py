"""Correct one file, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pyqmap._cli.files import Layout, Source, Wanted, open_table, write_table
from pyqmap._cli.files.arrays import from_arrow, to_arrow
from pyqmap._cli.paths import Location
from pyqmap._map import QuantileMap

Progress = Callable[[int, int | None], None]  # takes the rows just done, and the total if known


@dataclass(frozen=True)
class Correction:
    """What ``pyqmap apply`` does to each file. It pickles, for a cluster's workers."""

    qmap: QuantileMap
    checksum: str  # of the map's file
    columns: Mapping[str, str]  # each input of the map: the column to read it from
    keys: tuple[str, ...]
    keep: tuple[str, ...]  # names or globs
    threads: int | None = None

    def stamp(self, location: Location) -> str:
        """Differs between outputs of other maps or options, or of an input of another size."""
        made_of = self.checksum, self.columns, self.keys, self.keep, location.tree
        return (
            f"pyqmap {sha256(ascii((made_of, location.path.stat().st_size)).encode()).hexdigest()}"
        )

    def write(self, location: Location, output: Path, progress: Progress | None = None) -> int:
        """Returns the number of rows."""
        rows = 0
        with open_table(location) as source:
            copied = self._copied(source)
            batches = source.batches(Wanted(list(self.columns.values()), self.keys, copied))
            first = next(batches)
            layout = self._layout(source, self._corrected(first[:0], copied).schema, copied)

            def corrected() -> Iterator[pa.Table]:
                nonlocal rows
                for batch in filter(len, chain([first], batches)):
                    yield _conformed(self._corrected(batch, copied), layout.schema)
                    rows += len(batch)
                    if progress:
                        progress(len(batch), source.rows)

            write_table(output, layout, corrected())
        return rows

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
        events = {name: from_arrow(batch[column]) for name, column in self.columns.items()}
        key = [from_arrow(batch[name]) for name in self.keys]
        results = self.qmap.map_events(events, key=key or None, threads=self.threads)
        new = {name: to_arrow(results[target]) for name, target in self._results.items()}
        return pa.table({name: batch[name] for name in copied} | new)

    def _layout(self, source: Source, schema: pa.Schema, copied: list[str]) -> Layout:
        origins = {name: name for name in copied}
        origins |= {name: self.columns[target] for name, target in self._results.items()}
        counters = {name: c for name, origin in origins.items() if (c := source.counter(origin))}
        return Layout(schema, self.stamp(source.location), source.tree, counters)


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """An integer target comes back as floats from a batch where it has nulls; undo that."""
    columns = [
        pc.if_else(pc.is_nan(column), None, column)
        if pa.types.is_integer(field.type) and pa.types.is_floating(column.type)
        else column
        for field, column in zip(schema, table.columns, strict=True)
    ]
    return pa.table(columns, names=schema.names).cast(schema)
