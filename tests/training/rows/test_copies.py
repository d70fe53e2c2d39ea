"""Rows that repeat an event, exactly or nearly, count once."""

import numpy as np
import pytest
from fit_draws import SEEDS, SIDES, WEIGHT, error, few, seeded_pair
from fit_samples import DATA, SIM, fit, rms, rows
from fit_steps import groups_of, table_of
from hypothesis import given
from hypothesis import strategies as st

from pyqmap._training.rows.copies import merged

pytestmark = pytest.mark.slow


def test_copies_merge_and_rows_that_are_equal_by_chance_do_not():
    inputs = np.r_[0:12, 0, 0, 20, 20, 21.0]
    values = np.r_[np.arange(12) ** 2, 0, 0, 50, 50, 50.0]  # 50 is a point mass
    table = merged(table_of(np.ones(17), x=inputs, y=values), ["x"])
    assert table.columns["y"].tolist() == [*np.arange(12) ** 2, 50, 50, 50]
    assert table.weights.tolist() == [3] + [1] * 14


def test_near_copies_share_a_group_and_other_rows_rarely_do():
    rng = np.random.default_rng(0)
    features = rng.random((5_000, 3))
    near = features + rng.normal(0, 1e-5, features.shape)
    first, second = groups_of(np.vstack([features, near])).reshape(2, -1)
    assert np.mean(first == second) > 0.99
    assert np.mean(first == np.roll(second, 1)) < 0.01


@few
@given(SEEDS, SIDES, st.integers(2, 6))
def test_copies_of_a_row_are_one_row_of_their_total_weight(seed, side, most):
    tables = seeded_pair(2_000, seed)
    counts = np.random.default_rng(seed).integers(1, most + 1, 2_000)
    weighted = error(tables, **{WEIGHT[side]: counts})
    tables[side] = rows(tables[side], np.repeat(np.arange(2_000), counts))
    assert error(tables) == pytest.approx(weighted, abs=0.03)


@few
@given(SEEDS, st.integers(2, 8), st.sampled_from([0, 1e-12, 1e-6, 1e-3]))
def test_near_copies_are_not_mistaken_for_structure(seed, copies, blur):
    rng, tables = np.random.default_rng(seed), seeded_pair(2_000, seed)
    repeated = [
        {k: np.tile(v, copies) + rng.normal(0, blur, 2_000 * copies) for k, v in table.items()}
        for table in tables
    ]
    assert error(repeated) < error(tables) + 0.04


@pytest.mark.parametrize(
    "beside", [np.zeros_like, np.sign, np.round, np.exp, lambda a: np.maximum(a, 0)]
)
def test_near_copies_share_a_group_whatever_the_other_inputs(beside):
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 50_000)), rng.normal(size=50_000)
    first[1] = first[0] + 1e-7 * second
    groups = groups_of(np.column_stack([first.ravel(), beside(first.ravel())]))
    assert np.mean(groups[:50_000] == groups[50_000:]) > 0.98
    assert len(np.unique(groups)) > 1_000


@few
@given(SEEDS, st.sampled_from([2, 3, 10, 101]), st.booleans(), st.booleans())
def test_a_small_table_that_is_listed_many_times_gives_its_own_map(seed, copies, grid, bins):
    def table(side):
        own = seeded_pair(600, seed)[side]
        if bins:
            own = {"a": np.round(3 * own["a"]), "b": np.round(own["b"]), "y": own["y"]}
        return own | {"y": np.round(3 * own["y"]) if grid else own["y"]}

    tables, events = [table(SIM), table(DATA)], table(SIM)
    once, repeated = (
        fit(*(rows(own, np.repeat(np.arange(600), n)) for own in tables)).map_events(
            events, key=np.arange(600)
        )["y"]
        for n in (1, copies)
    )
    assert rms(repeated - once) < 0.3 * np.std(tables[DATA]["y"])
