"""A small dense network in NumPy, with its gradient. Arrays are float32, and `[unit, row]`."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Network, Trunk
from pyqmap._training import constants
from pyqmap._training.flexible.ramps import Ramps
from pyqmap._training.rows.batches import Batch
from pyqmap._training.rows.sample import Floats

Singles = NDArray[np.float32]


class ForwardValues(NamedTuple):
    """The outputs of a forward pass, and the values within it that the gradient needs."""

    inputs: list[Singles]  # of each layer, and of the outputs. The last row of each holds ones.
    slopes: list[Singles]  # of each layer's rectifiers
    contrasts: Singles  # of each row
    outputs: Singles


class Layers(NamedTuple):
    """The form of a network. Its `weights` are passed apart: a matrix for each layer, and one more.

    The first layer reads the ramps and each input's normal score. Those are sums of ramps and so
    add nothing new, but they make a smooth function quicker to learn. The samples share all layers.
    The last matrix has a row for each output's common part, and then one for each difference.
    """

    ramps: Ramps
    mixing: Singles  # from the ramps and a one to all that the first layer reads
    contrasts: Floats  # each sample's loading on the differences, with a mean of 0 over all rows

    @classmethod
    def of(cls, pilot: Batch, sizes: Floats) -> Self:
        ramps = Ramps.of(pilot)
        mixing = np.vstack(ramps.readings(pilot))
        sides = np.arange(len(sizes))
        return cls(ramps, mixing.astype(np.float32), sides - np.average(sides, weights=sizes))

    def initial_layers(self, widths: Sequence[int], rng: np.random.Generator) -> list[Singles]:
        """Random weights to start from.

        In the first layer only the normal scores get any. Random weights on the ramps would make
        ripples that training does not remove.
        """
        n_scores = len(self.mixing) - self.mixing.shape[1]
        spreads = [np.where(np.arange(len(self.mixing)) < n_scores, 1 / np.sqrt(n_scores), 0)]
        spreads += [np.full(width + 1, np.sqrt(2 / width)) for width in widths[:-1]]
        weights = []
        for spread, width in zip(spreads, widths, strict=True):
            weights.append(0.8 * spread * rng.normal(size=(width, len(spread))))
            weights[-1][:, -1] = rng.normal(0.3, 0.3, width)
        return [own.astype(np.float32) for own in weights]

    def trunk(self, layers: Sequence[NDArray[np.floating]]) -> Trunk:
        whole = [own.astype(float) for own in (layers[0] @ self.mixing, *layers[1:])]
        return self.ramps.trunk([own[:, :-1] for own in whole], [own[:, -1] for own in whole])

    def forward(
        self, weights: Sequence[Singles], features: Floats, sides: NDArray[np.intp]
    ) -> ForwardValues:
        values = np.ones((self.mixing.shape[1], len(sides)), np.float32)
        values[:-1] = self.ramps.encode(features).T
        inputs, slopes = [values], []
        for matrix in weights[0] @ self.mixing, *weights[1:-1]:
            values = np.empty((len(matrix) + 1, len(sides)), np.float32)
            values[-1] = 1
            sums = np.matmul(matrix, inputs[-1], out=values[:-1])
            slopes.append(sums.clip(0, 1))
            sums -= np.float32(0.5) * slopes[-1]
            sums *= slopes[-1]
            inputs.append(values)
        common, difference = np.split(head_gain(len(weights[-2])) * weights[-1] @ values, 2)
        contrasts = (constants.DIFFERENCE_GAIN * self.contrasts).astype(np.float32)[sides]
        return ForwardValues(inputs, slopes, contrasts, common + contrasts * difference)

    def backward(
        self, weights: Sequence[Singles], way: ForwardValues, by_output: Singles
    ) -> list[Singles]:
        """The gradient in the weights, from that in the outputs."""
        by_sum = head_gain(len(weights[-2])) * np.vstack([by_output, by_output * way.contrasts])
        gradients = [by_sum @ way.inputs[-1].T]
        for layer in reversed(range(len(way.slopes))):
            by_sum = weights[layer + 1][:, :-1].T @ by_sum
            by_sum *= way.slopes[layer]
            gradients.insert(0, by_sum @ way.inputs[layer].T)
        gradients[0] = gradients[0] @ self.mixing.T
        return gradients

    def exported(self, weights: Sequence[Singles]) -> list[list[tuple[float, Network]]]:
        """`[sample][output]`: a bias and a `Network`, whose sum is that output."""
        trunk = self.trunk(weights[:-1])
        common, difference = np.split(head_gain(len(weights[-2])) * weights[-1], 2)
        unshifted = np.zeros(trunk.width, np.float32)
        return [
            [
                (float(own[-1]), Network(trunk, unshifted, own[:-1].astype(np.float32)))
                for own in common + contrast * difference
            ]
            for contrast in constants.DIFFERENCE_GAIN * self.contrasts
        ]


def head_gain(width: int) -> np.float32:
    """A factor on the outputs, so that a step moves them alike at any `width` of the last layer."""
    return np.float32(4 / width)
