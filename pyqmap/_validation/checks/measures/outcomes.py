"""One sample's weights on either side of a cut, and the noise of their shares."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._validation.samples.noise import share_variance
from pyqmap._weighted import Numbers

# An outcome's events are described as if it had this many more, of the sample's typical weight.
# Otherwise a few events of small weight would make its share look precise.
_PRIOR_EVENTS = 5


class SquaredWeights(NamedTuple):
    """The sum of an outcome's squared weights to expect, in a sample whose weights add up to 1.

    It is `floor + slope * share`, where `share` is the outcome's true share. Without negative
    weights the floor is 0 and the slope is one event's weight. Where weights cancel, the floor is
    what the cancelled events add, and it stays however small the share is.
    """

    floor: float
    slope: float

    def at(self, share: float) -> float:
        return self.floor + self.slope * share


class Outcomes(NamedTuple):
    """Sums over the events that fail a cut, and over those that pass it. Each has shape `(2,)`."""

    weights: Numbers
    sizes: Numbers  # of the weights without their signs
    squares: Numbers

    @classmethod
    def of(cls, passes: NDArray[np.bool_], weights: Numbers) -> Self:
        bins, terms = passes.astype(np.uint8), (weights, np.abs(weights), np.square(weights))
        return cls(*(np.bincount(bins, own, 2).astype(float) for own in terms))

    def share(self, passing: bool) -> float:
        return float(self.weights[int(passing)] / self.weights.sum())

    def one_event(self, passing: bool) -> float:
        """The share that one effective event of an outcome stands for."""
        squares = self.squares[int(passing)] + _PRIOR_EVENTS * self._typical**2
        sizes = self.sizes[int(passing)] + _PRIOR_EVENTS * self._typical
        return float(squares / sizes / self.weights.sum())

    def squared_weights(self, passing: bool) -> SquaredWeights:
        """A share that differs from the true one by chance has too many or too few events.

        If all weights are positive, the squares are then off in the same proportion. If they nearly
        cancel, a positive event is as likely to be missing as a negative one to be extra, and the
        squares are right as they are. The outcome's `purity` says where it lies between the two.
        """
        net, size = self.weights[int(passing)], self.sizes[int(passing)]
        prior = _PRIOR_EVENTS * self._typical
        purity = (max(net, 0) + prior) / (size + prior)
        event = self.one_event(passing)
        floor = event * (size - purity * net) / self.weights.sum()
        return SquaredWeights(float(floor), float(event * purity))

    def variance(self, passing: bool, share: float) -> float:
        """That of an outcome's share, if `share` is the true one. It is the greatest at a half."""
        share = min(share, 0.5)
        inside, outside = self.squared_weights(passing), self.squared_weights(not passing)
        return float(share_variance(share, inside.at(share), outside.at(1 - share)))

    @property
    def _typical(self) -> float:
        """The size of one event's weight."""
        return float(self.squares.sum() / self.sizes.sum())
