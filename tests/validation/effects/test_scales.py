"""Sentinels, angles and categories in the impact report."""

import numpy as np
import pytest
import text_case
from closure_cases import built_map, discrete, samples
from impact_cases import impact_metrics

import pyqmap


def few(table, size=3000):
    return {name: own[:size] for name, own in table.items()}


@pytest.mark.parametrize(
    ("kind", "sentinel"),
    [("sentinel", -999.9), ("counts with a sentinel", -99), ("zero", None), ("counts", None)],
)
def test_a_mean_leaves_out_a_sentinel_but_no_other_atom(kind, sentinel):
    qmap = pyqmap.fit(few(discrete(kind, 0, 0)), few(discrete(kind, 1, 0)), y="y")
    events, key = few(discrete(kind, 0, 1)), np.arange(3000)
    report = pyqmap.impact(qmap, events, key=key, cuts={"low": lambda t: t["y"] < 2})
    before, after = events["y"], qmap.map_events(events, key=key)["y"]
    found = report.metrics["columns"]["y"]
    assert found["mean_before"] == pytest.approx(before[before != sentinel].mean())
    assert found["mean_after"] == pytest.approx(after[after != sentinel].mean())
    assert found["dependence"]["y"] < 2
    assert report.metrics["cuts"]["low"]["after"] == np.mean(after < 2)
    if sentinel:
        shares = f"{np.mean(before == sentinel):.2%} of the sample before the correction and "
        assert f"y is {sentinel} for {shares}{np.mean(after == sentinel):.2%} after" in str(report)
        measured = {"y": before[before != sentinel]}  # of which the map moves some to the sentinel
        assert (
            impact_metrics(qmap, measured, key=key[: len(measured["y"])])["columns"]["y"][
                "mean_after"
            ]
            > 4
        )


def test_a_sentinel_that_the_map_never_saw_is_left_out_too():
    events = samples(1000, "same")[0]
    events["y"][:20] = -999
    found, expected = (
        impact_metrics(built_map(), {name: own[start:] for name, own in events.items()})["columns"][
            "y"
        ]
        for start in (0, 20)
    )
    for name in "mean_before", "mean_after":
        assert found[name] == pytest.approx(expected[name])


@pytest.mark.parametrize("step", [1.0, None])
def test_negative_counts_are_no_sentinels(step):
    events = samples(1000, "same")[0]
    events["y"] = np.rint(events["y"]).clip(-3, 3).astype(np.int8)
    found = impact_metrics(built_map(step=step), events)["columns"]["y"]
    assert found["mean_before"] == pytest.approx(events["y"].mean())


def test_an_angle_moves_the_short_way_over_its_seam():
    rng = np.random.default_rng(0)
    sim, events = ({"y": rng.normal(355, 10, 3000) % 360} for _ in range(2))
    qmap = pyqmap.fit(sim, {"y": rng.normal(5, 10, 3000)}, y=pyqmap.Target("y", period=360))
    found = impact_metrics(qmap, events)["columns"]["y"]
    shifts = (qmap.map_events(events)["y"] - events["y"] + 180) % 360 - 180
    assert found["mean_before"] % 360 == pytest.approx(355, abs=1)
    assert found["mean_after"] - found["mean_before"] == pytest.approx(shifts.mean())
    assert shifts.mean() == pytest.approx(10, abs=1)
    assert found["dependence"]["y"] < 1


def test_a_category_is_binned_by_its_labels():
    qmap, events = text_case.fitted_map(), text_case.sample(0, 2000, seed=3)
    report = pyqmap.impact(qmap, events, cuts={"late": lambda t: t["era"] == "2023"})
    found = report.metrics["columns"]["y"]["dependence"]
    assert found["era"] == pytest.approx(text_case.shifts_of(events["era"]).std(), rel=0.05)
    assert report.metrics["cuts"]["late"]["after"] == np.mean(events["era"] == "2023")
    ticks = report.figures["shift/y"].axes[0].get_xticklabels()
    assert tuple(tick.get_text() for tick in ticks) == text_case.LABELS
    with pytest.raises(ValueError, match="no correction where 'era' is '2024'"):
        pyqmap.impact(qmap, {"era": ["2024"], "y": [0.0]})
