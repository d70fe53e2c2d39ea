"""`impact`, against plain NumPy."""

import tracemalloc
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from closure_cases import built_map, samples
from defined_case import defined_by_hand, defined_map, raw_events
from impact_cases import (
    CUTS,
    DERIVED,
    assert_close,
    by_hand,
    impact_metrics,
    map_with_members,
    signal,
    without_dependence,
)
from maps import built, events_for

import pyqmap

QMAP = map_with_members()


@pytest.mark.parametrize("unit", [1.0, 1e-200])
def test_every_number_is_that_of_plain_numpy(unit):
    events = signal(3000)
    found = impact_metrics(QMAP, events, weight=unit * events["w"], cuts=CUTS, derived=DERIVED)
    assert list(found["columns"]["y"]["dependence"]) == ["x", "z", "y"]

    def entries(functions, prefix):
        return {
            name: by_hand(QMAP, events, lambda t, f=f: np.average(f(t), weights=t["w"]), prefix)
            for name, f in functions.items()
        }

    expected = {
        "cuts": entries(CUTS, ""),
        "columns": entries({"y": lambda t: t["y"]} | DERIVED, "mean_"),
        "uncovered_share": np.average(np.abs(events["x"]) > 2, weights=events["w"]),
    }
    assert_close(without_dependence(found), expected)


def test_a_spread_needs_two_replicas():
    for qmap in built_map(), pyqmap.QuantileMap(built_map()._model, [built_map()._model]):
        report = pyqmap.impact(qmap, signal(100), cuts=CUTS)
        assert report.metrics["cuts"]["high"]["statistical"] is None
        assert report.metrics["cuts"]["high"]["variations"] == {}
        assert "statistical error is unknown" in str(report)


def test_a_cut_sees_the_float32_that_map_events_gives():
    events = {name: own.astype(np.float32) for name, own in signal(1).items()}
    [result] = QMAP.map_events(events)["y"]
    found = impact_metrics(QMAP, events, cuts={"equal": lambda t: t["y"] == float(result)})
    assert found["cuts"]["equal"]["after"] == 1


def test_rows_that_are_not_finite_are_dropped_with_a_warning():
    events = signal(500)
    events["z"][:7], events["w"][7:10] = np.nan, np.inf
    with pytest.warns(UserWarning, match="10 of 500 rows of events"):
        found = impact_metrics(QMAP, events, weight="w", cuts=CUTS)
    rest = {name: own[10:] for name, own in events.items()}
    assert_close(found, impact_metrics(QMAP, rest, weight="w", cuts=CUTS))


def test_a_cut_on_jagged_columns_counts_objects_or_events():
    counts, flat = np.tile([0, 1, 3], 200), signal(800)
    events = {name: ak.unflatten(own, counts) for name, own in flat.items()} | {
        "w": flat["w"][:600]
    }
    cuts = {"each": CUTS["high"], "any": lambda t: ak.any(t["y"] > 1, axis=1)}
    report = pyqmap.impact(QMAP, events, weight="w", cuts=cuts)
    weights = {"each": np.repeat(events["w"], counts), "any": events["w"]}
    for name, cut in cuts.items():

        def share(table, name=name, cut=cut):
            return np.average(ak.to_numpy(ak.ravel(cut(table))), weights=weights[name])

        assert_close(report.metrics["cuts"][name], by_hand(QMAP, events, share))
    assert "800 objects of 600 events" in str(report)
    assert "any (by event)" in str(report)
    with pytest.raises(ValueError, match=r"^weight is per object"):
        pyqmap.impact(QMAP, events, weight=ak.ones_like(events["y"]), cuts=cuts)


def test_inputs_come_from_remembered_definitions_and_members_share_the_draws():
    raw, model = raw_events(500, jagged=False), defined_map()._model
    qmap = pyqmap.QuantileMap(model, [model, model], {"same": model})
    typical = np.median(raw["Photon_width"])
    cuts = {"zero": lambda t: t["iso"] == 0, "narrow": lambda t: t["Photon_width"] < typical}
    found = impact_metrics(qmap, raw, cuts=cuts, key="event")["cuts"]
    after = qmap.map_events(defined_by_hand(raw), key=raw["event"])
    for name, passes in ("zero", after["iso"] == 0), ("narrow", after["width"] < typical):
        assert found[name]["after"] == found[name]["variations"]["same"] == passes.mean()
        assert found[name]["statistical"] == 0
        assert found[name]["after"] != found[name]["before"]


def test_a_chain_is_corrected_as_map_events_corrects_it():
    qmap = built("chain")
    events = events_for(qmap, 90)
    found = impact_metrics(qmap, events)["columns"]
    for name, after in qmap.map_events(events).items():
        assert found[name]["mean_after"] == pytest.approx(after.mean())
        assert list(found[name]["dependence"]) == list(qmap.inputs)


def test_a_control_that_the_fit_saw_as_constant_warns_if_it_still_is():
    qmap = pyqmap.QuantileMap(replace(QMAP._model, provenance={"constant_in_sim": {"z": 1.0}}))
    events = signal(100)
    pyqmap.impact(qmap, events)
    with pytest.warns(UserWarning, match="'z' has the one value that it had"):
        pyqmap.impact(qmap, events | {"z": np.ones(100)})


def test_memory_does_not_grow_with_the_replicas():
    events, peaks = samples(20_000, "same")[0], []
    for count in 2, 12:
        qmap = pyqmap.QuantileMap(QMAP._model, [QMAP._model] * count)
        tracemalloc.start()
        pyqmap.impact(qmap, events, cuts={"high": CUTS["high"]})
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 4 * events["y"].nbytes


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"weight": -np.ones(50)}, ValueError, "the total must be positive"),
        ({"weight": np.zeros(50)}, ValueError, "0 finite rows with a weight other than zero"),
        ({"weight": np.ones(49)}, ValueError, r"\bweight\b.*49"),
        ({"cuts": {"a": lambda t: t["y"]}}, TypeError, r"cuts\['a'\] gave .* a cut gives booleans"),
        ({"cuts": {"a": "y > 1"}}, TypeError, "use a name and a function"),
        ({"derived": {"y": abs}}, ValueError, "an input of the map"),
        ({"derived": {"a": lambda t: t["y"] * np.nan}}, ValueError, "no finite values"),
    ],
)
def test_bad_arguments_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        pyqmap.impact(QMAP, signal(50), **options)
