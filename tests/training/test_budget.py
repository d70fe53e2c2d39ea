"""The network that takes over where the additive model's budget ends, and the judge of both."""

import tracemalloc

import numpy as np
import pytest
from fit_samples import errors, fit, pair, rms
from fit_steps import searched_model, uniform_sample

import pyqmap
from pyqmap._training import constants
from pyqmap._training.flexible.layers import Layers
from pyqmap._training.flexible.mixture import Mixture
from pyqmap._training.rows.batches import Batch
from pyqmap._training.trees.candidate import Candidate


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


@pytest.mark.parametrize("inputs", [6, 12])
def test_the_interactions_stop_at_their_budget(inputs):
    sample = uniform_sample(8_000, lambda x, z: np.sin(x.sum(axis=0)) * 5 + 0.1 * z, inputs)
    sizes = [e.size for e in searched_model(sample).location.function.tables if len(e.factors) > 1]
    assert 0 < sum(sizes) < constants.LOCATION_BUDGET + constants.PAIR_SPLINES**2


@pytest.mark.parametrize(("seed", "controls"), [(0, 40), (1, 120)])
def test_many_controls_need_little_memory(seed, controls):
    rng = np.random.default_rng(seed)
    sim, data = ({f"x{i}": rng.normal(size=1000) for i in range(controls + 1)} for _ in range(2))
    tracemalloc.start()
    try:
        qmap = pyqmap.fit(sim, data, x=list(sim)[1:], y="x0", threads=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300e6
    assert rms(qmap.map_events(sim)["x0"] - sim["x0"]) < 0.1


def three_controls(rng, size, side):
    return {name: rng.uniform(-1, 1, size) for name in "abc"}


def test_a_width_and_a_shape_that_follow_three_controls_at_once_are_learnt():
    def value(t, z, side):
        product = 4 * t["a"] * t["b"] * t["c"]
        skewed = np.sinh(np.arcsinh(z) + 0.3 * side * np.tanh(product))
        return product + np.exp(0.4 * side * np.tanh(product)) * skewed

    qmap = fit(*pair(15_000, value, three_controls))
    assert rms(errors(qmap, value, three_controls)) < 0.13  # no correction gives 0.3


def test_a_fit_that_goes_astray_gives_way_to_a_simpler_one(monkeypatch):
    start = Candidate.__init__

    def spoiled_once(self, *arguments):
        start(self, *arguments)
        curve = next(effect for effect in self.first.location.function.tables if effect.factors)
        self.first.location.shift(curve, np.full((2, curve.size), 1e6))
        self.refinement.run = lambda *_: None
        monkeypatch.undo()

    monkeypatch.setattr(Candidate, "__init__", spoiled_once)
    with pytest.warns(UserWarning, match="the fit of 'y' did worse on held-out rows"):
        qmap = fit(*pair(4_000))
    assert rms(errors(qmap)) < 0.08
