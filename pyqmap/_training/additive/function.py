"""A function of the inputs for each sample, held as a common part and a difference."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Part, Sum
from pyqmap._training.additive.effects import CONSTANT, Effect
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.flexible.boosting import BoostedTrees
from pyqmap._training.rows.cells import add_from_table
from pyqmap._training.rows.many import ManyValues
from pyqmap._training.rows.sample import Floats
from pyqmap._training.values.table import ValueTable


class Boost(NamedTuple):
    """Trees in one part of a function."""

    trees: BoostedTrees
    part: int


class Offset(Protocol):
    """A term of a function that was fitted before its effects, and stays as it is."""

    def __call__(self, chunk: Chunk) -> Floats: ...
    def exported(self, side: int, parts: list[Part]) -> Sum:
        """Its value for one sample. The parts that it needs join `parts`."""

    def basis(self, features: Floats) -> NDArray[np.float32]:
        """`[function, row]`: the functions of which it is a weighted sum."""

    def part(self, coefficients: Floats) -> Part:
        """Another such sum."""


class _MemoKey:
    """An object under which a chunk remembers a result, for as long as the object lives."""


@dataclass(frozen=True, eq=False)
class AdditiveFunction:
    """Sample `s` has `Σ loadings[s, part] * (that part's tables and trees) + offset + by_value`.

    Part 0 is what the samples have in common, and part 1 is the data minus the simulation.
    """

    loadings: Floats  # [side, part]
    tables: Mapping[Effect, Floats]  # [part, fine cell]; that of CONSTANT is always there
    boosts: tuple[Boost, ...] = ()
    offset: Offset | None = None
    by_value: Mapping[ManyValues, ValueTable] = field(default_factory=dict)
    _exp: _MemoKey = field(default_factory=_MemoKey, init=False)

    @property
    def constants(self) -> Floats:
        """The constant term of each sample."""
        return np.asarray(self.loadings @ self.tables[CONSTANT][:, 0])

    @property
    def varies(self) -> bool:
        return len(self.tables) > 1 or bool(self.boosts) or bool(self.by_value)

    @property
    def difference_varies(self) -> bool:
        in_tables = any(table[1:].any() for effect, table in self.tables.items() if effect.factors)
        in_tables |= any(np.diff(own.means, axis=0).any() for own in self.by_value.values())
        return in_tables or any(part for _, part in self.boosts) or self.offset is not None

    def inputs_of(self, part: int) -> set[int]:
        """Those that the effects in one part read. A lone sample's difference reads none."""
        effects = (effect for effect, table in self.tables.items() if table[part : part + 1].any())
        return {feature for effect in effects for feature in effect.features}

    @cached_property
    def steady(self) -> "AdditiveFunction":
        """The same function, without the jitter of its terms for each value."""
        by_value = {control: replace(own, jitters=False) for control, own in self.by_value.items()}
        return replace(self, by_value=by_value)

    def __call__(self, chunk: Chunk) -> Floats:
        return chunk.memo(self, self.evaluate)

    def exp(self, chunk: Chunk) -> Floats:
        return chunk.memo(self._exp, lambda c: np.exp(np.clip(self(c), -200, 200)))

    def evaluate(self, chunk: Chunk) -> Floats:
        values = np.full(len(chunk), self.constants[chunk.side])
        for effect, table in self._by_side.items():
            add_from_table(*effect.cells(chunk, coarse=False), table[chunk.side], values)
        for trees, part in self.boosts:
            values += self.loadings[chunk.side, part] * trees(chunk)
        for of_values in self.by_value.values():
            values += of_values(chunk)
        return values + self.offset(chunk) if self.offset else values

    @cached_property
    def _by_side(self) -> dict[Effect, Floats]:
        return {e: self.loadings @ table for e, table in self.tables.items() if e.factors}


def loadings_for(precisions: Floats) -> Floats:
    """`[side, part]`, such that the common part is the samples' mean under these precisions."""
    if len(precisions) == 1:
        return np.ones((1, 1))
    data_share = precisions[1] / precisions.sum()
    return np.array([[1, -data_share], [1, 1 - data_share]])
