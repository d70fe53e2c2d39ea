"""The joint Gaussian posterior of a function's coefficients, and the choice of each one's prior."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.effects import CONSTANT, Effect
from pyqmap._training.additive.shrinkage import Shrinkage
from pyqmap._training.rows.sample import Floats

Block = tuple[Effect, int]  # an effect, in the common part or in the difference

_JITTER = 1e-13  # a few hundred roundings: keeps the precision invertible when priors are vast


class _Likelihood(NamedTuple):
    """The likelihood of some blocks, once the others are integrated out under their priors."""

    spans: Mapping[Block, slice]
    information: Floats
    score: Floats


class Posterior:
    """The log likelihood is `score·θ - θ·information·θ/2`, for θ numbered by part and effect.

    `priors[block] @ z`, with `z` standard normal, is a block's prior. One without a prior is zero,
    but for the constants, which are free.
    """

    def __init__(
        self,
        effects: Sequence[Effect],
        information: Floats,
        score: Floats,
        priors: Mapping[Block, Floats],
    ) -> None:
        parts = len(score) // sum(effect.size for effect in effects)
        self.spans = _spans([(effect, part) for part in range(parts) for effect in effects])
        self._whole = _Likelihood(self.spans, information, score)
        constant = [(CONSTANT, part) for part in range(parts)]
        self.priors = {block: constants.FREE / np.sqrt(self._own(block)) for block in constant}
        self.priors |= priors

    def judge(
        self, blocks: Sequence[Block], needed_evidence: Callable[[Block], float]
    ) -> dict[Block, float]:
        """Choose each block's prior in turn, given those of all others, and return its evidence.

        A block with less than the evidence that it needs loses its prior, and so becomes zero.
        """
        return self._in_turn(blocks, self._whole, needed_evidence) if blocks else {}

    def allow(self, blocks: Sequence[Block], odds: float) -> None:
        """Give each block a prior whatever its evidence, with these odds that it is there."""
        if blocks:
            self._in_turn(blocks, self._whole, lambda block: -np.inf, odds)

    def try_slopes(
        self, blocks: Sequence[Block], needed_evidence: Callable[[Block], float]
    ) -> None:
        """Give a free slope to all of these curves that have no prior, and test them together.

        If their joint χ² is large enough, each is then judged. Otherwise all are dropped again.
        """
        lines = self.lines(blocks)
        if not lines:
            return
        among = self._only(list(lines), self._whole)
        self.priors |= lines
        _, precision, z_score = self._in_z(list(lines), among)
        if z_score @ np.linalg.solve(precision, z_score) > len(lines) + constants.SLOPES_CHI2:
            self._in_turn(list(lines), among, needed_evidence)
        else:
            self.priors = {block: own for block, own in self.priors.items() if block not in lines}

    def lines(self, blocks: Sequence[Block]) -> dict[Block, Floats]:
        """For each of these curves that has no prior, one that leaves a straight line free."""
        lines = {}
        for effect, part in (block for block in blocks if block not in self.priors):
            line = effect.priors[part][0, :, :1]
            if (information := (line.T @ self._own((effect, part)) @ line).item()) > 0:
                lines[effect, part] = line * (constants.FREE_SLOPE / np.sqrt(information))
        return lines

    def hold_back(self, information: Floats, start: Floats) -> None:
        """Add a measurement of each coefficient at `start`. The given matrix is changed."""
        self._whole.information[np.diag_indices(len(start))] += information
        self._whole.score[:] += information * start

    def mean(self) -> Floats:
        blocks = list(self.priors)
        _, precision, z_score = self._in_z(blocks, self._whole)
        z, mean = np.linalg.solve(precision, z_score), np.zeros(len(self._whole.score))
        for block, prior in self.priors.items():
            mean[self.spans[block]], z = prior @ z[: prior.shape[1]], z[prior.shape[1] :]
        return mean

    def root_of_covariance(self) -> Floats:
        """A matrix that turns standard normal numbers into errors of θ."""
        _, precision, _ = self._in_z(list(self.priors), self._whole)
        of_z = np.linalg.inv(np.linalg.cholesky(precision)).T
        root = np.zeros((len(self._whole.score), len(of_z)))
        for block, prior in self.priors.items():
            root[self.spans[block]], of_z = prior @ of_z[: prior.shape[1]], of_z[prior.shape[1] :]
        return root

    def by_effect(self, values: Floats) -> dict[Effect, Floats]:
        """From a number for each θ to each effect's `[part, coefficient]`."""
        found: dict[Effect, list[Floats]] = {}
        for (effect, _), span in self.spans.items():
            found.setdefault(effect, []).append(values[span])
        return {effect: np.array(parts) for effect, parts in found.items()}

    def _in_turn(
        self,
        blocks: Sequence[Block],
        among: _Likelihood,
        needed: Callable[[Block], float],
        odds: float = 1.0,
    ) -> dict[Block, float]:
        """`judge`, by halves, so that each half integrates out the other only once."""
        if len(blocks) < len(among.spans):
            among = self._only(blocks, among)
        if half := len(blocks) // 2:
            first = self._in_turn(blocks[:half], among, needed, odds)
            return first | self._in_turn(blocks[half:], among, needed, odds)
        [block] = blocks
        effect, part = block
        shrinkage = Shrinkage(effect.priors[part], among.information, self._own(block))
        evidence = shrinkage.evidence(among.score)
        self.priors.pop(block, None)
        if evidence > needed(block) and (prior := shrinkage.belief(among.score, odds).prior).size:
            self.priors[block] = prior
        return {block: evidence}

    def _own(self, block: Block) -> Floats:
        return self._whole.information[self.spans[block], self.spans[block]]

    def _only(self, kept: Sequence[Block], among: _Likelihood) -> _Likelihood:
        """The likelihood of the `kept` blocks, with the others of `among` integrated out."""
        spans = _spans(kept)
        places = np.concatenate(
            [np.arange(s.start, s.stop) for s in map(among.spans.__getitem__, kept)]
        )
        run = slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
        information, score = among.information[run][:, run], among.score[run]
        if others := [b for b in among.spans if b in self.priors and b not in spans]:
            coupling, precision, z_score = self._in_z(others, among)
            coupling = coupling[:, run]
            explained = np.linalg.solve(precision, coupling).T
            taken = explained @ coupling
            information = np.subtract(information, taken, out=taken)
            score = score - explained @ z_score
        return _Likelihood(spans, information, score)

    def _in_z(self, blocks: Sequence[Block], among: _Likelihood) -> tuple[Floats, Floats, Floats]:
        """For these blocks' `z`: the information between it and θ, its precision and its score."""
        terms = [(self.priors[block], among.spans[block]) for block in blocks]
        coupling = np.vstack([prior.T @ among.information[span] for prior, span in terms])
        precision = np.hstack([coupling[:, span] @ prior for prior, span in terms])
        sizes = [(self.priors[b] * (self._own(b) @ self.priors[b])).sum(axis=0) for b in blocks]
        precision[np.diag_indices_from(precision)] += 1 + _JITTER * np.concatenate(sizes)
        return coupling, precision, np.hstack([among.score[span] @ prior for prior, span in terms])


def _spans(blocks: Sequence[Block]) -> dict[Block, slice]:
    ends = np.cumsum([effect.size for effect, _ in blocks]).tolist()
    return {block: slice(end - block[0].size, end) for block, end in zip(blocks, ends, strict=True)}
