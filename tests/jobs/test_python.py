"""Jobs and `apply` from Python give what the command line gives, and name arguments in errors."""

import json
import pickle
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cli_support import contents, read, write
from job_case import TABLES, by_hand, results, write_job
from numpy.testing import assert_array_equal

import pyqmap

APPLY = {"column": {"era": 0}, "select": "Photon_pt > 36 && logpt < 4.5", "key": "event"}
APPLY_FLAGS = "--column era=0 --select 'Photon_pt > 36 && logpt < 4.5' --key event"
PLAIN = {"sim": "job/sim/a.root", "data": "job/data.root", "y": "Photon_width"}


@pytest.fixture
def job(shell, monkeypatch):
    write_job(monkeypatch)
    return replace(pyqmap.Job.load("job/j.toml"), cut={})


@pytest.mark.slow
def test_a_run_writes_nothing_and_gives_the_commands_map_replicas_and_report(shell, job):
    before = contents()
    job = replace(pyqmap.Job.load("job/j.toml"), hold_out=0.3, replicas=2)
    qmap, report = job.run()
    assert contents() == before

    shell.ok("fit --job job/j.toml --hold-out 0.3 --replicas 2")
    qmap.save("new.qmap")
    report.save("new.html")
    for name in "new.qmap", "new.html":
        assert Path(name).read_bytes() == Path("job", name).read_bytes(), name
    assert list(report.metrics["cuts"]) == ["narrow"]
    assert qmap.info == json.loads(shell.ok("info job/new.qmap --json"))


def test_keywords_in_pythons_own_types_give_the_files_map(job):
    typed = pyqmap.Job(
        x=("logpt", "rho", "era"),
        y=["width", "iso"],
        select="Photon_pt > 35",
        alphas=np.array([0.1, 0.5, 0.9]),
        seed=np.int64(0),
        bounds={"width": (0, None)},
        column=job.column,
        hold_out=None,
        sim=[
            {"files": Path("job/sim/a.root"), "weight": "0.5 * rho", "column": {"era": 0}},
            {"files": ["job/sim/b.parquet"], "select": "event % 2 == 0", "column": {"era": 1}},
        ],
        data={"files": "job/data.root", "column": {"era": "event % 2"}},
    )
    (qmap, report), (expected, _) = pickle.loads(pickle.dumps(typed)).run(), job.run()
    assert report is None
    assert qmap.targets == expected.targets
    assert results(qmap) == results(expected)


@pytest.mark.parametrize("hold_out", [None, 0.3])
def test_tables_hold_all_selected_objects_and_their_weights(job, hold_out):
    job = replace(job, hold_out=hold_out, key="absent", cut={"c": "absent > 0"})
    for found, expected in zip(job.tables(), by_hand(), strict=True):
        assert list(found) == [*job.x, *job.y, "weight"]
        for name in (*job.x, *job.y):
            assert_array_equal(found[name], expected[name].to_numpy())
        assert_array_equal(found["weight"], expected["w"].to_numpy())


def test_tables_of_a_large_sample_are_whole(job, small_limits):
    assert len(job.tables()[0]["weight"]) == len(by_hand()[0])


def test_an_input_is_not_replaced_by_the_weights(job):
    with pytest.raises(ValueError, match="an input is named 'weight'"):
        pyqmap.Job(**PLAIN, x="weight", column={"weight": "rho"}).tables()


def test_a_map_shows_its_note_and_selection_and_shares_nothing_with_its_info(job):
    qmap, _ = job.run()
    assert f"select='Photon_pt > 35', note={job.note!r}>" in repr(qmap)
    qmap.info["job"]["column"].clear()
    assert qmap.info["job"]["column"] == job.column


@pytest.mark.slow
def test_apply_writes_the_commands_files_from_a_map_in_any_form(shell, job):
    qmap, _ = replace(job, replicas=2).run()
    qmap.save("new.qmap")
    shell.ok(f"apply new.qmap 'job/sim/*' -o theirs {APPLY_FLAGS} --keep 'r*' --replicas")
    forms = qmap, pickle.loads(pickle.dumps(qmap)), qmap.inverse().inverse()
    forms += pyqmap.load("new.qmap"), "new.qmap", Path("new.qmap")
    for number, form in enumerate(forms):
        paths = pyqmap.apply(form, "job/sim/*", f"{number}/", **APPLY, keep="r*", replicas=True)
        assert paths == [Path(f"{number}/a.root"), Path(f"{number}/b.parquet")]
        assert "iso_corrected_01" in read(paths[0])
        assert read(paths[0]) == read("theirs/a.root")
        assert paths[1].read_bytes() == Path("theirs/b.parquet").read_bytes()


def test_a_bad_file_raises_once_the_others_are_written_and_a_second_call_lists_all(
    shell, qmap, events
):
    write("a.parquet", events)
    write("c.parquet", events)
    Path("b.parquet").write_text("not a table")
    inputs = [Path(f"{name}.parquet") for name in "abcd"]
    with pytest.raises(ValueError, match=r"d\.parquet does not exist") as caught:
        pyqmap.apply(qmap, inputs, "out")
    assert "2 of the 4 files are done" in caught.value.__notes__[0]
    assert "b.parquet is damaged" in caught.value.__notes__[1]

    written = Path("out/a.parquet").stat().st_mtime_ns
    write("b.parquet", events)
    assert pyqmap.apply(qmap, inputs[:3], "out") == [Path("out", path) for path in inputs[:3]]
    assert Path("out/a.parquet").stat().st_mtime_ns == written


