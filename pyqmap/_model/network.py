"""A neural network, in a form that belongs to no kernel and no trainer.

The costly half, a `Trunk`, depends on the event alone and serves a whole stage. Each `Network`
adds a cheap head to it and gives one number, such as one level of one side.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model.limits import MAX_ACTIVATION, MAX_LAYERS, MAX_MAGNITUDE, MAX_WIDTH

Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Trunk:
    """Ramps of the inputs, then dense layers.

    A ramp rises smoothly from -1 to 1 over a stretch of one input, so no unit, offset or outlier
    reaches the layers. It is computed in float64 and rounded to float32::

        v = clamp((inputs[feature] - centre) * slope, -1, 1)
        ramp = v * (1.5 - 0.5 * v * v)

    A layer gives `weights @ previous + biases`, in float32. Between layers, but not after the
    last, stands a rectifier whose corner is rounded by a parabola::

        s = clamp(t, 0, 1)
        rectified(t) = s * (t - 0.5 * s)
    """

    feature: NDArray[np.uint8]  # for each ramp: an index into the stage's inputs
    centre: NDArray[np.float64]
    slope: NDArray[np.float64]
    weights: tuple[Singles, ...]  # for each layer: (its width, the previous width)
    biases: tuple[Singles, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.weights) == len(self.biases) <= MAX_LAYERS:
            raise ValueError(f"a trunk needs weights and biases for 1 to {MAX_LAYERS} layers")
        widths = [self.feature.size, *(bias.size for bias in self.biases)]
        if not all(1 <= width <= MAX_WIDTH for width in widths):
            raise ValueError(f"a layer of a trunk is empty, or wider than {MAX_WIDTH}")
        _freeze("feature", self.feature, np.uint8, widths[0])
        _freeze("centre", self.centre, np.float64, widths[0])
        _freeze("slope", self.slope, np.float64, widths[0])
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            _freeze("weight", weight, np.float32, widths[layer + 1], widths[layer])
            _freeze("bias", bias, np.float32, widths[layer + 1])
        if not ((np.abs(self.centre) <= MAX_MAGNITUDE) & (self.slope > 0)).all():
            raise ValueError(f"a ramp does not rise, or its centre exceeds {MAX_MAGNITUDE}")
        _check_reach(self.reach)

    @property
    def width(self) -> int:
        """How many numbers the last layer gives."""
        return len(self.biases[-1])

    @property
    def n_inputs(self) -> int:
        """How many of the stage's inputs, from the first, the trunk needs."""
        return int(self.feature.max()) + 1

    @cached_property
    def reach(self) -> NDArray[np.float64]:
        """A bound on the size of each number that the last layer gives, for any input."""
        reach = np.ones(len(self.feature))
        for weight, bias in zip(self.weights, self.biases, strict=True):
            _check_reach(reach)
            reach = (np.abs(weight) * reach).cumsum(axis=1)[:, -1] + np.abs(bias)
        return reach


@dataclass(frozen=True, eq=False)
class Network:
    """`Σ weight * rectified(trunk + shift)`, in float32: a number for each event."""

    trunk: Trunk  # the networks that hold the same object share its evaluation
    shift: Singles  # for each number that the trunk gives
    weight: Singles

    def __post_init__(self) -> None:
        _freeze("shift", self.shift, np.float32, self.trunk.width)
        _freeze("weight", self.weight, np.float32, self.trunk.width)
        _check_reach(np.append(self.trunk.reach + np.abs(self.shift), self.reach))

    @property
    def reach(self) -> float:
        """A bound on the size of the network's value, for any input."""
        return float((np.abs(self.weight) * (self.trunk.reach + np.abs(self.shift))).cumsum()[-1])

    @property
    def n_inputs(self) -> int:
        return self.trunk.n_inputs


def _freeze(name: str, array: NDArray[Any], dtype: type[np.generic], *shape: int) -> None:
    if array.dtype != dtype or array.shape != shape:
        raise ValueError(
            f"a network's {name} is {array.dtype} of shape {array.shape}, "
            f"not {dtype.__name__} of shape {shape}"
        )
    if not np.isfinite(array).all():
        raise ValueError(f"a network's {name} is not finite")
    array.setflags(write=False)


def _check_reach(reach: NDArray[np.float64]) -> None:
    if reach.max() > MAX_ACTIVATION:
        raise ValueError(f"a network's weights let a value exceed {MAX_ACTIVATION}")
