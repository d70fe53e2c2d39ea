"""Count the events that a map does not cover, and put that into words."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine.backends import glance_at
from pyqmap._engine.interface import Doubles, Vectors
from pyqmap._extension import has_extension
from pyqmap._model import Column, Intervals, Model
from pyqmap._model.provenance import definitions

Flags = NDArray[np.bool_]

FEWEST_JUDGED = 100  # events. The share of fewer says little, and their call has no time for it.

_MOST_UNCOVERED = 0.1  # of the events, above which `map_events` warns
_SPREAD_ROWS = 1024  # At least. They give a share of 10% to within one point.
_LONGEST_STEP = 1009  # A table of many millions can afford more of them.
_PIECE = 1 << 16
_MOST_NAMED = 3


@dataclass
class Uncovered:
    """A count of the events with finite inputs, and of those that a map does not cover."""

    events: int = 0
    count: int = 0
    by_input: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Uncovered") -> "Uncovered":
        by_input = self.by_input + other.by_input
        return Uncovered(self.events + other.events, self.count + other.count, by_input)

    @property
    def share(self) -> float:
        return self.count / max(self.events, 1)

    @property
    def chief_inputs(self) -> list[str]:
        """The few inputs that are most to blame."""
        most = self.by_input.most_common(_MOST_NAMED)
        return [name for name, count in most if 10 * count >= most[0][1]]


class SpreadRows:
    """Rows at even steps through a table's inputs, which are noted as the chunks go by."""

    def __init__(self, n_inputs: int, size: int) -> None:
        self.step = min(size // _SPREAD_ROWS, _LONGEST_STEP) or 1
        while math.gcd(self.step, 2 * 3 * 5) > 1:  # or it could follow a pattern of the rows
            self.step -= 1
        self.values: Doubles = np.empty((n_inputs, -(-size // self.step)))

    def note(self, start: int, inputs: Vectors) -> None:
        """`inputs` have the rows from `start` on."""
        first = -(-start // self.step)
        for noted, chunk in zip(self.values, inputs, strict=True):
            values = chunk[-start % self.step :: self.step]
            noted[first : first + len(values)] = values


class Coverage:
    """What a model covers. Columns are flat, in the order of its inputs, with codes for labels."""

    def __init__(self, model: Model) -> None:
        self._model, self._names = model, model.inputs
        self._inputs = list(zip(model.covered, model.circles, strict=True))
        self._glance: Any = None

    def covers(self, columns: Sequence[Column]) -> Flags:
        covered = np.empty(len(columns[0]), bool)
        for start in range(0, len(covered), _PIECE):
            rows = slice(start, start + _PIECE)
            covered[rows] = np.all(self._by_input([own[rows] for own in columns]), axis=0)
        return covered

    def count(self, columns: Sequence[NDArray[Any]], missing: Flags | None = None) -> Uncovered:
        """Events that are `missing` or not finite get no correction, so they do not count."""
        counts = np.all([np.isfinite(own) for own in columns], axis=0)
        if missing is not None:
            counts &= ~missing
        lacks = ~self._by_input(columns) & counts
        by_input = Counter(dict(zip(self._names, map(_how_many, lacks), strict=True)))
        return Uncovered(_how_many(counts), _how_many(lacks.any(axis=0)), +by_input)

    def seems_covered(self, table: dict[str, Any]) -> bool:
        """True if a quick look at NumPy's vectors shows that there is little to count."""
        if self._glance is None:
            if not has_extension():
                return False
            self._glance = glance_at(self._model)
        return self._glance.seems_covered(table, self._names)  # type: ignore[no-any-return]

    def words_on(self, spread: SpreadRows, is_missing: Callable[[slice], Flags | None]) -> str:
        """The warning of `map_events`, if any. It has no count, so that Python shows it once."""
        if self.seems_covered(dict(zip(self._names, spread.values, strict=True))):
            return ""
        found = self.count(list(spread.values), is_missing(slice(None, None, spread.step)))
        if found.share <= _MOST_UNCOVERED or found.events * spread.step < FEWEST_JUDGED:
            return ""
        causes = ", ".join(self.describe(own) for own in self._names if own in found.chief_inputs)
        return (
            f"over {_MOST_UNCOVERED:.0%} of the events are unlike the map's training events in "
            f"{causes}, and are corrected by extrapolation; check that the units and the "
            "definitions are those of the fit. QuantileMap.covers tells which events these are"
        )

    def describe(self, name: str) -> str:
        """Such as "'eta' (the map defines it as 'abs(eta)', and covers 0 to 2.5)"."""
        words = f"covers {self.words_for(name)}"
        if (text := definitions(self._model).get(name, name)) != name:
            words = f"defines it as {text!r}, and {words}"
        return f"{name!r} (the map {words})"

    def words_for(self, name: str) -> str:
        """The covered values of one input."""
        place, controls = self._names.index(name), self._model.controls
        labels = controls[place].labels if place < len(controls) else None
        return in_words(self._inputs[place][0], labels)

    def _by_input(self, columns: Sequence[NDArray[Any]]) -> Flags:
        pairs = zip(self._inputs, columns, strict=True)
        return np.array([intervals.hold(values, circle) for (intervals, circle), values in pairs])


def in_words(intervals: Intervals, labels: Sequence[str] | None = None) -> str:
    """Such as "0 to 4 and 6 to 9", or for a category "all but '2024'"."""
    if labels is not None:
        is_held = intervals.hold(np.arange(len(labels)))
        lacking = [f"{labels[code]!r:.60}" for code in np.flatnonzero(~is_held).tolist()]
        if len(lacking) > _MOST_NAMED:
            lacking[_MOST_NAMED:] = [f"{len(lacking) - _MOST_NAMED:,} more"]
        return f"all labels but {', '.join(lacking)}" if lacking else "all labels"
    if intervals == Intervals():
        return "any value"
    pairs = intervals.pairs
    if len(pairs) > _MOST_NAMED:
        return f"{_span(pairs[0, 0], pairs[-1, 1])}, with {len(pairs) - 1:,} gaps"
    return " and ".join(_span(low, high) for low, high in pairs) or "no value"


def _span(low: float, high: float) -> str:
    """With four digits, or with more if the ends are large beside their distance."""
    if low == high:
        return f"{low:.12g}"
    size = max(abs(low), abs(high))
    digits = 4 + int(max(math.log10(size / (high / 2 - low / 2 or size)), 0))
    return f"{low:.{digits}g} to {high:.{digits}g}"


def _how_many(flags: Flags) -> int:
    return int(np.count_nonzero(flags))
