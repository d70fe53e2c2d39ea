"""Levels that differ only in their numbers, which the kernels bracket without a search."""

import numpy as np
import pytest
from maps import random_forest
from numpy.testing import assert_array_equal

import pyqmap
from pyqmap._model import Model, Side, Stage, Sum, Term, plain_controls


def side_with(rng, n_levels, link, scale, wobble):
    """Rising levels, which cross for more events as `wobble` grows."""
    levels = tuple(
        Sum(bias, tuple(Term(part, wobble * rng.normal()) for part in (1, 2)))
        for bias in np.linspace(-2, 2, n_levels)
    )
    linked = {} if link == "identity" else {"link": link, "offset": rng.normal(), "factor": 3.0}
    return Side(levels, Sum(0.0, (Term(0),)), Sum(scale), **linked)


@pytest.mark.parametrize("n_levels", [13, 31, 32, 128])
@pytest.mark.parametrize("link", ["identity", "exp", "logistic"])
@pytest.mark.parametrize(("scale", "wobble"), [(1, 0), (1, 0.03), (1, 1), (-1, 0), (1e-16, 0)])
def test_values_on_and_beside_quantiles_move_as_the_search_moves_them(
    n_levels, link, scale, wobble
):
    rng, alphas = np.random.default_rng(0), tuple(np.linspace(0.05, 0.95, n_levels))
    parts = tuple(random_forest(rng, 2, 3, (4, 9), spread=1) for _ in range(3))
    sides = [side_with(rng, n_levels, link, scale, wobble) for _ in range(2)]
    target = pyqmap.Target("y", bounds=None, atom=None, step=None)
    stage = Stage(target, parts, *sides, (0, 0))
    qmap = pyqmap.QuantileMap(Model(plain_controls("a", "b"), alphas, (stage,)))
    size = 2000
    events = dict(zip("ab", rng.normal(size=(2, size)), strict=True))
    q_sim, q_data = (qmap.quantiles(events, side)["y"] for side in ("sim", "data"))
    y = q_sim[np.arange(size), rng.integers(n_levels, size=size)]
    y[:300] = np.nextafter(y[:300], rng.choice([-np.inf, np.inf], 300))
    y[600:] += rng.normal(0, 0.3, size - 600)
    expected = pyqmap.match(y, q_sim, q_data)
    for backend in set(pyqmap.backends()) - {"numba"}:
        assert_array_equal(qmap.map_events(events | {"y": y}, backend=backend)["y"], expected)
    singly = [qmap.map_event(*row) for row in zip(events["a"], events["b"], y, strict=True)]
    assert_array_equal(singly, expected)
