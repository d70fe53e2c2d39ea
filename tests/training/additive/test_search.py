"""The search for effects: what it must find, what it must not believe, and where it stops."""

import tracemalloc

import numpy as np
import pytest
from fit_samples import rms
from fit_steps import chunks_of, searched_model, uniform_sample

import pyqmap
from pyqmap._training import constants
from pyqmap._training.additive.regression import Regression


def test_the_location_and_width_are_found_despite_outliers():
    sample = uniform_sample(20_000, lambda x, z: x[0] ** 2 + x[0] * x[1] + np.exp(x[1] / 2) * z)
    sample.values[:20] = 1e9
    model = searched_model(sample)
    [chunk], (a, b) = chunks_of(model), sample.features.T
    assert rms(model.location.function(chunk) - a**2 - a * b) < 0.04
    assert rms(model.log_width.function(chunk) - b / 2) < 0.03
    assert not model.candidates.edges


@pytest.mark.parametrize("levels", [1, 2], ids=["a flag", "a category"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_three_far_rows_make_no_width_or_shape(levels, seed):
    rng = np.random.default_rng(seed)

    def sample(first):
        x, z = rng.random(20_000), np.append(first, rng.normal(size=19_997))
        kind = np.append([levels] * 3, rng.integers(levels, size=19_997))
        return {"x": x, "kind": kind, "y": np.sinh(np.arcsinh(z) * (1 + 0.5 * x) + x)}

    sim, data = sample(rng.normal(size=3)), sample([3.5, -3.5, 0 if seed % 2 else 3])
    qmap = pyqmap.fit(sim, data, x=["x", "kind"], y="y", progress=False)
    events = {"x": np.full(9, 0.5), "kind": np.full(9, levels), "y": np.linspace(-1, 2, 9)}
    assert qmap.map_events(events)["y"] == pytest.approx(events["y"], abs=0.2)


def test_a_fit_that_is_taken_over_gives_each_sample_the_same_function():
    samples = (uniform_sample(4_000, lambda x, z, k=k: z + k * x[0], seed=k) for k in (1, 2))
    model = searched_model(*samples)
    other = Regression(model.candidates, np.array([[1, -0.1], [1, 0.9]]), np.zeros(2))
    other.start_from(model.location)
    assert model.location.function.difference_varies
    for chunk in chunks_of(model):
        assert other.function(chunk) == pytest.approx(model.location.function(chunk), abs=1e-12)


@pytest.mark.parametrize("inputs", [6, 12])
def test_the_interactions_stop_at_their_budget(inputs):
    sample = uniform_sample(8_000, lambda x, z: np.sin(x.sum(axis=0)) * 5 + 0.1 * z, inputs)
    sizes = [e.size for e in searched_model(sample).location.function.tables if len(e.factors) > 1]
    assert 0 < sum(sizes) < constants.LOCATION_BUDGET + constants.PAIR_SPLINES**2


@pytest.mark.parametrize(("seed", "controls"), [(0, 40), (1, 120)])
@pytest.mark.slow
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
