"""The default fit's network, once trained: what it gives for some rows, and as parts of a map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyqmap._model import Network, Part, Sum, Term, Warp
from pyqmap._training.additive.pool import Chunk
from pyqmap._training.flexible.layers import Layers, Singles
from pyqmap._training.flexible.mixture import Mixed, Mixture
from pyqmap._training.rows.batches import cached_blocks
from pyqmap._training.rows.sample import Floats, StageRows
from pyqmap._training.start.transforms import BrokenLine


@dataclass(frozen=True, eq=False)
class Flexible:
    """A trained network. Its last array of `weights` holds the mixture's slopes."""

    layers: Layers
    mixture: Mixture
    weights: Sequence[Singles]

    def outputs(self, features: Floats, sides: np.ndarray) -> Singles:
        blocks = cached_blocks(len(sides))
        ways = (self.layers.forward(self.weights[:-1], features[b], sides[b]) for b in blocks)
        return np.hstack([way.outputs for way in ways])

    def last_layer(self, features: Floats) -> Singles:
        """`[unit, row]`: what the heads read."""
        sides = np.zeros(len(features), np.intp)
        blocks = cached_blocks(len(sides))
        ways = (self.layers.forward(self.weights[:-1], features[b], sides[b]) for b in blocks)
        return np.hstack([way.inputs[-1][:-1] for way in ways])

    def head(self, weights: Floats) -> Network:
        """A further head on the map's trunk."""
        _, network = self._heads[0][0]
        return replace(network, weight=weights.astype(np.float32))

    def of_chunk(self, chunk: Chunk) -> Singles:
        return chunk.memo(self, lambda c: self.outputs(c.features, np.full(len(c), c.side)))

    def places(self, chunk: Chunk) -> Floats:
        """`Σ w_m T_m(t)` for each row, where `t` is the chunk's value."""
        return np.asarray(chunk.values + self.mixture.unit * self._mixed(chunk).move.astype(float))

    def moved(self, side: int, rows: StageRows) -> StageRows:
        """The rows, with each value replaced by what `places` would give for it."""
        outputs = self.outputs(rows.features, np.full(len(rows), side))
        placed = self.mixture.placed(rows.values, rows.values, rows.values)
        move = self.mixture.mixed(self.weights[-1], outputs, placed).move
        return replace(rows, values=rows.values + self.mixture.unit * move.astype(float))

    def log_slopes(self, chunk: Chunk) -> Floats:
        """The logarithm of the derivative of `places` in each row's value."""
        return np.asarray(np.log(self._mixed(chunk).slope), float)

    @property
    def offsets(self) -> tuple["_Output", "_Output"]:
        """The network's terms in the location and in the log width."""
        return _Output(self, 0, self.mixture.unit), _Output(self, 1, 1.0)

    def warp(self, side: int, line: BrokenLine, parts: list[Part]) -> Warp:
        """One sample's warp: the trial's `line`, and then the mixture."""
        values = np.union1d(line.values, line.undo(self.mixture.knots))
        places = line.apply(values)
        rows = self.mixture.placed(places, places, places)
        slopes, starts = (own[:, rows.cells] for own in self.mixture.lines(self.weights[-1]))
        tables = places + self.mixture.unit * (starts + (slopes - 1.0) * rows.within).astype(float)
        highest = np.maximum.accumulate(tables, axis=1)  # float32 may have left two points equal
        is_new = np.append(True, (tables[:, 1:] > highest[:, :-1]).all(axis=0))
        weights = (
            replace(self.exported(side, 2 + k, parts), link="exp") for k in range(len(tables))
        )
        return Warp(
            tuple(values[is_new].tolist()),
            tuple(map(tuple, tables[:, is_new].tolist())),
            tuple(weights),
        )

    def exported(self, side: int, output: int, parts: list[Part], factor: float = 1.0) -> Sum:
        bias, network = self._heads[side][output]
        parts.append(network)
        return Sum(factor * bias, (Term(len(parts) - 1, factor),))

    @cached_property
    def _heads(self) -> list[list[tuple[float, Network]]]:
        """`[sample][output]`. It is made once, so that all of them share one trunk."""
        return self.layers.exported(self.weights[:-1])

    def _mixed(self, chunk: Chunk) -> Mixed:
        rows = self.mixture.placed(chunk.values, chunk.values, chunk.values)
        return self.mixture.mixed(self.weights[-1], self.of_chunk(chunk), rows)


class _Output(NamedTuple):
    """An `Offset` of an additive function."""

    flexible: Flexible
    number: int
    factor: float

    def __call__(self, chunk: Chunk) -> Floats:
        return self.factor * np.asarray(self.flexible.of_chunk(chunk)[self.number], np.float64)

    def exported(self, side: int, parts: list[Part]) -> Sum:
        return self.flexible.exported(side, self.number, parts, self.factor)

    def basis(self, features: Floats) -> Singles:
        return self.flexible.last_layer(features)

    def part(self, coefficients: Floats) -> Network:
        return self.flexible.head(coefficients)
