"""The simulation or the data of a job: counted once, and then read as often as a fit asks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from pyqmap._cli import paths
from pyqmap._cli.blocks import BlockReader, File, FileFacts, Rows
from pyqmap._cli.job import SIDES, SampleFiles
from pyqmap._cli.messages import progress_bar, warn
from pyqmap._cli.paths import Location
from pyqmap._parts import Parts, Sums
from pyqmap._seeds import generator
from pyqmap._validation.thinning import CHECKED_ROWS

_KEPT_CELLS = 1 << 24  # A sample of no more numbers than this is read from its files only once.

Blocks = Iterator[tuple[FileFacts, Rows | None]]


class Side:
    def __init__(self, reader: BlockReader) -> None:
        self.name, self._reader, job = reader.side, reader, reader.job
        self.samples = [
            (sample, paths.expand(sample.files, job.encoding, sample.folder))
            for sample in job.samples[self.name]
        ]
        places = [(sample, location) for sample, own in self.samples for location in own]
        seed = job.seed, SIDES.index(self.name)
        self.files = [File(*place, (*seed, number)) for number, place in enumerate(places)]
        named = Counter((own.select, str(location.absolute())) for own, location in places)
        for (_, name), count in named.most_common(1):
            if count > 1:
                warn(f"{name} is in {count} samples of {self.name}, and its events count in each")
        self.facts: list[FileFacts] = []
        self._parts = Parts(self.files, reader)

    @property
    def locations(self) -> list[Location]:
        return [file.location for file in self.files]

    def total(self, fact: str) -> int:
        return sum(getattr(own, fact) for own in self.facts)

    def scan(self, client: Any = None) -> None:
        """Count the rows, and find what is wrong with any file before the work starts."""
        kept: list[list[Any]] = []
        if client is not None:
            self._understand_functions()
            files = [file._replace(location=file.location.absolute()) for file in self.files]
            self._parts = Parts(files, self._reader, client)
        [self.facts] = self._pass(partial(_scanned, _Keeper(kept) if client is None else None))
        if len(kept) == len(self.files):
            self._parts = Parts(kept, iter)
        for note in (note for own in self.facts for note in own.notes):
            warn(note)
        for sample, _ in self.samples:
            pairs = zip(self.files, self.facts, strict=True)
            self._check(sample, {f.location: facts for f, facts in pairs if f.sample is sample})

    def to_fit(self) -> Parts:
        read = partial(_to_fit, self._parts.read, self._reader.inputs)
        return Parts(self._parts.items, read, self._parts.client)

    def to_check(self) -> tuple[Rows, float]:
        """The rows for a report, and the share of them that it has room for."""
        only_held = bool(self._reader.job.hold_out)
        share = min(CHECKED_ROWS / self.total("held_objects" if only_held else "objects"), 1.0)
        return _joined(self._pass(partial(_to_check, only_held, share))[0]), share

    def _pass(self, function: Callable[[int, Any, int], Sums]) -> Sums:
        with progress_bar(unit="file", total=len(self.files), desc=f"Reading {self.name}") as bar:
            return self._parts.total(
                function, 1, lambda done: bar.update(int(done * bar.total) - bar.n)
            )

    def _understand_functions(self) -> None:
        """What the workers learn of the cuts stays there."""
        for sample, _ in self.samples:
            for file in (file for file in self.files if file.sample is sample):
                with closing(self._reader(file)) as blocks:  # type: ignore[type-var]
                    next(blocks)
                if len(self._reader.functions.expressions) == len(self._reader.functions.texts):
                    break

    def _check(self, sample: SampleFiles, facts: dict[Location, FileFacts]) -> None:
        depths = {own.depth: location for location, own in facts.items() if own.events}
        if len(depths) > 1:
            names = " and ".join(map(str, depths.values()))
            raise ValueError(f"{names} disagree on a column's type: only one has lists")
        if any(own.objects for own in facts.values()):
            return
        where = Location(sample.files[0]) if len(facts) > 1 else next(iter(facts))
        selections = " and ".join(map(repr, self._reader.job.selections(sample)))
        if selections and depths:
            raise ValueError(f"--select {selections} keeps nothing of {where}")
        raise ValueError(f"{where} has no rows")


class _Keeper:
    """Fills `files` with each file's blocks, and empties it for good once they are too many."""

    def __init__(self, files: list[list[Any]]) -> None:
        self._files, self._cells = files, 0

    def add(self, number: int, facts: FileFacts, rows: Rows | None) -> None:
        self._cells += len(rows.is_held) * (len(rows.columns) + len(rows.keys) + 1) if rows else 0
        if self._cells > _KEPT_CELLS:
            self._files.clear()
        elif rows is None:
            self._files.append([])
        else:
            self._files[number].append((facts, rows))


def _scanned(keeper: _Keeper | None, number: int, blocks: Blocks, threads: int) -> Sums:
    for facts, rows in blocks:
        if keeper is not None:
            keeper.add(number, facts, rows)
    return [[facts]]


def _to_fit(
    read: Callable[[Any], Iterable[Any]], inputs: Sequence[str], item: Any
) -> Iterator[Any]:
    for _, rows in read(item):
        if rows is not None:
            own = rows._replace(columns={name: rows.columns[name] for name in inputs}, keys=[])
            own = own.select(~own.is_held) if own.is_held.any() else own
            yield own.columns, own.weights


def _to_check(only_held: bool, share: float, number: int, blocks: Blocks, threads: int) -> Sums:
    found, rng = [], generator(number)
    for _, rows in blocks:
        if rows is not None:
            is_wanted = rows.is_held | (not only_held)
            found.append(rows.select(is_wanted & (rng.random(len(is_wanted)) < share)))
    return [found]


def _joined(pieces: Sequence[Rows]) -> Rows:
    pieces = [piece for piece in pieces if len(piece.is_held)]
    weights = None
    if any(piece.weights is not None for piece in pieces):
        own = [np.ones(len(p.is_held)) if p.weights is None else p.weights for p in pieces]
        weights = np.concatenate(own)
    names = [name for name in pieces[0].columns if all(name in p.columns for p in pieces)]
    if len({len(piece.keys) for piece in pieces}) > 1:
        raise ValueError("some files have lists and others do not, so --key cannot serve both")
    return Rows(
        {name: np.concatenate([piece.columns[name] for piece in pieces]) for name in names},
        weights,
        list(map(np.concatenate, zip(*(piece.keys for piece in pieces), strict=True))),
        np.concatenate([piece.is_held for piece in pieces]),
    )
