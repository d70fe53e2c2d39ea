"""Read one file of a job as flat columns, with a row for each selected object."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pyqmap._cli.expressions import Expression
from pyqmap._cli.files import Wanted, open_table
from pyqmap._cli.inputs import Definitions, Reader, check_depth, depth, selected
from pyqmap._cli.job import Job, SampleFiles
from pyqmap._cli.paths import Location
from pyqmap._seeds import generator
from pyqmap._tables import Events

_EVENTS = 1 << 17  # in a block, whatever the file's format and the columns that are read


class Rows(NamedTuple):
    columns: dict[str, NDArray[Any]]  # the inputs, and what else the cuts and derived values name
    weights: NDArray[Any] | None
    keys: list[NDArray[Any]]
    is_held: NDArray[np.bool_]  # out of the fit

    def select(self, rows: NDArray[np.bool_]) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Rows(columns, weights, [key[rows] for key in self.keys], self.is_held[rows])


@dataclass
class FileFacts:
    """What reading a file has shown so far."""

    size: int
    events: int = 0
    held_events: int = 0
    objects: int = 0
    held_objects: int = 0
    depth: int | None = None  # of its lists
    notes: Sequence[str] = ()


class File(NamedTuple):
    sample: SampleFiles
    location: Location
    seed: tuple[int, ...]  # of its hold-out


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
                    readers = [n for n, own in reader.inputs.items() if name in own.names]
                    if readers and set(readers) <= set(self.targets):
                        reader.notes.append(
                            f"{expression.label} reads {name!r} as it is in the file; "
                            f"only {readers[0]!r}, which is computed from it, is corrected"
                        )
        return list(names)


@dataclass(frozen=True)
class BlockReader:
    """For one side of a job. It pickles, for a cluster's workers."""

    job: Job
    side: str
    definitions: Definitions  # without those of a sample
    functions: Functions

    @property
    def inputs(self) -> Sequence[str]:
        return self.definitions.inputs

    def __call__(self, file: File) -> Iterator[tuple[FileFacts, Rows | None]]:
        """First without rows, once the file is open and all expressions are understood."""
        (sample, location, seed), job = file, self.job
        keys, selections = job.key if self.side == "sim" else [], job.selections(sample)
        weight = [] if sample.weight is None else [sample.weight]
        definitions = replace(self.definitions, given=job.columns(sample))
        texts = [*weight, *selections, *self.functions.texts.values(), *keys]
        with open_table(location, definitions.names(texts)) as source:
            facts, rng = FileFacts(source.size), generator(*seed)
            if source.rows == 0:  # such a part often has no types, or no columns
                yield facts, None
                return
            reader = Reader(source, definitions)
            weights = [reader.expression(text, f"--{self.side}-weight") for text in weight]
            tests = [reader.expression(text, "--select") for text in selections]
            further, facts.notes = self.functions.further_columns(reader), reader.notes
            yield facts, None
            for block in _blocks(source.batches(Wanted(list(reader.columns), keys))):
                own = reader.all_inputs(block) + [reader.values(w, block) for w in weights]
                others = [reader.named(name, block) for name in further]
                others += [reader.values(test, block) for test in tests]
                check_depth(own, others)
                held = _held(len(block), job.hold_out, rng)
                key = [(f"column {name!r} of {location}", block[name]) for name in keys]
                flat = Events([*own, *others, ("", held)], key).flattened(nan_for_none=True)
                arrays = iter([column[:] for column in flat.columns])
                columns = {name: next(arrays) for name in self.inputs}
                factors = next(arrays).astype(np.float64) if weights else None
                columns |= {name: next(arrays) for name in further}
                *flags, is_held = arrays
                # As two's complement, since NumPy would join signed and unsigned keys as floats.
                rows = Rows(columns, factors, [k[:].astype(np.uint64) for k in flat.keys], is_held)
                rows = rows.select(selected(flags, len(is_held))) if flags else rows
                facts.depth = max(depth(values) for _, values in own)
                facts.events += len(block)
                facts.held_events += int(held.sum())
                facts.objects += len(rows.is_held)
                facts.held_objects += int(rows.is_held.sum())
                yield facts, rows


def _held(n_events: int, share: float | None, rng: np.random.Generator) -> NDArray[np.bool_]:
    if not share:
        return np.zeros(n_events, bool)
    count = math.floor(round(share * n_events, 6) + rng.random())
    return np.asarray(rng.permutation(n_events) < count)


def _blocks(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    pending = None
    for batch in filter(len, batches):
        pending = (
            pa.concat_tables([pending, batch], promote_options="permissive") if pending else batch
        )
        while len(pending) >= _EVENTS:
            yield pending[:_EVENTS]
            pending = pending[_EVENTS:]
    if pending:
        yield pending
