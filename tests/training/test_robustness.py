"""Samples as people have them: repeated rows, any order, uneven weights and mixed types."""

import warnings

import numpy as np
import pytest
from fit_samples import DATA, SIM, errors, fit, pair, response, rms, rows, sample
from fit_steps import groups_of
from hypothesis import given, settings
from hypothesis import strategies as st

import pyqmap

SEEDS, SIDES = st.integers(0, 10**6), st.sampled_from([SIM, DATA])
WEIGHT = ["sim_weight", "data_weight"]
few = settings(max_examples=6)


def seeded_pair(size, seed, **options):
    return [sample(size, side, seed=2 * seed + 10 + side, **options) for side in (SIM, DATA)]


def error(tables, **options):
    """No correction at all gives 0.49."""
    return rms(errors(fit(*tables, **options)))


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
@given(SEEDS, st.sampled_from(["y", "a", "w", "shuffled"]), st.sampled_from([1, 12]))
def test_the_order_of_the_rows_changes_nothing(seed, order, decimals):
    rng = np.random.default_rng(seed)
    tables = [
        t | {"y": t["y"].round(decimals), "w": rng.choice([-1, 1, 2, 3], 1_000)}
        for t in seeded_pair(1_000, seed)
    ]
    reordered = [rows(t, np.argsort(t.get(order, rng.random(1_000)))) for t in tables]
    first, second = (errors(fit(*own, sim_weight="w")) for own in (tables, reordered))
    assert np.array_equal(first, second)


def test_a_control_that_alternates_with_the_row_is_seen_in_a_large_sample(monkeypatch):
    monkeypatch.setattr("pyqmap._training.constants.PILOT_ROWS", 2_000)
    rng, lead = np.random.default_rng(0), np.arange(8_000) % 2
    tables = [{"a": lead, "y": rng.normal(side * (2 * lead - 1))} for side in (SIM, DATA)]
    result = fit(*tables).map_events({"a": [0, 1], "y": [0.0, 0.0]})
    assert result["y"] == pytest.approx([-1, 1], abs=0.08)


@few
@given(SEEDS, SIDES, st.floats(-6, 6))
def test_a_steep_weight_in_a_control_costs_little(seed, side, power):
    tables = seeded_pair(8_000, seed)
    pt = 25 * 40 ** ((tables[side]["a"] + 1) / 2)
    assert error(tables, **{WEIGHT[side]: pt**power}) < error(tables) + 0.02


@few
@given(SEEDS, SIDES, st.floats(3.5, 12))
def test_one_dominant_row_is_named_and_makes_nothing_worse(seed, side, decades):
    weights = np.r_[10**decades, np.ones(1_999)]
    with pytest.warns(UserWarning, match=f"weights of {['sim', 'data'][side]} .* heaviest row"):
        assert error(seeded_pair(2_000, seed), **{WEIGHT[side]: weights}) < 0.5


def test_too_few_effective_rows_give_no_correction():
    sim, data = pair(150)
    with pytest.warns(UserWarning, match="count as 1 .* can learn nothing"):
        qmap = fit(sim, data, data_weight=np.r_[1e9, np.ones(149)])
    assert qmap.map_events(sim)["y"] == pytest.approx(sim["y"], abs=1e-4)


def test_weights_that_nearly_cancel_are_named():
    weights = np.where(np.arange(4_000) < 1_900, -1.0, 1.0)
    with pytest.warns(UserWarning, match="negative weights cancel 95%"):
        fit(*pair(4_000), sim_weight=weights)


@few
@given(SEEDS, st.sampled_from([-300, -10, 10, 300]), st.floats(-14, -5))
def test_rows_of_little_weight_leave_the_tails_alone(seed, shift, decades):
    sim, data = seeded_pair(3_000, seed)
    junk = {k: np.r_[v, v[:2_000] + shift * (k == "y")] for k, v in sim.items()}
    qmap = fit(junk, data, sim_weight=np.r_[np.ones(3_000), np.full(2_000, 10**decades)])
    place = {"a": np.zeros(3), "b": np.ones(3)}
    events = place | {"y": response(place, np.array([-6.0, 0.0, 6.0]), SIM)}
    low, middle, high = qmap.cdf(events, "sim")["y"]
    assert (low, high) == pytest.approx((0, 1), abs=0.002)
    assert middle == pytest.approx(0.5, abs=0.04)


@few
@given(SEEDS, SIDES, st.sampled_from([0.1, 0.003, 7.7]), st.sampled_from([-1.05, 45.05]))
def test_a_grid_is_the_same_in_float32_and_float64(seed, side, step, origin):
    rng, grid = np.random.default_rng(seed), origin + step * np.arange(30)
    shifts = rng.normal(0, 1, 30)
    tables = [
        {"a": grid[cells], "y": rng.normal(own * shifts[cells], 1)}
        for own, cells in enumerate(rng.integers(0, 30, (2, 4_000)))
    ]
    tables[side]["a"] = tables[side]["a"].astype(np.float32)
    qmap = pyqmap.fit(*tables, x="a", y="y", threads=1)
    for dtype in np.float32, np.float64:
        result = qmap.map_events({"a": grid.astype(dtype), "y": np.zeros(30)})["y"]
        assert rms(result - shifts) < 0.2  # 0.12 from the noise of 133 rows a point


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


@few
@given(SEEDS, st.sampled_from([3, 10, 30]))
def test_repeats_that_nothing_reveals_cannot_make_a_fit_run_away(seed, most):
    """Discrete rows, each repeated a random number of times, might all be separate events."""
    rng = np.random.default_rng(seed)

    def table(side, size, counts):
        own = {name: rng.integers(0, 6, size) for name in "abcd"}
        own["y"] = np.round(3 * (rng.normal(size=size) + 0.2 * own["a"] + 0.3 * side))
        return rows(own, np.repeat(np.arange(size), counts))

    tables = [table(side, 500, rng.geometric(1 / most, 500)) for side in (SIM, DATA)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*did worse on held-out rows")
        qmap = fit(*tables, x=list("abcd"))
    events = table(SIM, 5_000, 1)
    assert rms(qmap.map_events(events, key=np.arange(5_000))["y"] - events["y"] - 0.9) < 2
