"""The network that takes over where a sum of effects is not enough."""

import numpy as np
import pytest
from fit_samples import errors, fit, pair, rms
from fit_steps import uniform_sample

from pyqmap._training import constants
from pyqmap._training.flexible.layers import Layers
from pyqmap._training.flexible.mixture import Mixture
from pyqmap._training.rows.batches import Batch
from pyqmap._training.trees import default


def slope(function, array, index, step):
    """A central difference, by changing `array` in place."""
    array[index] += step
    upper = function()
    array[index] -= 2 * step
    lower = function()
    array[index] += step
    return (upper - lower) / (2 * step)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_networks_gradient_is_that_of_its_loss(seed):
    rng = np.random.default_rng(seed)
    batch = Batch.of([uniform_sample(100, lambda x, z: x[0] + z, seed=k) for k in (0, 1)])
    layers, mixture = Layers.of(batch, np.array([1.0, 2])), Mixture.of(batch.values, 0.8, 4)
    heads = rng.normal(0, 0.1, (2 * (2 + 4), 7)).astype(np.float32)
    weights, slopes = [*layers.initial_layers((5, 6), rng), heads], mixture.initial_slopes()
    places = mixture.placed(batch.values, batch.features[:, 0], np.ones(200))
    signed = rng.choice(np.float32([-0.5, 1, 2]), 200)

    def loss():
        outputs = layers.forward(weights, batch.features, batch.sample).outputs
        return signed.astype(float) @ mixture.losses(slopes, outputs, places)

    way = layers.forward(weights, batch.features, batch.sample)
    by_output, by_slope = mixture.gradients(slopes, way.outputs, places, signed)
    gradients = [*layers.backward(weights, way, by_output), by_slope]
    for array, gradient in zip([*weights, slopes], gradients, strict=True):
        for index in zip(*rng.integers(array.shape, size=(8, 2)).T, strict=True):
            expected = slope(loss, array, index, 0.003)
            assert gradient[index] == pytest.approx(expected, rel=0.02, abs=0.01)


def cube(rng, size, side):
    return {name: rng.uniform(-1, 1, size) for name in "abc"}


def test_a_width_and_a_shape_that_follow_three_controls_at_once_are_learnt():
    def value(t, z, side):
        product = 4 * t["a"] * t["b"] * t["c"]
        skewed = np.sinh(np.arcsinh(z) + 0.3 * side * np.tanh(product))
        return product + np.exp(0.4 * side * np.tanh(product)) * skewed

    qmap = fit(*pair(15_000, value, cube))
    assert rms(errors(qmap, value, cube)) < 0.13  # no correction gives 0.3


@pytest.mark.parametrize("size", [0, 1.5])
def test_steps_that_stand_in_for_a_smooth_product_call_for_a_network_without_them(
    size, monkeypatch
):
    """Beside two edges in `a`, a product of `b` and `c` in each region nearly fits `a * b * c`."""

    def value(t, z, side):
        jumps = 2 * (t["a"] > -0.3) + 2 * (t["a"] > 0.4)
        return z + jumps + size * (1 + 0.5 * side) * (t["a"] + 1) * t["b"] * t["c"]

    starts = []
    monkeypatch.setattr(constants, "NETWORK_PRICE", np.inf)  # so that the trees ask for none
    monkeypatch.setattr(constants, "NETWORK_HINT", np.inf)
    monkeypatch.setattr(default, "fit_network", lambda _, start, *others: starts.append(start))
    fit(*pair(10_000, value, cube))
    assert bool(starts) == bool(size)
    for start in starts:
        assert max(len(effect.factors) for effect in start.location.function.tables) == 2
