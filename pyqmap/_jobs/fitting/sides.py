"""The simulation or the data of a job: counted once, and then read as often as a fit asks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyqmap._files.locations import Location, expand
from pyqmap._files.versions import Version, changed
from pyqmap._jobs.fitting.blocks import (
    Block,
    BlockReader,
    FileFacts,
    Purpose,
    ReportExpressions,
    SampleFile,
)
from pyqmap._jobs.inputs import Definitions
from pyqmap._jobs.progress import progress_bar
from pyqmap._jobs.schema import SIDES, JobKeys, JobSample, samples_of
from pyqmap._notices import warn
from pyqmap._seeds import generator
from pyqmap._shards import Shards, Sums, added
from pyqmap._tables.definitions import InputColumns
from pyqmap._validation import CHECKED_ROWS

_KEPT_CELLS = 1 << 24  # A sample of no more numbers than this is read from its files only once.

Blocks = Iterator[tuple[FileFacts, Block | None]]


def sides_of(
    job: JobKeys, definitions: Definitions, purpose: Purpose, names: Sequence[str] = SIDES
) -> list["JobSide"]:
    """The simulation and the data, whose files are listed but not yet opened."""
    texts = {
        (key, title): text
        for key in ("cut", "derived")
        for title, text in getattr(job, key).items()
    }
    if job.select_after is not None:
        texts["select_after", ""] = job.select_after
    aliases: dict[str, str] = {}
    for sample in samples_of(job, *SIDES):
        own = {**definitions.remembered, **sample.column}
        aliases |= {own[target]: target for target in job.y if target in own}
    expressions = ReportExpressions(texts, job.y, aliases)
    versions: dict[str, Version] = {}
    readers = (BlockReader(job, side, definitions, expressions, purpose) for side in names)
    return [JobSide(reader, versions) for reader in readers]


def scan_together(sides: Sequence["JobSide"], client: Any = None) -> None:
    """Scan each side. A control that is text in any file is then read as text from all.

    A CSV file has no types, and its column of eras may hold nothing but 2023.
    """
    for side in sides:
        side.scan(client)
    categories = frozenset[str]().union(*(own.texts for side in sides for own in side.facts))
    for side in sides:
        side.settle(categories, client)


class JobSide:
    def __init__(self, reader: BlockReader, versions: dict[str, Version]) -> None:
        """The sides share `versions`, by each file's full name, since both may read one file."""
        self._versions = versions
        self.name, self._reader, job = reader.side, reader, reader.job
        self.expressions = reader.expressions
        self.samples = [
            (sample, expand(sample.files, job.encoding, sample.folder))
            for sample in samples_of(job, self.name)
        ]
        places = [(sample, location) for sample, own in self.samples for location in own]
        seed = job.seed, SIDES.index(self.name)
        self.files = [SampleFile(*place, (*seed, number)) for number, place in enumerate(places)]
        named = Counter((own.select, str(location.absolute())) for own, location in places)
        [((_, name), count)] = named.most_common(1)
        if count > 1:
            warn(f"{name} is in {count} samples of {self.name}, and its events count in each")
        self.facts: list[FileFacts] = []
        self._shards = Shards(self.files, reader)

    @property
    def locations(self) -> list[Location]:
        return [file.location for file in self.files]

    @property
    def categories(self) -> frozenset[str]:
        """The inputs that are read as text, once that is settled."""
        return frozenset(self._reader.definitions.categories)

    def varied(self, job: JobKeys) -> "JobSide":
        """This side in a variation's job. It is this same object if it has the same rows.

        The files that both read hold out the same events, whatever their places and the seed.
        """
        own = self._reader.job
        if job.select == own.select and samples_of(job, self.name) == samples_of(own, self.name):
            return self
        job = replace(job, seed=own.seed, cut={}, derived={}, select_after=None, key=())
        reader = replace(self._reader, job=job, expressions=ReportExpressions({}, job.y, {}))
        side = JobSide(reader, self._versions)
        seeds = defaultdict[str, list[tuple[int, ...]]](list)  # a file may be in several samples
        for file in self.files:
            seeds[file.location.absolute().address].append(file.seed)
        for number, file in enumerate(side.files):
            if unused := seeds[file.location.absolute().address]:
                side.files[number] = file._replace(seed=unused.pop(0))
        return side

    def total(self, fact: str) -> int:
        return sum(getattr(own, fact) for own in self.facts)

    def scan(self, client: Any = None) -> None:
        """Count the rows, and find what is wrong with any file before the work starts."""
        kept: list[list[Any]] = []
        files = self.files
        if client is not None:
            self._parse_expressions()
            files = [file._replace(location=file.location.absolute()) for file in files]
        self._shards = Shards(files, self._reader, client)
        [self.facts] = self._pass(partial(_scanned, _Keeper(kept) if client is None else None))
        files = list(map(self._pinned, files, self.facts))
        if len(kept) == len(files):
            self._shards = Shards(kept, iter)
        else:
            self._shards = Shards(files, self._reader, client)
        for note in (note for own in self.facts for note in own.notes):
            warn(note)
        for sample, _ in self.samples:
            pairs = zip(self.files, self.facts, strict=True)
            self._check(sample, {f.location: facts for f, facts in pairs if f.sample is sample})

    def settle(self, categories: frozenset[str], client: Any) -> None:
        """Read these inputs as text from now on, and all others as numbers."""
        old, definitions = self._reader, self._reader.definitions
        self._reader = replace(
            old, definitions=replace(definitions, categories=categories, undecided=())
        )
        if self._shards.read is old:
            self._shards = replace(self._shards, read=self._reader)
        if any(own.events and own.texts != categories for own in self.facts):
            self.scan(client)
        for location, facts in zip(self.locations, self.facts, strict=True):
            if facts.events and (names := sorted(categories - facts.texts)):
                raise ValueError(
                    f"{names[0]!r} is a number for {location}, but text elsewhere; in "
                    f"`column[{names[0]!r}]`, a label needs quotes of its own"
                )

    def release(self) -> None:
        """Give up the rows that are kept in memory. The side needs another `scan` then."""
        self._shards = Shards(self.files, self._reader)

    def to_fit(self, with_held: bool) -> Shards:
        """The held-out rows always count for a category's labels, so the map takes every row."""
        read = partial(_to_fit, self._shards.read, self._reader.inputs, with_held=with_held)
        read_labels = partial(read, with_held=True) if self._reader.definitions.categories else None
        return Shards(self._shards.items, read, self._shards.client, read_labels)

    def to_check(self) -> tuple[Block, float]:
        """The rows for a report, and the share of them that it has room for."""
        only_held = bool(self._reader.job.hold_out)
        share = min(CHECKED_ROWS / self.total("held_objects" if only_held else "objects"), 1.0)
        return _joined(self._pass(partial(_some_rows, only_held, share))[0]), share

    def summed(self, function: Callable[[Block], Any]) -> Any:
        """The sum of a function over all blocks that have rows."""
        return self._pass(partial(_summed, function))[0]

    def whole(self) -> dict[str, Any]:
        """The inputs and the weights of all selected objects."""
        rows = _joined(self._pass(partial(_some_rows, False, 1.0))[0])
        weights = np.ones(len(rows.is_held)) if rows.weights is None else rows.weights
        inputs = {name: rows.columns[name] for name in self._reader.inputs}
        return InputColumns(inputs, weight=weights)

    def _pass(self, function: Callable[[int, Any], Sums]) -> Sums:
        with progress_bar(unit="file", total=len(self.files), desc=f"Reading {self.name}") as bar:
            return self._shards.total(
                function, lambda done: bar.update(int(done * bar.total) - bar.n)
            )

    def _pinned(self, file: SampleFile, facts: FileFacts) -> SampleFile:
        """The file in the version that was scanned, which every sample that has it must share."""
        first = self._versions.setdefault(file.location.absolute().address, facts.version)
        if not first.agrees_with(facts.version):
            raise changed(file.location.file_name)
        return file._replace(version=facts.version)

    def _parse_expressions(self) -> None:
        """Open a file of each sample here, since what the workers parse stays with them."""
        for sample, _ in self.samples:
            for file in (file for file in self.files if file.sample is sample):
                with closing(self._reader(file)) as blocks:  # type: ignore[type-var]
                    next(blocks)
                if len(self.expressions.parsed) == len(self.expressions.texts):
                    break

    def _check(self, sample: JobSample, facts: dict[Location, FileFacts]) -> None:
        depths = {own.depth: location for location, own in facts.items() if own.events}
        if len(depths) > 1:
            names = " and ".join(map(str, depths.values()))
            raise ValueError(f"{names} disagree on a column's type: only one has lists")
        if any(own.objects for own in facts.values()):
            return
        where = Location(sample.files[0]) if len(facts) > 1 else next(iter(facts))
        selections = " and ".join(map(repr, self._reader.selections(sample)))
        if selections and depths:
            raise ValueError(f"`select` {selections} keeps nothing of {where}")
        raise ValueError(f"{where} has no rows")


