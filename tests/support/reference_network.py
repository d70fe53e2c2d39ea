"""What a network computes, in plain NumPy and float64, and random networks to try it on."""

from itertools import pairwise

import numpy as np

from pyqmap._model import Network, Trunk


def rectified(t):
    s = np.clip(t, 0, 1)
    return s * (t - 0.5 * s)


def trunk_values(trunk, inputs):
    """`(n, width)` from `(n, n_inputs)`."""
    with np.errstate(over="ignore"):
        v = np.clip((inputs[:, trunk.feature] - trunk.centre) * trunk.slope, -1, 1)
    values = v * (1.5 - 0.5 * v * v)
    for layer, (weight, bias) in enumerate(zip(trunk.weights, trunk.biases, strict=True)):
        values = (rectified(values) if layer else values) @ weight.T + bias
    return values


def network_values(network, inputs):
    """`(n,)` from `(n, n_inputs)`."""
    return rectified(trunk_values(network.trunk, inputs) + network.shift) @ network.weight


def random_trunk(rng, n_inputs, widths=(11, 20, 17)):
    """A trunk for inputs of order 1. `widths` counts the ramps, then each layer's units."""
    return Trunk(
        feature=rng.integers(n_inputs, size=widths[0]).astype(np.uint8),
        centre=rng.normal(size=widths[0]),
        slope=rng.uniform(0.1, 2, widths[0]),
        weights=tuple(_singles(rng, n**-0.5, m, n) for n, m in pairwise(widths)),
        biases=tuple(_singles(rng, 0.5, width) for width in widths[1:]),
    )


def random_network(rng, trunk):
    width = trunk.width
    return Network(trunk, _singles(rng, 0.5, width), _singles(rng, width**-0.5, width))


def _singles(rng, spread, *shape):
    return rng.normal(0, spread, shape).astype(np.float32)
