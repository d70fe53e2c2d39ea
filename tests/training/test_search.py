"""The search for effects and edges: what it must find, and what it must not believe."""

import numpy as np
import pytest
from fit_steps import chunks_of, first_model, searched_model, uniform_sample
from scipy.special import ndtri

import pyqmap
from pyqmap._training.additive.factors import Edge
from pyqmap._training.additive.regression import Regression
from pyqmap._training.edges.placing import place_edges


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


@pytest.mark.parametrize(
    ("rows", "in_sim", "in_data", "stretch"), [(5, 100, 100, 1), (10, 0, 50, 1), (14, 0, 0, 8)]
)
def test_a_few_flagged_rows_that_differ_greatly_are_corrected(rows, in_sim, in_data, stretch):
    rng = np.random.default_rng(0)

    def sample(jump, width):
        x, z, flag = rng.random(40_000), rng.normal(size=40_000), np.arange(40_000) < rows
        z[:rows] = jump + width * ndtri((np.arange(rows) + 0.5) / rows)
        return {"x": x, "flag": flag, "y": x + z}

    sim, data = sample(in_sim, 1), sample(in_data, stretch)
    qmap = pyqmap.fit(sim, data, x=["x", "flag"], y="y", progress=False)
    z = np.array([-1.0, 0.0, 1.0])
    found = qmap.map_events({"x": 0 * z, "flag": 1 + 0 * z, "y": in_sim + z})["y"]
    assert found == pytest.approx(in_data + stretch * z, abs=0.4 * stretch)


def test_a_band_that_does_harm_keeps_no_row():
    model = first_model(uniform_sample(5_000, lambda x, z: z))
    low, high = model.candidates.edges = Edge(0, 0.3), Edge(0, 0.31)

    def loss(chunk):
        x = chunk.features[:, 0]
        return 1.0 * ((low.threshold < x) & (x <= high.threshold))

    place_edges(model.candidates, model.pool, model.pool, loss)
    assert [loss(chunk).sum() for chunk in chunks_of(model)] == [0]


def test_an_edge_that_only_changes_a_slope_is_found():
    model = searched_model(uniform_sample(20_000, lambda x, z: z + 3 * (x[0] > 0.4) * x[1]))
    [chunk] = chunks_of(model)
    truth = 3 * (chunk.features[:, 0] > 0.4) * chunk.features[:, 1]
    assert min(abs(edge.threshold - 0.4) for edge in model.candidates.edges) < 0.002
    assert np.std(model.location.function(chunk) - truth) < 0.07


def test_a_fit_that_is_taken_over_gives_each_sample_the_same_function():
    samples = (uniform_sample(4_000, lambda x, z, k=k: z + k * x[0], seed=k) for k in (1, 2))
    model = searched_model(*samples)
    other = Regression(model.candidates, np.array([[1, -0.1], [1, 0.9]]), np.zeros(2))
    other.start_from(model.location)
    assert model.location.function.difference_varies
    for chunk in chunks_of(model):
        assert other.function(chunk) == pytest.approx(model.location.function(chunk), abs=1e-12)