def test_a_warning_names_the_argument_and_the_users_line(job):
    qmap, _ = job.run()
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        pyqmap.apply(qmap, "job/sim/a.root", "out.root", column={"era": 0})
    [warning] = seen
    assert "selection 'Photon_pt > 35'; `covered=True` marks" in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"hold_out": 20}, "`hold_out` is 20; use a share"),
        ({"hold_out": float("nan")}, "`hold_out` is nan"),
        ({"seed": 1.5}, "`seed` is 1.5; use a whole number"),
        ({"seed": True}, "`seed` is True"),
        ({"replicas": 1}, "`replicas` is 1; use 2 to"),
        ({"alphas": [10**400]}, "`alphas` number 1 is 1000"),
        ({"learner": pyqmap.Trees()}, "use 'trees' or 'sqr'"),
        ({"y": ()}, "a job needs `y`"),
        ({"sim": None}, "a job needs `sim`"),
        ({"x": {"a"}}, "`x` is {"),
        ({"x": "Photon_width"}, "`x` and `y` name 'Photon_width' more than once"),
        ({"sim": TABLES["data.root"]}, "`sim` has the unknown key 'event'"),
        ({"sim": np.zeros(3)}, "`sim` number 1 is of the type float"),
        ({"column": {"typo": "rho"}}, "`column` has the unknown key 'typo'"),
        ({"data": {"files": "d.root", "column": {"typo": 0}}}, "unknown key 'typo'"),
        ({"column": ["a=b"]}, "`column` is ['a=b']; use a table"),
        ({"bounds": {"Photon_width": 1}}, "`bounds` for 'Photon_width' is '1'; use LOW:HIGH"),
        ({"select": len}, "`select` is <built-in"),
        ({"encoding": "rot13"}, "`encoding` 'rot13' is unknown"),
        ({"select": "absent > 1"}, "`select` 'absent > 1': job/sim/a.root has no column"),
        ({"select": "rho < 0"}, "`select` 'rho < 0' keeps nothing"),
        ({"sim_weight": "rho +"}, "`sim_weight` 'rho +': it ends too early"),
        ({"x": "era"}, "or define it with `column={'era': ...}`"),
        ({"key": "rho"}, "but `key` needs integers"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_job_names_the_argument(job, keys, message):
    with pytest.raises(ValueError, match=r"^(?!.*--)") as caught:
        pyqmap.Job(**PLAIN | keys).run()
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"output": "there.csv"}, "there.csv exists; use `force=True`"),
        ({"output": "in.csv", "force": True}, "in.csv is an input"),
        ({"inputs": []}, "`inputs` is empty"),
        ({"inputs": {"pt": [1.0]}}, "`inputs` is {'pt'"),
        ({"column": {"energy": "pt"}}, "`column` has the unknown key 'energy'"),
        ({"column": {"pt": "PT +"}}, "`column['pt']` 'PT +'"),
        ({"replicas": True}, "the map holds no replicas"),
        ({"replicas": 5}, "`replicas` is 5; use true or false"),
    ],
)
def test_a_bad_call_of_apply_names_the_argument(shell, qmap, events, arguments, message):
    write("in.csv", events)
    write("there.csv", events)
    before = contents()
    with pytest.raises(ValueError, match=r"^(?!.*--)") as caught:
        pyqmap.apply(qmap, **{"inputs": "in.csv", "output": "out.csv"} | arguments)
    assert message in str(caught.value)
    assert contents() == before


@pytest.mark.filterwarnings("ignore:.* unlike the map's training events")
def test_an_input_that_is_defined_from_its_namesake_warns_only_where_it_may_be_raw(job):
    job = pyqmap.Job(**PLAIN, x="rho", column={"rho": "rho / 10"}, hold_out=0.3)
    qmap, _ = job.run()
    qmap.map_events(job.tables()[0])
    pyqmap.apply(qmap, "job/sim/a.root", Path("friends"), select="rho > 10 && rho < 30")
    assert Path("friends/a.root").is_file()
    with pytest.warns(UserWarning, match="the map's rho = 'rho / 10' would change it"):
        qmap.map_events(TABLES["sim/a.root"])


def test_replicas_serve_closure_and_survive_saving_the_inverse(job):
    qmap, _ = replace(job, replicas=2).run()
    cuts = {"c": lambda table: table["width"] < 1.5}
    given = pyqmap.closure(qmap, *job.tables(), cuts=cuts, replicas=list(qmap.replicas))
    assert pyqmap.closure(qmap, *job.tables(), cuts=cuts).metrics == given.metrics
    qmap.inverse().save("inverse.qmap")
    for name, form in ("a.root", qmap.inverse()), ("b.root", "inverse.qmap"):
        pyqmap.apply(form, "job/sim/a.root", name, **APPLY, replicas=True, keep=np.array(["rho"]))
    assert read("a.root") == read("b.root")
