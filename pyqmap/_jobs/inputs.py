"""From a file's columns to a map's inputs, and to what is computed beside them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from pyqmap._expressions import Expression, of_column, parse, presence_of, truth
from pyqmap._files.csv_cells import is_number
from pyqmap._files.source import Refusal, Source, Wanted
from pyqmap._jobs.record import recorded_keys
from pyqmap._map import QuantileMap
from pyqmap._tables.events import places_of
from pyqmap._tables.formulas import evaluated
from pyqmap._tables.numbers import Labelled
from pyqmap._tables.text import constant_column


@dataclass(frozen=True)
class Definitions:
    """The texts that give a map's inputs. One without a text is the column of its own name."""

    inputs: Sequence[str]
    given: Mapping[str, str]
    remembered: Mapping[str, str] = field(default_factory=dict)  # by the map
    # What only some of the samples had, in the job that made the map.
    unshared: Mapping[str, str] = field(default_factory=dict)
    categories: Collection[str] = ()  # the inputs that are text
    undecided: Collection[str] = ()  # the controls that are text if a file has them so

    @classmethod
    def of_map(cls, qmap: QuantileMap, given: Mapping[str, str]) -> "Definitions":
        job = recorded_keys(qmap)
        samples = [*job.get("data", []), *job.get("sim", [])]
        unshared = {
            name: text
            for sample in samples
            for name, text in sample.column.items()
            if text != name and not is_constant(text)
        }
        return cls(qmap.inputs, given, job.get("column", {}), unshared, tuple(qmap._codebooks))

    def names(self, others: Iterable[str] = ()) -> list[str]:
        """What these texts and `others` might call a column, by which a CSV's header is found."""
        found = [*self.inputs]
        for text in *self.given.values(), *self.remembered.values(), *others:
            try:
                found += text, *parse(text, "").names
            except ValueError:
                found.append(text)
        return found


def is_constant(text: str) -> bool:
    try:
        return is_number(text) or not parse(text, "").names
    except ValueError:
        return False


class InputReader:
    """The inputs of one file. It notes each column that an expression names, to read no others."""

    def __init__(self, source: Source, definitions: Definitions) -> None:
        self.source = source
        self.columns: dict[str, None] = {}
        self._in_formulas: dict[str, None] = {}  # those of them that something is computed from
        self._labels: set[str] = set()  # those that must hold text
        self._may_be_labels: set[str] = set()
        self.notes: list[str] = []  # warnings, which may have to travel from a cluster
        self.inputs: dict[str, Expression] = {}  # none yet, so a definition names only columns
        inputs = {name: self._input(name, definitions) for name in definitions.inputs}
        self.inputs, plain = inputs, dict[str, str]()
        for name in definitions.categories:
            self._labels.update(inputs[name].outcomes)
        for name in definitions.undecided:
            self._may_be_labels.update(inputs[name].outcomes)
        # The places of the inputs that may be text.
        self.texts = places_of([*definitions.categories, *definitions.undecided], list(inputs))
        for name, own in inputs.items():
            if own.column and (other := plain.setdefault(source.find(own.column), name)) != name:
                raise ValueError(f"`column` reads both {other!r} and {name!r} from {own.column!r}")

    def _input(self, name: str, definitions: Definitions) -> Expression:
        place, argument = f"`column[{name!r}]`", f"`column={{{name!r}: ...}}`"
        if (text := definitions.given.get(name)) is not None:
            try:
                return self.expression(text, place)
            except ValueError as error:
                may_be_text = name in definitions.categories or name in definitions.undecided
                if may_be_text and re.fullmatch(r"[\w-]+", text):
                    raise ValueError(
                        f"{error} (if it is a label, it needs quotes of its own: \"'{text}'\")"
                    ) from None
                raise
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
                f"{name} = {definitions.unshared[name]}; say what it is here with {argument}"
            )
        try:
            self.source.find(name)
        except Refusal as error:
            raise Refusal(f"{error} (or define it with {argument})") from None
        return self.expression(name, place)

    def parsed(self, text: str, place: str, is_selection: bool = False) -> Expression:
        is_column = self.source.has(text)
        return of_column(text, place) if is_column else parse(text, place, is_selection)

    def expression(self, text: str, place: str, is_selection: bool = False) -> Expression:
        """A name is the file's column, or else an input."""
        try:
            expression = self.parsed(text, place, is_selection)
        except ValueError as error:
            if similar := self.source.similar(text):
                raise ValueError(f"{error}; or {similar}") from None
            raise
        self.need(expression.names, expression)
        return expression

    def need(self, names: Sequence[str], expression: Expression) -> None:
        """Note the columns to read for these names. An input that the file lacks needs none."""
        inputs = [name for name in names if name in self.inputs and not self.source.has(name)]
        if not expression.column:
            self._in_formulas |= {own: None for name in inputs for own in self.inputs[name].names}
        for name in names:
            behind = self.inputs[name].outcomes if name in inputs else [name]
            if name in expression.texts:
                self._labels.update(behind)
            if name in expression.compared:
                self._may_be_labels.update(behind)
        names = [name for name in names if name not in inputs]
        for name in names:
            try:
                self.source.find(name)
            except Refusal as error:
                raise Refusal(f"{expression.label}: {error}") from None
        self.columns |= dict.fromkeys(names)
        if not expression.column:
            self._in_formulas |= dict.fromkeys(names)

    def wanted(self, keys: Sequence[str]) -> Wanted:
        """The columns that all expressions so far have named, and the keys."""
        others = [name for name in self.columns if name not in self._labels]
        return Wanted(
            numbers=[name for name in others if name not in self._may_be_labels],
            integers=keys,
            labels=[name for name in self.columns if name in self._labels],
            numbers_or_labels=[name for name in others if name in self._may_be_labels],
            exact=list(self._in_formulas),
        )

    def values(self, expression: Expression, batch: pa.Table) -> Labelled:
        """A column with the lists of those that it names, and with their nulls."""
        given = [self.named(name, batch) for name in expression.names]
        if expression.column:
            return given[0]
        label = f"{expression.label} of {self.source.location}"
        if not given:
            return label, constant_column(expression({}), len(batch))
        return label, evaluated(expression, given)

    def presence(self, name: str, batch: pa.Table) -> Labelled:
        """A column with the lists and the nulls of this one, and true in place of each value."""
        return self.values(presence_of(name), batch)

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
