"""What a fit makes of whole tables: their order, their sizes and their overlap."""

import numpy as np
import pytest
from fit_draws import SEEDS, few, seeded_pair
from fit_samples import DATA, SIM, errors, fit, pair, response, rms, rows, sample
from hypothesis import given
from hypothesis import strategies as st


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


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match=r"data has 9 finite rows.*at least 10"):
        fit(sample(100, SIM), sample(9, DATA))


def test_controls_that_do_not_overlap_are_refused():
    sim, data = pair(100)
    with pytest.raises(ValueError, match=r"'a' runs from .* do not overlap; check its units"):
        fit(sim, data | {"a": data["a"] + 1000})


def test_an_earlier_target_need_not_overlap():
    def table(side, seed):
        first = sample(10_000, side, lambda t, z, s: response(t, z, s) + 100 * s, seed=seed)
        noise = np.random.default_rng(seed + 100).standard_normal(10_000)
        return first | {"noise": noise, "second": (1 - 2 * side) * first["z"] + 30 * side + noise}

    qmap, events = fit(table(SIM, 0), table(DATA, 1), y=["y", "second"]), table(SIM, 9)
    assert rms(qmap.map_events(events)["second"] - (30 - events["z"] + events["noise"])) < 0.2
