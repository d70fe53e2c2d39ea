"""Efficiencies, against shares counted by hand with the report's weights."""

import numpy as np
import pytest
from closure_cases import (
    built_map,
    samples,
)

import pyqmap

SIM, DATA = samples(30_000)
CUTS = {"tight": lambda t: t["y"] > 5, "loose": lambda t: t.y < 6, "all": lambda t: t["y"] < 99}


def share(flags, weights):
    return np.average(flags, weights=weights)


def test_cuts_and_tails_are_shares_of_the_final_weights():
    given = np.random.default_rng(0).choice([3.0, -3.0, 0.0], 30_000, p=[0.85, 0.1, 0.05])
    data = DATA | {"y": np.r_[np.nan, DATA["y"][1:]]}
    with pytest.warns(UserWarning, match="1 in 'y'"):
        report = pyqmap.closure(built_map(), SIM, data, sim_weight=given, cuts=CUTS)
    of_sim, of_data = report.weights["sim"], report.weights["data"]
    assert of_data[0] == 0
    assert np.array_equal(np.sign(of_sim[of_sim != 0]), np.sign(given[of_sim != 0]))
    assert not of_sim[given == 0].any()
    assert share(SIM["x"], of_sim) == pytest.approx(share(DATA["x"], of_data), abs=0.02)

    after, found = built_map().map_events(SIM)["y"], report.metrics
    tails = found["columns"]["y"]["tails"]
    checks = [(found["cuts"]["tight"], lambda y: y > 5), (found["cuts"]["loose"], lambda y: y < 6)]
    checks += [(t, lambda y, t=t: y <= t["cut"]) for t in tails["low"]]
    checks += [(t, lambda y, t=t: y >= t["cut"]) for t in tails["high"]]
    for check, passes in checks:
        assert check["before"] == pytest.approx(share(passes(SIM["y"]), of_sim))
        assert check["after"] == pytest.approx(share(passes(after), of_sim))
        assert check["data"] == pytest.approx(share(passes(data["y"]), of_data))
    assert [t["data"] for t in tails["high"][:2]] == pytest.approx([0.03, 0.01], rel=0.05)
    assert found["verdict"] == "pass"
    assert [cut["has_power"] for cut in found["cuts"].values()] == [True, False, False]
    assert found["cuts"]["all"]["verdict"] == "undecided"
    assert any("Undecided" in note and "the cut all" in note for note in found["notes"])


def counted(n_sim, n_data, size=100_000, **options):
    """The report on a cut that so many events fail."""
    y = np.random.default_rng(0).normal(size=size)
    sim, data = ({"y": y, "ok": np.arange(size) >= n} for n in (n_sim, n_data))
    cuts = {"id": lambda t: t["ok"]}
    few = {"y": y[:1000]}
    return pyqmap.closure(pyqmap.fit(few, few, y="y"), sim, data, cuts=cuts, **options).metrics


@pytest.mark.parametrize(
    ("n_sim", "n_data", "verdict"),
    [
        (54, 158, "fail"),
        (140, 158, "pass"),
        (3, 0, "undecided"),
        (9, 2, "undecided"),
        (40, 0, "fail"),
        (0, 40, "fail"),
    ],
)
def test_a_cut_is_judged_on_its_rarer_outcome(n_sim, n_data, verdict):
    found = counted(n_sim, n_data, 20_000)
    cut = found["cuts"]["id"]
    assert cut["verdict"] == verdict
    assert found["verdict"] == ("fail" if verdict == "fail" else "pass")
    if n_sim and n_data:
        expected = n_sim / n_data * np.sqrt(1 / n_sim + 1 / n_data)
        assert (cut["ratio"], cut["noise"]) == pytest.approx((n_sim / n_data, expected), rel=0.01)


def test_replicas_widen_the_noise_by_their_spread():
    replicas = [built_map(shift=shift) for shift in (0.2, 0.4, 0.6)]
    options = {"cuts": CUTS, "derived": {"twice": lambda t: 2 * t["y"]}}
    plain, varied = (
        pyqmap.closure(built_map(), SIM, DATA, replicas=own, **options) for own in (None, replicas)
    )
    shares = [share(r.map_events(SIM)["y"] > 5, varied.weights["sim"]) for r in replicas]
    before, after = (report.metrics["cuts"]["tight"] for report in (plain, varied))
    spread = np.std(shares, ddof=1)
    assert after["noise"] == pytest.approx(np.hypot(before["noise"], spread / after["data"]))
    assert after["limits"][1] > before["limits"][1]
    own, derived = (varied.metrics["columns"][n]["tails"]["high"][0] for n in ("y", "twice"))
    assert own["spread"] == derived["spread"] > 0
    for name in "tails/y", "distribution/twice":
        assert varied.figures[name].legends[0].get_texts()[-1].get_text() == "Map's uncertainty"


def test_a_replica_may_leave_a_cuts_region_empty():
    cuts = {"far": lambda t: np.where(t.y > 3, t.x > 2, np.nan)}
    replicas = [built_map(shift=shift) for shift in (0.3, 0.5, -9)]
    cut = pyqmap.closure(built_map(), SIM, DATA, cuts=cuts, replicas=replicas).metrics["cuts"][
        "far"
    ]
    assert (cut["verdict"], cut["spread"] > 0) == ("pass", True)
