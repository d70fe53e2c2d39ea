"""The joint Gaussian posterior of a function's coefficients, and the choice of each one's prior."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyqmap._training import constants
from pyqmap._training.learner import Floats
from pyqmap._training.shared.effects import CONSTANT, Effect
from pyqmap._training.shared.shrinkage import Shrinkage

Block = tuple[Effect, int]  # an effect, in the common part or in the difference

_JITTER = 1e-13  # a few hundred roundings: keeps the precision invertible when priors are vast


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
        self._information, self._score = information, score
        starts = np.cumsum([0, *(effect.size for effect in effects)])
        self.spans = {
            (effect, part): slice(first + start, first + start + effect.size)
            for part, first in enumerate(range(0, len(score), starts[-1]))
            for effect, start in zip(effects, starts, strict=False)
        }
        self.priors: dict[Block, Floats] = {}
        # In terms of z, whose entries belong to the blocks in `_owners`:
        self._owners = np.empty(0, int)
        self._coupling = np.empty((len(score), 0))  # information @ prior
        self._precision, self._z_score = np.empty((0, 0)), np.empty(0)
        for (effect, part), span in self.spans.items():
            if effect == CONSTANT:
                self._add((effect, part), constants.FREE / np.sqrt(information[span, span]))
        for block, prior in priors.items():
            self._add(block, prior)

    def judge(self, block: Block, needed_evidence: float) -> float:
        """Choose a block's prior, given those of all the others, or drop it. Returns evidence."""
        self._remove(block)
        span, priors = self.spans[block], block[0].priors[block[1]]
        own, coupling = self._information[span, span], self._coupling[span]
        explained = np.linalg.solve(self._precision, coupling.T).T
        information = own - explained @ coupling.T  # what the other blocks leave of each
        score = self._score[span] - explained @ self._z_score
        belief = Shrinkage(priors, information, own).belief(score)
        if belief.evidence > needed_evidence and belief.prior.size:
            self._add(block, belief.prior)
        return belief.evidence

    def add_slopes(self, blocks: Sequence[Block]) -> list[Block]:
        """Give a free straight line to each of these curves that has no prior, and return those."""
        missing = [block for block in blocks if block not in self.priors]
        for effect, part in missing:
            line, span = effect.priors[part][0, :, :1], self.spans[effect, part]
            if (information := (line.T @ self._information[span, span] @ line).item()) > 0:
                self._add((effect, part), line * (constants.FREE_SLOPE / np.sqrt(information)))
        return missing

    def mean(self) -> Floats:
        z = np.linalg.solve(self._precision, self._z_score)
        mean = np.zeros(len(self._score))
        for block, prior in self.priors.items():
            span = self.spans[block]
            mean[span] = prior @ z[self._owners == span.start]
        return mean

    def _add(self, block: Block, prior: Floats) -> None:
        span = self.spans[block]
        coupling = self._information[:, span] @ prior
        cross, own = prior.T @ self._coupling[span], prior.T @ coupling[span]
        own += np.diag(1 + _JITTER * np.diag(own))
        self._precision = np.block([[self._precision, cross.T], [cross, own]])
        self._coupling = np.hstack([self._coupling, coupling])
        self._z_score = np.append(self._z_score, prior.T @ self._score[span])
        self._owners = np.append(self._owners, np.full(prior.shape[1], span.start))
        self.priors[block] = prior

    def _remove(self, block: Block) -> None:
        if self.priors.pop(block, None) is not None:
            kept = self._owners != self.spans[block].start
            self._precision = self._precision[kept][:, kept]
            self._coupling, self._z_score = self._coupling[:, kept], self._z_score[kept]
            self._owners = self._owners[kept]
