"""Read one file of a job as flat columns, with a row for each selected object."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pyqmap._expressions import Expression
from pyqmap._files.locations import Location
from pyqmap._files.tables import open_table
from pyqmap._files.versions import Version
from pyqmap._jobs.fitting.hidden_cuts import refusal_of_cut, target_read_by, warning_of_cut
from pyqmap._jobs.inputs import Definitions, InputReader, check_depth, depth, selected
from pyqmap._jobs.schema import JobKeys, JobSample
from pyqmap._seeds import generator
from pyqmap._tables import Events
from pyqmap._tables.text import Text

_EVENTS = 1 << 17  # in a block, whatever the file's format and the columns that are read

Purpose = Literal["fit", "report", "impact", "tables"]


def presence_key(name: str) -> str:
    """The name in a block of the booleans that tell a column's nulls from its NaN."""
    return f"\0{name}"


class Block(NamedTuple):
    """The selected objects of some events."""

    columns: dict[str, NDArray[Any]]  # the inputs, and what else the cuts and derived values name
    weights: NDArray[Any] | None
    keys: list[NDArray[Any]]
    is_held: NDArray[np.bool_]  # out of the fit

    def select(self, rows: NDArray[np.bool_]) -> "Block":
        weights = None if self.weights is None else self.weights[rows]
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Block(columns, weights, [key[rows] for key in self.keys], self.is_held[rows])


@dataclass
class FileFacts:
    """What reading a file has shown so far."""

    version: Version
    events: int = 0
    held_events: int = 0
    objects: int = 0
    held_objects: int = 0
    weighted_objects: int = 0  # those whose weight is not zero
    held_weighted_objects: int = 0
    depth: int | None = None  # of its lists
    texts: frozenset[str] = frozenset()  # the inputs that are text in it
    notes: Sequence[str] = ()


class SampleFile(NamedTuple):
    sample: JobSample
    location: Location
    seed: tuple[int, ...]  # of its hold-out
    version: Version | None = None  # that the first pass found, and each later one must find


@dataclass
class ReportExpressions:
    """A job's cuts and derived quantities, each under its key and title, such as ``cut, tight``.

    Its `select_after` is under that key, and the title "".

    A text may be the name of a column, so it is parsed only once a file is open.
    """

    texts: Mapping[tuple[str, str], str]
    targets: Sequence[str]
    aliases: dict[str, str]  # for a column that a target is read from, that target
    parsed: dict[tuple[str, str], Expression] = field(default_factory=dict)

    def further_columns(self, reader: InputReader) -> list[str]:
        """Parse the texts for an open file, and name the columns that they need beside inputs."""
        source, names = reader.source, dict[str, None]()
        origins = {source.find(c): t for t in self.targets if (c := reader.inputs[t].column)}
        for (key, title), text in self.texts.items():
            if key == "select_after":
                expression = reader.parsed(text, f"`{key}`", is_selection=True)
            else:
                expression = reader.parsed(text, f"`{key}[{title!r}]`")
            self.parsed[key, title] = expression
            for name in expression.names:
                if name in reader.inputs:
                    continue
                if source.has(name) and source.find(name) in origins:
                    self.aliases[name] = origins[source.find(name)]
                if name in self.aliases:
                    continue
                reader.need([name], expression)
                names[name] = None
                computed = [n for n, own in reader.inputs.items() if name in own.names]
                if computed and set(computed) <= set(self.targets):
                    reader.notes.append(
                        f"{expression.label} reads {name!r} as it is in the file; "
                        f"only {computed[0]!r}, which is computed from it, is corrected"
                    )
        return list(names)


