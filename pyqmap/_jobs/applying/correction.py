"""Correct one file, a batch at a time."""

import filecmp
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from itertools import chain, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyqmap._engine.coverage import Uncovered
from pyqmap._files.formats import format_of
from pyqmap._files.locations import Location
from pyqmap._files.source import Layout, Source, Wanted
from pyqmap._files.tables import content_digest, open_table, write_table
from pyqmap._jobs.inputs import Definitions, InputReader, check_depth, selected
from pyqmap._map import QuantileMap
from pyqmap._maps_together import MapsTogether
from pyqmap._model.provenance import constants_in_sim
from pyqmap._tables import Events
from pyqmap._tables.keys import keys_repeat, words_on_repeats
from pyqmap._threads import resolve_threads

COVERED = "pyqmap_covered"

Batches = Iterator[pa.Table]
Progress = Callable[[int, int | None], None]  # takes the rows just done, and the total if known


@dataclass
class Tally:
    """What was found in one file."""

    rows: int = 0
    objects: int = 0  # that were selected
    uncovered: Uncovered = field(default_factory=Uncovered)  # among those
    # For each control that was constant in the fit's simulation, those that have that constant.
    as_in_sim: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Correction:
    """What `apply` does to each file. It pickles, for a cluster's workers."""

    maps: Mapping[str, QuantileMap]  # by the ends of their columns' names; the map's own is ""
    checksum: str  # the map's
    definitions: Definitions
    select: str | None
    keys: tuple[str, ...]
    keep: tuple[str, ...]  # names or globs
    covered: bool = False  # whether to add the column that says so
    threads: int | None = None

    @property
    def qmap(self) -> QuantileMap:
        return self.maps[""]

    @cached_property
    def together(self) -> MapsTogether:
        return MapsTogether(list(self.maps.values()))

    def write(
        self, location: Location, output: Path, replace: bool, progress: Progress | None = None
    ) -> Tally:
        def counted(batches: Batches) -> Batches:
            for batch in batches:
                yield batch
                if progress:
                    progress(len(batch), source.rows)

        texts = [*self.keys, *self.keep, *filter(None, [self.select])]
        with open_table(location, self.definitions.names(texts)) as source:
            file = _OpenFile(self, source, format_of(output).is_text)
            with file.stream() as (layout, batches):
                write_table(output, layout, counted(batches), replace)
        return file.tally

    def has_written(self, location: Location, output: Path) -> Tally | None:
        """The file's tally, if `output` holds just what would be written now.

        The input is corrected again to find out. Sizes and dates would miss a change in the middle
        of either file.
        """
        with TemporaryDirectory() as folder:
            fresh = Path(folder, output.name)
            tally = self.write(location, fresh, replace=False)
            if format_of(output).is_text:
                return tally if filecmp.cmp(fresh, output, shallow=False) else None
            expected = content_digest(fresh)
        try:
            return tally if content_digest(output) == expected else None
        except ValueError:
            return None


