"""Categories in files: jobs, `apply` and `closure`."""

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot
from text_case import LABELS, SHIFTS, fitted_map, sample

import pyqmap


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, table):
    if name.endswith(".root"):
        with uproot.recreate(name) as file:
            arrays = {n: ak.Array(np.asarray(own).tolist()) for n, own in table.items()}
            file.mktree("Events", {n: own.type.content for n, own in arrays.items()}).extend(arrays)
    else:
        getattr(pd.DataFrame(table), f"to_{name.split('.')[1]}")(name, index=False)
    return name


def eras(**keys):
    sim, _ = pyqmap.Job(x=["era"], y=["y"], data=keys["sim"], **keys).tables()
    return sim["era"].tolist()


@pytest.mark.parametrize("suffix", ["csv", "parquet", "root"])
def test_labels_are_read_selected_and_applied(suffix):
    events = sample(0, 200)
    name = write(f"sim.{suffix}", events)
    assert eras(sim=name) == events["era"].tolist()
    assert eras(sim=name, select="era != '007'") == [e for e in events["era"] if e != "007"]
    pyqmap.apply(fitted_map(), name, "out.parquet", keep=["era"])
    out = pd.read_parquet("out.parquet")
    assert out["era"].tolist() == events["era"].tolist()
    np.testing.assert_array_equal(out["y_corrected"], fitted_map().map_events(events)["y"])


def test_a_csv_file_of_digits_has_labels_if_another_has():
    digits = {"era": ["007", "7", "2023"] * 5, "y": np.arange(15.0) / 8}
    words = {"era": ["2022"] * 200 + ["2022EE", "NA", ""] * 3, "y": np.arange(209.0)}
    found = eras(sim=[write("a.csv", digits), write("b.csv", words)])
    assert found == [own or None for own in digits["era"] + words["era"]]
    assert eras(sim="a.csv") == [7, 7, 2023] * 5
    assert eras(sim="a.csv", select="era == '007'") == ["007"] * 5
    pyqmap.apply(fitted_map(), "a.csv", "out.parquet")
    expected = fitted_map().map_events(digits)["y"]
    np.testing.assert_array_equal(pd.read_parquet("out.parquet")["y_corrected"], expected)


@pytest.mark.parametrize("cells", [["GeV", *"123456"], ["1.5", *["oops"] * 6], [*"123????"]])
def test_numbers_with_a_mistake_are_no_labels(cells):
    with pytest.raises(ValueError, match="write a plain number"):
        eras(sim=write("a.csv", {"era": cells, "y": range(7)}))


def test_numbers_in_a_typed_file_or_an_expression_are_no_labels():
    write("text.parquet", sample(0, 20))
    write("numbers.parquet", {"era": [2023] * 20, "y": range(20)})
    with pytest.raises(ValueError, match=r"'era' of numbers\.parquet holds int64, but needs text"):
        eras(sim=["text.parquet", "numbers.parquet"])
    with pytest.raises(ValueError, match="a label needs quotes"):
        eras(sim=[{"files": "text.parquet"}, {"files": "numbers.parquet", "column": {"era": 7}}])
    for column, message in (
        ({}, "needs text"),
        ({"era": 2}, "quotes"),
        ({"era": "2022EE"}, "quotes"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            pyqmap.apply(fitted_map(), "numbers.parquet", "out.parquet", column=column)


@pytest.mark.parametrize("definition", ["'2023'", "where(run > 0, '2023', '7')"])
def test_selections_and_cuts_see_the_labels_of_a_definition(definition):
    events = {"run": np.ones(200), "y": sample(0, 200)["y"]}
    keys = {"column": {"era": definition}, "select": "era == '2023' && run < 9"}
    assert eras(sim=write("sim.parquet", events), **keys) == ["2023"] * 200
    qmap, _ = pyqmap.Job(x="era", y="y", sim="sim.parquet", data="sim.parquet", **keys).run()
    report = pyqmap.closure(qmap, events, events, derived={"d": lambda t: t["era"] == "2023"})
    assert report.metrics["columns"]["d"]["ks_after"] == 0


def test_only_selected_events_need_a_known_label():
    write("sim.parquet", {"era": ["2024", "2023", None], "y": [0.0, 0.0, 0.0]})
    with pytest.raises(ValueError, match="'2024'"):
        pyqmap.apply(fitted_map(), "sim.parquet", "out.parquet")
    pyqmap.apply(fitted_map(), "sim.parquet", "out.parquet", select="era != '2024'")
    moved = pd.read_parquet("out.parquet")["y_corrected"].tolist()
    assert moved == [0, fitted_map().map_event("2023", 0.0), 0]


def test_a_job_names_eras_by_run_and_its_report_sees_labels():
    """The map also has the labels whose few rows were all held out."""
    definition = "era"
    for run, label in enumerate(LABELS):
        definition = f"where(run == {run}, {label!r}, {definition})"
    for side, name in enumerate(["sim.parquet", "data.parquet"]):
        events = sample(side)
        runs = np.searchsorted(LABELS, events["era"])
        runs[:20] = -1
        write(name, {"run": runs, "era": np.arange(len(runs)).astype(str), "y": events["y"]})
    qmap, report = pyqmap.Job(
        x=["period"],
        y=["y"],
        sim="sim.parquet",
        data="data.parquet",
        column={"period": definition},
        cut={"late": "period == '2023' && y > 0.7", "first": "era == '0' || y > 0"},
        hold_out=0.5,
    ).run()
    assert set(qmap.controls[0].labels) == {*LABELS, *map(str, range(20))}
    assert report.metrics["cuts"]["late"]["data"] == pytest.approx(1 / 12, abs=0.02)
    events = {"run": [0, 3], "era": ["", ""], "y": [0.0, 0.0]}
    expected = [SHIFTS[LABELS[0]], SHIFTS[LABELS[3]]]
    assert qmap.map_events(events)["y"] == pytest.approx(expected, abs=0.1)
