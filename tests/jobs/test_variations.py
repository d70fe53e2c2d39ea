"""A job's variations and its refit give the maps of the plain jobs that they stand for."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cli_support import CHEAP, read, write

import pyqmap

JOB = """
sim = { files = "sim/*.parquet", weight = "w" }
data = "data.parquet"
x = "pt"
y = "width"
alphas = [0.1, 0.5, 0.9]
output = "new.qmap"
column = { width = "2 * half" }
"""
FIT = "fit --job job/j.toml"


def table(seed, shift=0.0, n=400):
    rng = np.random.default_rng(seed)
    pt, phi = rng.uniform(20, 80, n), rng.uniform(-np.pi, np.pi, n)
    columns = {"pt": pt, "half": rng.normal(shift, 1, n), "w": rng.uniform(1, 2, n), "phi": phi}
    iso = np.where(pt < 50, 0, rng.exponential(1, n))
    return columns | {"iso": iso, "era": np.where(pt < 70, "A", "B")}


EVENTS = table(9, n=50)


@pytest.fixture
def job(shell, monkeypatch):
    learner = pyqmap.Trees(**CHEAP)
    monkeypatch.setattr(pyqmap, "Trees", lambda: learner)
    for seed, name in enumerate(["sim/a", "sim/b", "other"]):
        write(f"job/{name}.parquet", table(seed))
    write("job/data.parquet", table(3, shift=0.5))
    Path("job/j.toml").write_text(JOB)
    return pyqmap.Job.load("job/j.toml")


@pytest.fixture
def fits(monkeypatch):
    """The arguments of each call of `fit`."""
    calls, fit = [], pyqmap.fit
    monkeypatch.setattr(pyqmap, "fit", lambda **own: calls.append(own) or fit(**own))
    return calls


def results(qmap):
    return qmap.map_events(EVENTS)["width"].tolist()


def fitted_rows(call, side):
    pieces = (piece for item in call[side].items for piece in call[side].read(item))
    return {pt for columns, _ in pieces for pt in columns["pt"].tolist()}


def test_each_variation_is_the_job_with_its_keys_and_the_record_fits_them_again(shell, job):
    variations = """
    [variation]
    tight = { select = "pt > 25" }
    unweighted = { sim-weight = 1, data-weight = "w" }
    generator = { sim = { files = "other.parquet", weight = "w", column = { width = "half" } } }
    weaker = { strength = 0.5 }
    """
    Path("job/j.toml").write_text(JOB + variations)
    assert "tight, unweighted, generator, weaker" in shell.ok(FIT)
    qmap = pyqmap.load("job/new.qmap")
    other = {"files": "job/other.parquet", "weight": "w", "column": {"width": "half"}}
    plain = {
        "tight": {"select": "pt > 25"},
        "unweighted": {"sim": "job/sim/*", "data_weight": "w"},
        "generator": {"sim": other},
    }
    assert list(qmap.variations) == ["extrapolation", *plain, "weaker"]
    widths = EVENTS | {"width": 2 * EVENTS["half"]}
    for name, keys in plain.items():
        expected = replace(job, **keys).run()[0].map_events(widths)["width"].tolist()
        assert results(qmap.variations[name]) == expected != results(qmap)
    assert results(qmap.variations["weaker"]) == results(qmap.scaled(0.5))
    assert results(qmap.variations["extrapolation"])[0] == results(qmap)[0]

    assert "variation generator sim 1 files" in shell.ok("info job/new.qmap")
    Path("again.toml").write_text(shell.ok("info job/new.qmap --job"))
    shell.ok("fit --job again.toml")
    assert Path("new.qmap").read_bytes() == Path("job/new.qmap").read_bytes()


def test_a_variation_holds_out_the_maps_events_whatever_its_seed_and_files(job, fits, monkeypatch):
    monkeypatch.setattr("pyqmap._jobs.fitting.checking.check", lambda *_: None)
    keys = {"seed": 7, "sim": {"files": "job/sim/b.parquet", "weight": 1}, "select": "pt > 25"}
    replace(job, hold_out=0.5, variation={"other": keys}).run()
    of_map, varied = fits
    assert (of_map["seed"], varied["seed"]) == (0, 7)
    tight = {side: {pt for pt in fitted_rows(of_map, side) if pt > 25} for side in ("sim", "data")}
    varied_rows = {side: varied[side] for side in tight}
    assert fitted_rows(varied_rows, "data") == tight["data"]
    assert fitted_rows(varied_rows, "sim") == tight["sim"] & set(table(1)["pt"].tolist())


def test_a_variation_keeps_the_kinds_and_labels_that_its_own_rows_would_not_show(job):
    variation = {"part": {"select": "pt > 50 && pt < 70 && abs(phi) < 2"}}
    job = replace(job, x=["phi", "era"], y="iso", column={}, variation=variation)
    with pytest.warns(UserWarning, match="variation 'part': it has no rows where 'era' is 'B'"):
        qmap, _ = job.run()
    part = qmap.variations["part"]
    assert [own.period for own in part.controls] == [2 * np.pi, None]
    assert part.controls[1].labels == ("A", "B")
    assert part.targets == qmap.targets
    assert part.targets[0].atoms == (0,)


def test_another_simulation_without_weights_warns(job):
    with pytest.warns(UserWarning, match="variation 'v': its sim has no weights") as caught:
        replace(job, variation={"v": {"sim": "job/other.parquet"}}).run()
    assert [own.filename for own in caught] == [__file__]


@pytest.mark.parametrize(
    ("variation", "message"),
    [
        ('"a b" = { seed = 1 }', "name is 'a b'; use"),
        ("extrapolation = { seed = 1 }", "every map's own"),
        ("v = {}", "a table of the keys that it changes"),
        ("v = { hold-out = 0.5 }", "for 'v' has the unknown key 'hold-out'"),
        ("v = { strength = 3 }", "use a number from 0 to 2"),
        ("v = { strength = 1, seed = 1 }", "other keys beside strength"),
        ("v = { data = [] }", "data is []"),
        ('v = { data = { files = "a", column = { typo = 1 } } }', "unknown key 'typo'"),
        ('v = { data = "gone.parquet" }', "variation 'v': job/gone.parquet does not exist"),
        ('v = { select = "ptt > 1" }', "variation 'v': the job's select 'ptt > 1'"),
        ('v = { select = "half > 0" }', "so on the target 'width'"),
        ('v = { select = "pt < 0" }', "keeps nothing"),
        ('v = { select = "pt < 20.5" }', "a fit needs at least 10"),
        ('v = { data-weight = "-w" }', "the total must be positive"),
        ('v = { data = { files = "data.parquet", column = { pt = "1e3 * pt" } } }', "not overlap"),
        ("v = { data = { files = 'data.parquet', column = { era = \"'b'\" } } }", "'era' is 'b'"),
        ("v = { select = 'true' }", "its 'era' is 'B' in some rows"),
    ],
)
def test_a_bad_variation_is_refused_before_any_fit(shell, job, fits, variation, message):
    Path("job/j.toml").write_text(f"{JOB}select = 'pt < 70'\n[variation]\n{variation}")
    assert message in shell.refused(f"{FIT} -x pt era")
    assert not fits


def test_a_variations_file_is_never_the_output(shell, job):
    Path("job/j.toml").write_text(JOB + "variation.v.data = 'other.parquet'")
    assert "is an input" in shell.refused(f"{FIT} --report job/other.parquet --force")


def test_a_refit_has_the_report_of_the_hold_out_and_the_maps_of_all_rows(job, fits):
    job = replace(job, replicas=2, variation={"v": {"select": "pt > 25"}}, cut={})
    qmap, report = replace(job, hold_out=0.5, refit=True).run()
    assert [len(fitted_rows(call, "data")) for call in fits[:2]] == [200, 400]
    assert [call.get("replicas") for call in fits] == [2, 2, None]

    whole, no_report = replace(job, refit=True).run()
    assert (len(fits), no_report) == (5, None)
    for pick in lambda m: m, lambda m: m.replicas[1], lambda m: m.variations["v"]:
        assert results(pick(qmap)) == results(pick(whole))
    expected = replace(job, hold_out=0.5, variation={}).run()[1].metrics
    remark, *notes = report.metrics["notes"]
    assert "fitted again to all rows" in remark
    assert report.metrics | {"notes": notes} == expected


def test_the_old_map_stays_if_the_last_fit_fails(shell, job, monkeypatch):
    def fit(real=pyqmap.fit, **arguments):
        if arguments["seed"]:
            raise ValueError("it failed")
        return real(**arguments)

    monkeypatch.setattr(pyqmap, "fit", fit)
    Path("job/j.toml").write_text(JOB + "variation.v.seed = 1")
    assert "variation 'v': it failed" in shell.refused(f"{FIT} -o m.qmap --force")


def test_apply_writes_a_column_for_each_variation(shell, job):
    qmap, _ = replace(job, replicas=2, variation={"weaker": {"strength": 0.5}}).run()
    qmap.save("new.qmap")
    write("in.parquet", EVENTS)
    shell("apply new.qmap in.parquet -o out.parquet --replicas --variations")
    maps = {"": qmap, "_00": qmap.replicas[0], "_01": qmap.replicas[1]}
    maps |= {f"_{name}": qmap.variations[name] for name in ("extrapolation", "weaker")}
    assert read("out.parquet") == {f"width_corrected{s}": results(m) for s, m in maps.items()}
    assert "other" in shell.refused("apply new.qmap in.parquet -o o.csv --variations --keep other")


def test_columns_of_one_name_are_refused(shell, qmap, events):
    write("in.parquet", events | {"width_corrected": events["isolation"]})
    qmap.with_variations({"corrected": qmap}).save("new.qmap")
    command = "apply new.qmap in.parquet -o out.csv --variations --column isolation=width_corrected"
    assert "both be written to 'width_corrected_corrected'" in shell.refused(command)


@pytest.fixture
def plain_pages(monkeypatch):
    """Pages without figures, which take seconds to draw."""
    monkeypatch.setattr("pyqmap._validation.Report._page", lambda self: json.dumps(self._about))


@pytest.mark.usefixtures("plain_pages")
def test_strict_gives_the_verdict_as_the_status_and_still_writes(shell, job):
    assert "add --hold-out" in shell.refused(f"{FIT} --strict")
    shell.ok(f"{FIT} --hold-out 0.5 --strict")
    check = "closure job/new.qmap job/other.parquet {} -o r.html --force"
    write("far.parquet", table(4, shift=3))
    assert shell(check.format("job/data.parquet --strict")).status == 0
    assert shell(check.format("far.parquet")).status == 0
    Path("r.html").unlink()
    assert shell(check.format("far.parquet --strict")).status == 3
    assert Path("r.html").exists()

    write("apart.parquet", table(4, shift=0.5) | {"w": np.full(400, 9.0)})
    command = "fit job/other.parquet apart.parquet -y half -o bad.qmap --derived w=w --hold-out 0.5"
    assert shell(f"{command} --strict").status == 3
    assert sorted(path.name for path in Path().glob("bad.*")) == ["bad.html", "bad.qmap"]


@pytest.mark.usefixtures("plain_pages")
def test_what_an_earlier_fit_left_beside_the_map_is_named(shell, job, qmap, monkeypatch):
    for year in "2022", "2023":
        assert f"Report: p.{year}.html" in shell.ok(f"{FIT} -o p.{year} --hold-out 0.5 --refit")
    shell.ok(f"{FIT} --hold-out 0.5")
    stale = "job/new.html is not the report of the new job/new.qmap"
    assert stale in shell(f"{FIT} --force").err
    assert stale in shell(f"{FIT} --force --report r.html --seed 1").err

    monkeypatch.setattr("pyqmap._validation.Report._page", lambda _: int("no page"))
    assert stale in shell(f"{FIT} --force --hold-out 0.4").err

    Path("job/new.html").unlink()
    qmap.save("job/new.replica-00.qmap")
    assert "an earlier fit, job/new.replica-00.qmap" in shell(f"{FIT} --force").err
