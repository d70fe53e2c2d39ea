"""Every layout of a forest, on shapes that no trainer is likely to give."""

from dataclasses import replace

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from maps import random_forest
from numpy.testing import assert_allclose, assert_array_equal

import pyqmap
from pyqmap._model import Forest, Model, Side, Stage, Sum, Term, plain_controls
from pyqmap._training.additive.export import joined
from pyqmap._training.additive.lookup import Lookup


def values_of(forest, inputs, backend):
    """The forest's values by the batch kernel, checked against the kernel for single events."""
    side, target = (
        Side((Sum(terms=(Term(0),)),)),
        pyqmap.Target("y", bounds=None, atom=None, step=None),
    )
    stage = Stage(target, (forest,), side, side, (0, 0), routes_missing=True)
    names = tuple(f"x{index}" for index in range(inputs.shape[1]))
    qmap = pyqmap.QuantileMap(Model(plain_controls(*names), (0.5,), (stage,)))
    events = dict(zip(names, inputs.T, strict=True), y=np.zeros(len(inputs)))
    found = qmap.quantiles(events, "sim", backend=backend)["y"][:, 0]
    for first in range(0, min(len(inputs), 45), 3):  # so few are always mapped singly
        few = {name: column[first : first + 3] for name, column in events.items()}
        singly = qmap.map_events(few, interpolation="nearest", backend=backend)["y"]
        assert_array_equal(singly, found[first : first + 3])
    return found


def ladder(n_leaves, n_trees):
    """Equal trees, as deep as can be, that each give the ceiling of x within [0, n_leaves)."""
    splits = np.tile(np.arange(n_leaves - 1), n_trees)
    return Forest(
        tree_leaves=np.full(n_trees, n_leaves, np.int32),
        feature=np.zeros_like(splits, np.uint8),
        threshold=splits.astype(float),
        missing=np.zeros_like(splits, np.uint8),
        left_leaves=np.ones_like(splits, np.int32),
        right_leaves=(n_leaves - 1 - splits).astype(np.int32),
        value=np.tile(np.arange(float(n_leaves)), n_trees),
    )


@pytest.mark.parametrize("n_trees", [1, 12])  # one event walks a single tree
def test_the_deepest_trees_around_every_limit_of_a_layout(backend, n_trees):
    for n_leaves in 1, 2, 4, 5, 32, 33, 128, 129, 255, 256, 257, 2048, 2049:
        x = np.arange(n_leaves + 1, -2, -0.5)
        found = values_of(ladder(n_leaves, n_trees), x[:, None], backend)
        assert_array_equal(found, n_trees * np.ceil(x).clip(0, n_leaves - 1))


@given(
    seed=st.integers(0, 2**32),
    n_inputs=st.sampled_from([1, 3, 17, 70, 255]),
    shape=st.sampled_from(
        [(1, 3), (65, 8), (129, 32), (257, 4), (17, 16), (20, 40), (30, 256), (9, 300), (600, 2)]
    ),
    missing=st.sampled_from([(0,), (1, 2), (0, 1, 2, 3, 4)]),
    digits=st.sampled_from([0, 2, 9]),
)
def test_random_forests(seed, n_inputs, shape, missing, digits):
    rng = np.random.default_rng(seed)
    forest = random_forest(rng, n_inputs, shape[0], (1, shape[1]), missing, 1, digits)
    pool = np.concatenate([forest.threshold, rng.normal(size=50)])
    inputs = rng.choice(pool, (530, n_inputs))
    special = rng.random(inputs.shape) < 0.15
    inputs[special] = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-36], special.sum())
    first, *others = (values_of(forest, inputs, backend) for backend in pyqmap.backends())
    assert_allclose(first, reference.forest_values(forest, inputs), rtol=0, atol=1e-6)
    assert_array_equal(others, [first] * len(others))


