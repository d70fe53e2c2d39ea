"""The second derivatives of a loss in the coefficients of effects: `Σ w h B Bᵀ` over the rows."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import combinations

import numpy as np

from pyqmap._training.additive.effects import Effect, State, contract
from pyqmap._training.additive.factors import Edge, Region
from pyqmap._training.additive.pool import Chunk, Pool
from pyqmap._training.additive.shrinkage import Evidence
from pyqmap._training.rows.sample import Floats


class Curvature:
    """Sums under one `precision`, which gives each row's second derivative `h`.

    They are taken on coarse cells, when first asked for. That changes the length of a step, but
    not the point where the steps end.
    """

    def __init__(self, pool: Pool, precision: Callable[[Chunk], Floats | float]) -> None:
        self.pool, self._precision = pool, precision
        self._blocks: dict[tuple[State, State], Floats] = {}
        self._own: dict[State, tuple[Floats, Floats]] = {}
        self._histograms: dict[State, Floats] = {}
        self._rows: dict[State, Floats] = {}
        self.screens: dict[State, list[Evidence]] = {}  # for each part, kept by `promising`
        [self.totals] = pool.total(lambda chunk: [self.weights(chunk).sum()])

    def weights(self, chunk: Chunk) -> Floats:
        """`w h` for each row."""
        return chunk.memo(self, lambda c: self.pool.positive_weights(c) * self._precision(c))

    def forget_all_but(self, edges: Collection[Edge]) -> None:
        """Free the sums at edges that have moved or gone."""
        known = {*self._own, *self._histograms, *self._rows}
        stale = {own for own in known if own != own[0].state or not set(own[0].edges) <= set(edges)}
        for state in stale:
            for cache in self._own, self._histograms, self._rows, self.screens:
                cache.pop(state, None)
        self._blocks = {key: own for key, own in self._blocks.items() if stale.isdisjoint(key)}

    def rows_within(self, effect: Effect) -> Floats:
        """For each sample, the effective number of rows that lie in all of the effect's regions."""
        regions = Effect(tuple(factor for factor in effect.factors if isinstance(factor, Region)))
        if regions.state not in self._rows:
            weights = self.pool.positive_weights
            [sums] = self.pool.total(lambda c: [regions.histogram(c, weights(c), coarse=True)])
            self._rows[regions.state] = sums[:, -1]
        return self._rows[regions.state]

    def histograms(self, effects: Sequence[Effect]) -> list[Floats]:
        """For each effect, the sums of `w h` as `[side, fine cell]`."""
        missing = [effect for effect in effects if effect.state not in self._histograms]
        for effect, sums in zip(missing, self._sums(missing, coarse=False), strict=True):
            self._histograms[effect.state] = sums
        return [self._histograms[effect.state] for effect in effects]

    def own(self, effects: Sequence[Effect]) -> list[tuple[Floats, Floats]]:
        """For each effect, its block `[side, i, j]`, and that with the constant, `[side, i]`."""
        missing = [effect for effect in effects if effect.state not in self._own]
        for effect, sums in zip(missing, self._sums(missing, coarse=True), strict=True):
            block = _own_block(effect, sums, coarse=True)
            self._own[effect.state] = block, effect.project(sums, coarse=True)
        return [self._own[effect.state] for effect in effects]

    def matrix(self, effects: Sequence[Effect]) -> Floats:
        """`[side, i, j]` over the coefficients of all these effects, in their order."""
        own = dict(zip(effects, self.own(effects), strict=True))
        pairs = [(a, b) for a, b in combinations(effects, 2) if a.factors and b.factors]
        self._add_blocks((a, b) for a, b in pairs if (a.state, b.state) not in self._blocks)
        ends = np.cumsum([effect.size for effect in effects])
        spans = {e: slice(end - e.size, end) for e, end in zip(effects, ends, strict=True)}
        matrix = np.empty((self.pool.sides, ends[-1], ends[-1]))
        for span, block in zip(spans.values(), self._diagonal(effects), strict=True):
            matrix[:, span, span] = block
        for first, second in combinations(effects, 2):
            key = first.state, second.state
            block = self._blocks[key] if first.factors else own[second][1][:, None]
            matrix[:, spans[first], spans[second]] = block
            matrix[:, spans[second], spans[first]] = block.swapaxes(1, 2)
        return matrix

    def _diagonal(self, effects: Sequence[Effect]) -> list[Floats]:
        """Each effect's own block, raised to at least its sum on fine cells.

        Rows can crowd one corner of a coarse cell, where a step would overshoot and diverge.
        """
        missing = [e for e in effects if (e.state, e.state) not in self._blocks]
        sums = zip(missing, self.own(missing), self.histograms(missing), strict=True)
        for effect, (block, _), histograms in sums:
            fine = _own_block(effect, histograms, coarse=False)
            self._blocks[effect.state, effect.state] = _at_least(block, fine)
        return [self._blocks[effect.state, effect.state] for effect in effects]

    def _add_blocks(self, missing: Iterable[tuple[Effect, Effect]]) -> None:
        pairs = list(missing)
        if not pairs:
            return
        joints = [Effect(first.factors + second.factors) for first, second in pairs]

        def blocks(chunk: Chunk) -> list[Floats]:
            weights = self.weights(chunk)
            return [j.project(j.histogram(chunk, weights, True)[None], True) for j in joints]

        for (first, second), sums in zip(pairs, self.pool.total(blocks), strict=True):
            block = sums.reshape(len(sums), first.size, second.size)
            self._blocks[first.state, second.state] = block
            self._blocks[second.state, first.state] = block.swapaxes(1, 2)

    def _sums(self, effects: Sequence[Effect], coarse: bool) -> list[Floats]:
        if not effects:
            return []
        return self.pool.total(lambda c: [e.histogram(c, self.weights(c), coarse) for e in effects])


def _at_least(first: Floats, second: Floats) -> Floats:
    """Symmetric matrices that in no direction are less than either of these."""
    excess, directions = np.linalg.eigh(second - first)
    return np.asarray(
        first + directions * np.maximum(excess, 0)[:, None] @ directions.swapaxes(1, 2)
    )


def _own_block(effect: Effect, histograms: Floats, coarse: bool) -> Floats:
    """`[side, i, j]`, from the mean products of the basis functions within each cell."""
    products = [f.coarse_products if coarse else f.products for f in effect.factors]
    block = contract(histograms, products).reshape(-1, *(own.shape[1] for own in products))
    for index, factor in enumerate(effect.factors):
        block = block.take(factor.product_of, axis=2 * index + 1)
    axes = np.arange(1, block.ndim)
    return block.transpose(0, *axes[::2], *axes[1::2]).reshape(-1, effect.size, effect.size)