class _OpenFile:
    def __init__(self, correction: Correction, source: Source, to_text: bool) -> None:
        self._correction, self._source = correction, source
        self._reader = reader = InputReader(source, correction.definitions)
        self._tests = []
        if correction.select is not None:
            self._tests.append(reader.expression(correction.select, "`select`", is_selection=True))
        self.tally = Tally(notes=reader.notes)
        self._origins = {t.name: reader.inputs[t.name].column for t in correction.qmap.targets}
        self._results: dict[str, str] = {}  # each new column: its target
        for suffix, (target, origin) in product(correction.maps, self._origins.items()):
            name = f"{origin or target}_corrected{suffix}"
            if name in self._results:
                raise ValueError(
                    f"the two targets {self._results[name]!r} and {target!r} would both be written "
                    f"to {name!r}; rename a target, its column or the variation"
                )
            self._results[name] = target
        if correction.covered:  # which has the lists of the last target
            self._results[COVERED] = correction.qmap.inputs[-1]
        copied = self._names_to_copy()
        as_text = to_text and format_of(source.location.path).is_text
        kept, texts = ((), copied) if as_text else (copied, ())
        self._wanted = replace(reader.wanted(correction.keys), anything=kept, texts=texts)
        self._copied = {name: Wanted.as_text(name) if as_text else name for name in copied}

    @contextmanager
    def stream(self) -> Iterator[tuple[Layout, Batches]]:
        """With several cores, one batch is read and another mapped while a third is written."""
        batches = self._source.batches(self._wanted)
        first = next(batches)
        # Without rows the types do not depend on where the nulls are.
        fields = self._corrected(first[:0]).schema
        schema = pa.schema(
            (f.name, f.type if f.name in self._copied else _nullable(f.type)) for f in fields
        )
        overlap = resolve_threads(self._correction.threads) > 1
        with _ahead(filter(len, chain([first], batches)), overlap) as read:
            corrected = (_conformed(self._corrected(batch), schema) for batch in read)
            with _ahead(corrected, overlap) as mapped:
                yield self._layout(schema), mapped

    def _names_to_copy(self) -> list[str]:
        source, own = self._source, self._correction
        names = [*own.keys, *chain.from_iterable(map(source.matching, own.keep))]
        for name in names:
            if name in self._results:
                raise ValueError(
                    f"{source.location} has a column {name!r} already; leave it out of `keep`"
                )
        once: dict[str, str] = {}
        for name in names:
            once.setdefault(source.find(name), name)
        return list(once.values())

    def _corrected(self, batch: pa.Table) -> pa.Table:
        own, reader = self._correction, self._reader
        given, tests = reader.all_inputs(batch), [reader.values(t, batch) for t in self._tests]
        check_depth(given, tests)
        keys = [(f"column {name!r} of {self._source.location}", batch[name]) for name in own.keys]
        flat, rows = Events(given, keys, texts=reader.texts).flattened(), slice(None)
        if tests:
            with_tests = Events(given + tests, [], texts=reader.texts)
            flags = with_tests.flattened(nan_for_none=True).columns[-1]
            rows = selected([flags], len(flags))
        columns = {
            name: values[:] for name, values in zip(reader.inputs, flat.columns, strict=True)
        }
        events = {name: values[rows] for name, values in columns.items()}
        events |= {name: book.codes(events[name]) for name, book in own.qmap._codebooks.items()}
        key, results = [], []
        if own.together._draws:
            key = [part[:][rows] for part in flat.keys]
        if own.qmap._draws and keys_repeat(key):
            self.tally.notes.append(words_on_repeats(own.keys))
        for moved in own.together.by_map(
            own.together._map_flat([*events.values()], key, own.threads)
        ):
            if tests:  # the objects that are not selected keep their values
                for name, values in moved.items():
                    moved[name] = columns[name].astype(values.dtype)
                    moved[name][rows] = values
            results += flat.restore(moved.values(), len(columns) - len(moved))
        if own.covered:  # an object that is not selected is not corrected, and so not covered
            covered = np.zeros(len(flat.columns[0]), bool)
            covered[rows] = own.qmap._coverage.covers([*events.values()])
            results += flat.restore([covered], len(columns) - 1)
        missing = flat.is_missing()
        self._count(len(batch), events, None if missing is None else missing[rows])
        new = dict(zip(self._results, results, strict=True))
        return pa.table({name: batch[column] for name, column in self._copied.items()} | new)

    def _count(self, n_rows: int, events: dict[str, Any], missing: Any) -> None:
        qmap = self._correction.qmap
        self.tally.rows += n_rows
        self.tally.objects += len(events[qmap.inputs[0]])
        self.tally.uncovered += qmap._coverage.count([*events.values()], missing)
        for name, value in constants_in_sim(qmap._model).items():
            self.tally.as_in_sim[name] += int(np.count_nonzero(events[name] == value))

    def _layout(self, schema: pa.Schema) -> Layout:
        source = self._source
        origins = {name: self._origins[target] for name, target in self._results.items()}
        origins |= {name: name for name in self._copied}
        counters = {
            n: c for n, origin in origins.items() if origin and (c := source.counter(origin))
        }
        return Layout(schema, self._stamp(), source.tree, source.is_rntuple, counters, source.taken)

    def _stamp(self) -> str:
        """A digest of the map and the options, which an output carries in its metadata."""
        own = self._correction
        options = dict(own.definitions.given), own.select, own.keys, own.keep
        text = ascii((own.checksum, len(own.maps), options))
        if own.covered:
            text += COVERED
        return f"pyqmap {sha256(text.encode()).hexdigest()}"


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