def test_one_huge_leaf_does_not_coarsen_the_others(backend):
    rng = np.random.default_rng(0)
    forest, inputs = random_forest(rng, 2, 50, (8, 8), spread=1), rng.normal(size=(600, 2))
    forest = replace(forest, value=np.where(np.arange(400) == 0, 1e12, forest.value))
    expected = reference.forest_values(forest, inputs)
    assert_allclose(values_of(forest, inputs, backend), expected, rtol=1e-12, atol=1e-6)


@pytest.mark.parametrize("n_others", [0, 20])
@pytest.mark.parametrize("missing", range(5))
def test_tables_of_up_to_four_inputs_among_other_trees(backend, missing, n_others):
    rng = np.random.default_rng(missing)
    shapes = {(0,): [300], (1,): [2], (0, 1): [90, 3], (1, 2): [70, 70], (0, 2, 3): [3, 20, 9]}
    forests = [random_forest(rng, 4, n_others, (1, 9))] if n_others else []
    for features, shape in (shapes | ({(0, 1, 2, 3): [3] * 4} if n_others else {})).items():
        cuts = [np.sort(rng.normal(size=size - 1)) for size in shape]
        table = rng.normal(size=shape) * 10.0 ** rng.choice([0, 9], shape, p=[0.99, 0.01])
        forests += Lookup(list(features), cuts, table).trees()
    forest = joined([forests[index] for index in rng.permutation(len(forests))])
    forest = replace(forest, missing=np.full_like(forest.missing, missing))
    pool = [*forest.threshold, *rng.normal(size=2000), *[np.nan, np.inf, -np.inf, 0.0] * 200]
    inputs = rng.choice(pool, (1100, 4))
    found = values_of(forest, inputs, backend)
    assert_allclose(found, reference.forest_values(forest, inputs), rtol=1e-12, atol=1e-4)
    assert_array_equal(found, values_of(forest, inputs, "numba"))


@pytest.mark.parametrize(
    "thresholds",
    [
        np.geomspace(1e-300, 1e300, 1200),
        np.r_[-1.7e308, -np.geomspace(1e9, 1e-9, 50), 0, np.arange(1, 99) * 5e-324, 1.7e308],
        np.r_[-999, 1 + np.arange(900) * 2.0**-52, 1e20],
        1e15 + np.arange(2000) / 8,
        np.array([-0.0]),
    ],
)
def test_values_on_and_beside_thresholds_of_any_spacing(backend, thresholds):
    forest = replace(ladder(len(thresholds) + 1, 1), threshold=thresholds)
    beside = [np.nextafter(thresholds, end) for end in (-np.inf, np.inf)]
    x = np.r_[np.inf, -np.inf, np.random.default_rng(0).permutation(np.r_[thresholds, *beside])]
    assert_array_equal(values_of(forest, x[:, None], backend), np.searchsorted(thresholds, x))


@pytest.mark.parametrize(
    ("n_leaves", "n_pieces"),
    [(8, 16), (8, 17), (9, 16), (16, 8), (32, 4), (32, 5), (33, 4), (128, 1), (129, 1), (256, 1)],
)
def test_full_pieces_around_the_limits_of_compact_lanes(backend, n_leaves, n_pieces):
    rng = np.random.default_rng(0)
    n_trees = max(33, 4 * 255 * n_pieces // n_leaves)
    forest = random_forest(rng, 1, n_trees, (n_leaves - 3, n_leaves), spread=1)
    assert forest.tree_leaves.max() == n_leaves
    cuts = rng.permutation(len(forest.feature)) % (255 * n_pieces)
    forest = replace(forest, feature=(cuts // 255).astype(np.uint8), threshold=cuts % 255 * 1.0)
    inputs = rng.choice([-1, 0, 0.5, 127.5, 254, 255], (60, n_pieces))
    inputs[:2] = [[-1], [255]]
    assert_array_equal(values_of(forest, inputs, backend), values_of(forest, inputs, "numba"))
