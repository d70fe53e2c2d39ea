"""The joint Gaussian posterior of a function's coefficients, and the choice of each one's prior."""

from collections.abc import Mapping, Sequence

import numpy as np

from pyqmap._training.learner import Floats
from pyqmap._training.shared.effects import Effect
from pyqmap._training.shared.shrinkage import Shrinkage

Block = tuple[Effect, int]  # an effect, in the common part or in the difference


class Posterior:
    """The log likelihood is `score·θ - θ·information·θ/2`, for θ numbered by part and effect.

    `priors[block] @ z`, with `z` standard normal, is a block's prior. One without a prior is zero.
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
        self._precision, self._pull = np.empty((0, 0)), np.empty(0)
        for block, prior in priors.items():
            self._add(block, prior)

    def judge(self, block: Block, needed_evidence: float) -> None:
        """Choose a block's prior, given those of all the others, or drop the block."""
        self._remove(block)
        span, priors = self.spans[block], block[0].priors[block[1]]
        own, coupling = self._information[span, span], self._coupling[span]
        explained = np.linalg.solve(self._precision, coupling.T).T
        information, score = own - explained @ coupling.T, self._score[span] - explained @ self._pull
        rounding = 1e-10 * np.einsum("pik,pik->p", priors, own @ priors)[:, None]
        belief = Shrinkage(priors, information, rounding).belief(score)
        if belief.evidence > needed_evidence and belief.prior.size:
            self._add(block, belief.prior)

    def mean(self) -> Floats:
        z = np.linalg.solve(self._precision, self._pull)
        mean = np.zeros(len(self._score))
        for block, prior in self.priors.items():
            span = self.spans[block]
            mean[span] = prior @ z[self._owners == span.start]
        return mean

    def _add(self, block: Block, prior: Floats) -> None:
        span = self.spans[block]
        coupling = self._information[:, span] @ prior
        cross, own = prior.T @ self._coupling[span], prior.T @ coupling[span]
        own += np.diag(1 + 1e-13 * np.diag(own))
        self._precision = np.vstack([np.hstack([self._precision, cross.T]), np.hstack([cross, own])])
        self._coupling = np.hstack([self._coupling, coupling])
        self._pull = np.append(self._pull, prior.T @ self._score[span])
        self._owners = np.append(self._owners, np.full(prior.shape[1], span.start))
        self.priors[block] = prior

    def _remove(self, block: Block) -> None:
        if self.priors.pop(block, None) is not None:
            kept = self._owners != self.spans[block].start
            self._precision = self._precision[kept][:, kept]
            self._coupling, self._pull = self._coupling[:, kept], self._pull[kept]
            self._owners = self._owners[kept]
