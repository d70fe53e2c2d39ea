"""From a file's columns to a map's inputs, and to what is computed beside them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from pyqmap._cli import expressions, job_file
from pyqmap._cli.expressions import Expression
from pyqmap._cli.files import Refusal, Source
from pyqmap._cli.files.cells import is_number
from pyqmap._cli.operations import truth
from pyqmap._map import QuantileMap
from pyqmap._tables import Events
from pyqmap._tables.libraries import library_of
from pyqmap._tables.lists import to_awkward

Labelled = tuple[str, Any]


@dataclass(frozen=True)
class Definitions:
    """The texts that give a map's inputs. One without a text is the column of its own name."""

    inputs: Sequence[str]
    given: Mapping[str, str]
    remembered: Mapping[str, str] = field(default_factory=dict)  # by the map
    unshared: Mapping[str, str] = field(default_factory=dict)  # one sample's, in the map's job

    @classmethod
    def of_map(cls, qmap: QuantileMap, given: Mapping[str, str]) -> "Definitions":
        job = job_file.of_map(qmap)
        samples = [*job.get("data", []), *job.get("sim", [])]
        unshared = {
            name: text
            for sample in samples
            for name, text in sample.get("column", {}).items()
            if text != name and not is_number(text)
        }
        return cls(qmap.inputs, given, job.get("column", {}), unshared)

    def names(self, others: Iterable[str] = ()) -> list[str]:
        """What these texts and `others` might call a column, by which a CSV's header is found."""
        found = [*self.inputs]
        for text in *self.given.values(), *self.remembered.values(), *others:
            try:
                found += text, *expressions.parse(text, "").names
            except ValueError:
                found.append(text)
        return found


class Reader:
    """The inputs of one file. It notes each column that an expression names, to read no others."""

    def __init__(self, source: Source, definitions: Definitions) -> None:
        self.source = source
        self.columns: dict[str, None] = {}
        self.notes: list[str] = []  # warnings, which may have to travel from a cluster
        self.inputs: dict[str, Expression] = {}
        inputs = {name: self._input(name, definitions) for name in definitions.inputs}
        self.inputs, plain = inputs, dict[str, str]()
        for name, own in inputs.items():
            if own.column and (other := plain.setdefault(source.find(own.column), name)) != name:
                raise ValueError(f"--column reads both {other!r} and {name!r} from {own.column!r}")

    def _input(self, name: str, definitions: Definitions) -> Expression:
        place = f"--column {name}"
        if name in definitions.given:
            return self.expression(definitions.given[name], place)
        if (text := definitions.remembered.get(name)) is not None:
            try:
                return self.expression(text, f"the map's {name} =")
            except ValueError:
                if not self.source.has(name):
                    raise
            self.notes.append(
                f"a file lacks the columns of {name} = {text}, from which the map was fitted, "
                f"so its column {name!r} is used"
            )
        elif name in definitions.unshared:
            self.notes.append(
                f"the column {name!r} is used as it is, though some of the map's samples had "
                f"{name} = {definitions.unshared[name]}; say what it is here with {place}=..."
            )
        try:
            self.source.find(name)
        except Refusal as error:
            raise Refusal(f"{error} (or define it with {place}=...)") from None
        return self.expression(name, place)

    def parsed(self, text: str, place: str) -> Expression:
        is_column = self.source.has(text)
        return (expressions.of_column if is_column else expressions.parse)(text, place)

    def expression(self, text: str, place: str) -> Expression:
        """A name is the file's column, or else an input."""
        try:
            expression = self.parsed(text, place)
        except ValueError as error:
            if similar := self.source.similar(text):
                raise ValueError(f"{error}; or {similar}") from None
            raise
        self.need(expression.names, expression)
        return expression

    def need(self, names: Iterable[str], expression: Expression) -> None:
        names = [name for name in names if self.source.has(name) or name not in self.inputs]
        for name in names:
            try:
                self.source.find(name)
            except Refusal as error:
                raise Refusal(f"{expression.label}: {error}") from None
        self.columns |= dict.fromkeys(names)

    def values(self, expression: Expression, batch: pa.Table) -> Labelled:
        """A column with the lists of those that it names, and with their nulls."""
        given = [self.named(name, batch) for name in expression.names]
        if expression.column:
            return given[0]
        label = f"{expression.label} of {self.source.location}"
        if not given:
            return label, np.full(len(batch), expression({}))
        # As an awkward array, a flat column keeps its type and its nulls, as lists do.
        given = [
            (n, to_awkward(v, n) if getattr(v, "null_count", 0) and not depth(v) else v)
            for n, v in given
        ]
        try:
            flat = Events(given, []).flattened()
        except ValueError as error:
            raise ValueError(f"{expression.label}: {error}") from None
        result = expression({n: c[:] for n, c in zip(expression.names, flat.columns, strict=True)})
        [column] = flat.restore([result], len(given) - 1)
        if library_of(column) == "awkward":
            import awkward as ak

            column = ak.to_arrow(column, extensionarray=False)
        return label, column

    def named(self, name: str, batch: pa.Table) -> Labelled:
        if name in self.columns:
            return f"column {name!r} of {self.source.location}", batch[name]
        return self.values(self.inputs[name], batch)

    def all_inputs(self, batch: pa.Table) -> list[Labelled]:
        return [self.values(expression, batch) for expression in self.inputs.values()]


def check_depth(rows: Sequence[Labelled], others: Sequence[Labelled]) -> None:
    """Refuse lists that would repeat each row of the inputs."""
    for label, values in others:
        if depth(values) > max(depth(own) for _, own in rows):
            raise ValueError(
                f"{label} has several values where the map's inputs have one; "
                "use columns of the same collection, or of the whole event"
            )


def depth(values: Any) -> int:
    kind, count = getattr(values, "type", None), 0
    while hasattr(kind, "value_field"):
        kind, count = kind.value_type, count + 1  # type: ignore[union-attr]
    return count


def selected(columns: Iterable[Any], size: int) -> Any:
    """The rows that pass every selection. A missing value passes none."""
    return np.logical_and.reduce([np.ones(size, bool), *(truth(column[:]) for column in columns)])
