"""Jumps are found, placed between the right rows, and reached however far off they are."""

import numpy as np
import pytest
from fit_steps import chunks_of, first_model, searched_model, uniform_sample
from scipy.special import ndtri

import pyqmap
from pyqmap._training.additive.factors import Edge
from pyqmap._training.edges.jumps import jump_chi_squares
from pyqmap._training.edges.placing import place_edges


def test_a_jump_has_the_chi_square_of_the_gap_between_two_means():
    means, weights = np.array([1.0, 1, 1, 3, 3]), np.array([10.0, 20, 30, 15, 25])
    found = jump_chi_squares(weights * means, weights, np.empty((5, 0)), known=[])
    assert found.argmax() == 2
    assert found.max() == pytest.approx(2**2 / (1 / 60 + 1 / 40))
    assert jump_chi_squares(weights * means, weights, np.empty((5, 0)), known=[2]).max() < 1e-6


@pytest.mark.parametrize("place", [-0.777, 0.0123, 0.5])
def test_an_edge_lies_between_the_two_rows_beside_the_true_one(place):
    sample = uniform_sample(20_000, lambda x, z: x[1] + 10 * (x[1] > place) + z)
    [edge] = searched_model(sample).candidates.edges
    assert edge.feature == 1
    assert np.array_equal(sample.features[:, 1] > edge.threshold, sample.features[:, 1] > place)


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