class _Keeper:
    """Fills `files` with each file's blocks, and empties it for good once they are too many."""

    def __init__(self, files: list[list[Any]]) -> None:
        self._files, self._cells = files, 0

    def add(self, number: int, facts: FileFacts, rows: Block | None) -> None:
        if rows is not None:
            self._cells += len(rows.is_held) * (len(rows.columns) + len(rows.keys) + 1)
        if self._cells > _KEPT_CELLS:
            self._files.clear()
        elif rows is None:
            self._files.append([])
        else:
            self._files[number].append((facts, rows))


def _scanned(keeper: _Keeper | None, number: int, blocks: Blocks) -> Sums:
    for facts, rows in blocks:
        if keeper is not None:
            keeper.add(number, facts, rows)
    return [[facts]]


def _to_fit(
    read: Callable[[Any], Iterable[Any]], inputs: Sequence[str], item: Any, with_held: bool
) -> Iterator[Any]:
    for _, rows in read(item):
        if rows is not None:
            own = rows._replace(columns={name: rows.columns[name] for name in inputs}, keys=[])
            if own.is_held.any() and not with_held:
                own = own.select(~own.is_held)
            yield own.columns, own.weights


def _summed(function: Callable[[Block], Any], number: int, blocks: Blocks) -> Sums:
    return added([function(rows)] for _, rows in blocks if rows is not None and len(rows.is_held))


def _some_rows(only_held: bool, share: float, number: int, blocks: Blocks) -> Sums:
    """A random share of a file's rows, or of those that are held out."""
    found, rng = [], generator(number)
    for _, rows in blocks:
        if rows is not None:
            is_wanted = rows.is_held | (not only_held)
            found.append(rows.select(is_wanted & (rng.random(len(is_wanted)) < share)))
    return [found]


def _joined(pieces: Sequence[Block]) -> Block:
    pieces = [piece for piece in pieces if len(piece.is_held)]
    weights = None
    if any(piece.weights is not None for piece in pieces):
        own = [np.ones(len(p.is_held)) if p.weights is None else p.weights for p in pieces]
        weights = np.concatenate(own)
    names = [name for name in pieces[0].columns if all(name in p.columns for p in pieces)]
    if len({len(piece.keys) for piece in pieces}) > 1:
        raise ValueError("some files have lists and others do not, so `key` cannot serve both")
    return Block(
        {name: np.concatenate([piece.columns[name] for piece in pieces]) for name in names},
        weights,
        list(map(np.concatenate, zip(*(piece.keys for piece in pieces), strict=True))),
        np.concatenate([piece.is_held for piece in pieces]),
    )
