"""Read a job's samples as flat columns, with a row for each selected object."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqmap._cli import paths
from pyqmap._cli.expressions import Expression
from pyqmap._cli.files import Wanted, open_table
from pyqmap._cli.inputs import Definitions, Reader, check_depth, depth, selected
from pyqmap._cli.job import Job, SampleFiles
from pyqmap._cli.messages import progress_bar, warn
from pyqmap._cli.paths import Location
from pyqmap._tables import Events


class Rows(NamedTuple):
    columns: dict[str, NDArray[Any]]  # the inputs, and what else the cuts and derived values name
    weights: NDArray[Any] | None
    keys: list[NDArray[Any]]
    events: NDArray[np.int64]  # of each row, counted over all events that were read

    def select(self, rows: NDArray[np.bool_]) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Rows(columns, weights, [key[rows] for key in self.keys], self.events[rows])


@dataclass
class Functions:
    """The cuts and derived quantities, by their flag and name, once a file has been seen."""

    texts: Mapping[tuple[str, str], str]
    targets: Sequence[str]
    aliases: dict[str, str]  # a column that a target is read from: that target
    expressions: dict[tuple[str, str], Expression] = field(default_factory=dict)

    def further_columns(self, reader: Reader) -> list[str]:
        source, names = reader.source, dict[str, None]()
        origins = {source.find(c): t for t in self.targets if (c := reader.inputs[t].column)}
        for (flag, title), text in self.texts.items():
            expression = self.expressions[flag, title] = reader.parsed(text, f"--{flag} {title}")
            for name in expression.names:
                if name not in reader.inputs and source.has(name) and source.find(name) in origins:
                    self.aliases[name] = origins[source.find(name)]
                if name not in reader.inputs and name not in self.aliases:
                    reader.need([name], expression)
                    names[name] = None
        return list(names)


class Side:
    """The simulation or the data of a job."""

    def __init__(
        self,
        job: Job,
        name: str,
        inputs: Sequence[str],
        functions: Functions,
        remembered: Mapping[str, str],
    ) -> None:
        self.name, self._job, self._functions = name, job, functions
        self._inputs, self._remembered = inputs, remembered
        self._keys = job.key if name == "sim" else []
        self.samples = [
            (sample, paths.expand(sample.files, job.encoding, sample.folder))
            for sample in job.samples[name]
        ]
        self._depths: dict[int, Location] = {}  # of the lists in the present sample's files
        self.files: list[dict[str, Any]] = []  # the name, size and counts of each that was read

    @property
    def locations(self) -> list[Location]:
        return [location for _, locations in self.samples for location in locations]

    @property
    def n_events(self) -> int:
        return sum(file["events"] for file in self.files)

    def read(self) -> Rows:
        pieces: list[Rows] = []
        with progress_bar(unit="file", total=len(self.locations)) as bar:
            for sample, locations in self.samples:
                first, self._depths = len(self.files), {}
                for location in locations:
                    pieces += self._pieces(sample, location)
                    bar.update()
                self._check_kept(sample, self.files[first:])
        return _joined(pieces)

    def _check_kept(self, sample: SampleFiles, files: Sequence[Mapping[str, Any]]) -> None:
        if any(file["objects"] for file in files):
            return
        where = sample.files[0] if len(files) > 1 else files[0]["name"]
        selections = " and ".join(map(repr, self._job.selections(sample)))
        if selections and any(file["events"] for file in files):
            raise ValueError(f"--select {selections} keeps nothing of {Location(where)}")
        raise ValueError(f"{Location(where)} has no rows")

    def _pieces(self, sample: SampleFiles, location: Location) -> Iterator[Rows]:
        given = {n: t for n, t in self._job.columns(sample).items() if n in self._inputs}
        definitions = Definitions(self._inputs, given, self._remembered)
        weight, selections = sample.weight, self._job.selections(sample)
        texts = [*filter(None, [weight]), *selections, *self._functions.texts.values(), *self._keys]
        start = self.n_events
        with open_table(location, definitions.names(texts)) as source:
            counts: dict[str, Any] = {"name": str(location.absolute()), "size": source.size}
            counts |= {"events": 0, "objects": 0}
            self.files.append(counts)
            if source.rows == 0:  # such a part often has no types, or no columns
                return
            reader = Reader(source, definitions)
            weights = [reader.expression(t, f"--{self.name}-weight") for t in [weight] if t]
            tests = [reader.expression(text, "--select") for text in selections]
            further = self._functions.further_columns(reader)
            for note in reader.notes:
                warn(note)
            for batch in filter(len, source.batches(Wanted(list(reader.columns), self._keys))):
                own = reader.all_inputs(batch) + [reader.values(w, batch) for w in weights]
                others = [reader.named(name, batch) for name in further]
                others += [reader.values(test, batch) for test in tests]
                check_depth(own, others)
                self._depths.setdefault(max(depth(values) for _, values in own), location)
                if len(self._depths) > 1:
                    names = " and ".join(map(str, self._depths.values()))
                    raise ValueError(f"{names} disagree on a column's type: only one has lists")
                events = ("the events", np.arange(start, start := start + len(batch)))
                keys = [(f"column {name!r} of {location}", batch[name]) for name in self._keys]
                flat = Events([*own, *others, events], keys).flattened(nan_for_none=True)
                arrays = iter([column[:] for column in flat.columns])
                columns = {name: next(arrays) for name in self._inputs}
                factors = next(arrays) if weights else None
                columns |= {name: next(arrays) for name in further}
                *flags, places = arrays
                rows = Rows(columns, factors, [key[:] for key in flat.keys], places)
                rows = rows.select(selected(flags, len(places))) if flags else rows
                counts["events"] += len(batch)
                counts["objects"] += len(rows.events)
                yield rows


def _joined(pieces: Sequence[Rows]) -> Rows:
    pieces = [piece for piece in pieces if len(piece.events)]
    weights = None
    if any(piece.weights is not None for piece in pieces):
        own = [np.ones(len(p.events)) if p.weights is None else p.weights for p in pieces]
        weights = np.concatenate(own)
    names = [name for name in pieces[0].columns if all(name in p.columns for p in pieces)]
    if len({len(piece.keys) for piece in pieces}) > 1:
        raise ValueError("some files have lists and others do not, so --key cannot serve both")
    # As two's complement, since NumPy would join signed and unsigned keys as floats.
    keys = [[key.astype(np.uint64) for key in piece.keys] for piece in pieces]
    return Rows(
        {name: np.concatenate([piece.columns[name] for piece in pieces]) for name in names},
        weights,
        list(map(np.concatenate, zip(*keys, strict=True))),
        np.concatenate([piece.events for piece in pieces]),
    )
