"""Fits whose controls are text."""

import numpy as np
import pandas as pd
import pytest
from text_case import LABELS, SHIFTS, fitted_map, sample, shifts_of

import pyqmap
from pyqmap._storage import checksum


def error_of(qmap, shifts=SHIFTS):
    events = sample(0, 2000, seed=1, shifts=shifts)
    errors = qmap.map_events(events)["y"] - events["y"] - shifts_of(events["era"], shifts)
    return np.sqrt(np.mean(errors**2))


def test_each_label_gets_its_correction():
    qmap = fitted_map()
    assert qmap.controls[0].labels == LABELS
    assert qmap.controls[0].period is None
    assert qmap.ranges == {"era": (0, len(LABELS) - 1)}
    assert error_of(qmap) < 0.05


def test_the_map_does_not_depend_on_how_the_labels_are_stored():
    """Nor on the order of the rows, or on labels that no usable row has."""
    sim, data = pd.DataFrame(sample(0))[::-1], pd.DataFrame(sample(1)).assign(w=1.0)
    sim["era"] = pd.Categorical(sim["era"], ["unused", *SHIFTS])
    unusable = pd.DataFrame({"era": ["a", "b", None], "y": [np.nan, 0, 0], "w": [1, 0, 1]})
    data = pd.concat([unusable, data])
    with pytest.warns(UserWarning, match=r"2 of 6003 rows of data \(1 in 'era', 1 in 'y'\)"):
        qmap = pyqmap.fit(sim, data, x=fitted_map().controls, y="y", data_weight="w")
    assert checksum(qmap._model) == checksum(fitted_map()._model)


@pytest.mark.usefixtures("small_limits")
def test_a_large_sample_has_the_labels_of_all_its_shards(monkeypatch):
    monkeypatch.setattr("pyqmap._tables.partitions._ROWS", 4000)
    sim, data = (pd.DataFrame(sample(side, 21_000)).sort_values("era") for side in (0, 1))
    [qmap] = pyqmap.bootstrap(sim, data, x="era", y="y", replicas=1)
    assert qmap.controls[0].labels == LABELS
    assert error_of(qmap) < 0.05


def test_a_label_that_one_sample_lacks_is_named_and_spoils_no_other():
    sim = sample(0, shifts=SHIFTS | {"2022ee": 0})
    with pytest.warns(UserWarning, match=r"1\d.\d% of sim .* 'era' .* all labels but '2022ee'"):
        qmap = pyqmap.fit(sim, sample(1), x="era", y="y")
    assert error_of(qmap) < 0.05
    assert abs(qmap.map_event("2022ee", 0.0)) < 1.2


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        (
            {"data": sample(1, 50, shifts={"a": 0, "b": 0})},
            ValueError,
            "'a', 'b' in data, .*no label",
        ),
        ({"data": {"era": [2023] * 50, "y": range(50)}}, TypeError, "'era' holds numbers in data"),
        ({"x": pyqmap.Control("era", period=3)}, ValueError, "text, which has no period"),
        ({"x": "y", "y": "era"}, TypeError, "'era' of sim holds text, which only a control may"),
        ({"sim": {"era": np.arange(10_001).astype(str), "y": range(10_001)}}, ValueError, "10,000"),
    ],
)
def test_what_cannot_be_fitted_is_refused(changes, kind, message):
    arguments = {"sim": sample(0, 50), "data": sample(1, 50), "x": "era", "y": "y"}
    with pytest.raises(kind, match=message):
        pyqmap.fit(**arguments | changes)


def test_quantiles_of_one_sample():
    model = pyqmap.fit_quantiles(sample(1), x="era", y="y").conformalize(sample(1, 500, seed=1))
    medians = model.predict({"era": list(SHIFTS)}, [0.5])[:, 0]
    assert medians == pytest.approx(list(SHIFTS.values()), abs=0.06)
    low, high = model.interval({"era": ["2023", None]}, 0.68)
    assert high - low == pytest.approx([1, np.nan], abs=0.15, nan_ok=True)
    with pytest.raises(ValueError, match="'2024'"):
        model.predict({"era": ["2024"]})