@dataclass(frozen=True)
class BlockReader:
    """Reads the files of one side of a job. It pickles, for a cluster's workers."""

    job: JobKeys
    side: str
    definitions: Definitions  # without those of a sample
    expressions: ReportExpressions
    purpose: Purpose

    @property
    def inputs(self) -> Sequence[str]:
        return self.definitions.inputs

    def selections(self, sample: JobSample) -> list[str]:
        return [text for text in (self.job.select, sample.select) if text is not None]

    def __call__(self, file: SampleFile) -> Iterator[tuple[FileFacts, Block | None]]:
        """The file's blocks. `None` comes first, once it is open and all expressions are parsed."""
        (sample, location, seed, version), job = file, self.job
        keys = job.key if self.side == "sim" else []
        selections = self.selections(sample)
        weight = [] if sample.weight is None else [sample.weight]
        definitions = replace(self.definitions, given=sample.column)
        texts = [*weight, *selections, *self.expressions.texts.values(), *keys]
        with open_table(location, definitions.names(texts), version) as source:
            facts, rng = FileFacts(source.file.version), generator(*seed)
            if source.rows == 0:  # such a file often has no types, or no columns
                yield facts, None
                return
            reader = InputReader(source, definitions)
            place = "`weight`" if self.purpose == "impact" else f"`{self.side}_weight`"
            weights = [reader.expression(text, place) for text in weight]
            tests = [reader.expression(text, "`select`", is_selection=True) for text in selections]
            further, facts.notes = self.expressions.further_columns(reader), reader.notes
            for test in tests:
                self._check_cut(test, reader)
            yield facts, None
            for batch in _evenly(source.batches(reader.wanted(keys))):
                own = reader.all_inputs(batch) + [reader.values(w, batch) for w in weights]
                others = [reader.named(name, batch) for name in further]
                others += [reader.presence(name, batch) for name in further]
                others += [reader.values(test, batch) for test in tests]
                check_depth(own, others)
                held = _held(len(batch), job.hold_out, rng)
                key = [(f"column {name!r} of {location}", batch[name]) for name in keys]
                labelled = [*reader.texts, *range(len(own), len(own) + len(further))]
                events = Events([*own, *others, ("", held)], key, texts=labelled)
                flat = events.flattened(nan_for_none=True)
                arrays = iter([column[:] for column in flat.columns])
                columns = {name: next(arrays) for name in self.inputs}
                factors = next(arrays).astype(np.float64) if weights else None
                columns |= {name: next(arrays) for name in further}
                columns |= {presence_key(name): next(arrays) == 1 for name in further}
                *flags, is_held = arrays
                # As two's complement, since NumPy would join signed and unsigned keys as floats.
                rows = Block(columns, factors, [k[:].astype(np.uint64) for k in flat.keys], is_held)
                rows = rows.select(selected(flags, len(is_held))) if flags else rows
                if rows.weights is not None and not rows.weights.all():
                    self._check_cut(weights[0], reader)  # a weight of 0 removes a row too
                facts.depth = max(depth(values) for _, values in own)
                facts.texts = frozenset(n for n in self.inputs if isinstance(columns[n], Text))
                facts.events += len(batch)
                facts.held_events += int(held.sum())
                facts.objects += len(rows.is_held)
                facts.held_objects += int(rows.is_held.sum())
                counted = rows.is_held if rows.weights is None else rows.is_held[rows.weights != 0]
                facts.weighted_objects += len(counted)
                facts.held_weighted_objects += int(counted.sum())
                yield facts, rows

    def _check_cut(self, expression: Expression, reader: InputReader) -> None:
        """A fit refuses to lose rows by their targets' values, and a report warns of it."""
        found = target_read_by(expression, reader, self.job)
        if found and self.purpose == "fit":
            raise refusal_of_cut(expression, *found)
        if found and self.purpose in ("report", "impact"):
            remedy = "`cut`" if self.purpose == "impact" else "`select_after`"
            warning = warning_of_cut(expression, *found, remedy)
            if warning not in reader.notes:
                reader.notes.append(warning)


def _held(n_events: int, share: float | None, rng: np.random.Generator) -> NDArray[np.bool_]:
    """A random `share` of the events. Their number is rounded up or down at random."""
    if not share:
        return np.zeros(n_events, bool)
    count = math.floor(round(share * n_events, 6) + rng.random())
    return np.asarray(rng.permutation(n_events) < count)


def _evenly(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, `_EVENTS` at a time."""
    pending = None
    for batch in filter(len, batches):
        if pending:
            pending = pa.concat_tables([pending, batch], promote_options="permissive")
        else:
            pending = batch
        while len(pending) >= _EVENTS:
            yield pending[:_EVENTS]
            pending = pending[_EVENTS:]
    if pending:
        yield pending
