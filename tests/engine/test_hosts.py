"""A program's floating-point settings change no result, and pyqmap changes none of them.

Where a trap fires, the process dies of SIGFPE and pytest prints where.
"""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import c_library
import numba
import numpy as np
import pyarrow.parquet
import pytest
from hosts import ALL, AWKWARD, EACH_HOST, ON_X86_LINUX, TRAPPING, Host
from job_case import write_job
from maps import built, events_for, random_maps, with_forests
from processes import run_python
from programs import FROZEN, ROOT, assert_same_bits

import pyqmap
from pyqmap._storage import to_bytes

pytestmark = ON_X86_LINUX

SIGNALLING = np.uint64(0x7FF0000000000001).view(np.float64)
ODD_VALUES = [np.nan, SIGNALLING, np.inf, -np.inf, 1.7e308, -1.7e308, 5e-324, -1e-310, 1e-40, -0.0]


def with_odd_values(events):
    """The first 40 events stay ordinary."""
    rng = np.random.default_rng(0)
    for column in events.values():
        column[rng.choice(range(40, len(column)), len(ODD_VALUES), replace=False)] = ODD_VALUES
    return events


def first(size, events):
    return {name: column[:size] for name, column in events.items()}


def assert_same_columns(found, expected):
    assert list(found) == list(expected)
    for name, column in expected.items():
        assert_same_bits(found[name], column)


@cache
def each_kind():
    """Maps, each with 100 events and their results."""
    cases = [(qmap, events_for(qmap, 100)) for qmap in random_maps()]
    for path in FROZEN:
        qmap = pyqmap.load(path)
        if qmap._codebooks:  # labels cannot take the odd values
            continue
        with np.load(path.with_suffix(".npz")) as file:
            cases.append((qmap, {k: file[f"events.{k}"][:100].astype(float) for k in qmap.inputs}))
    return [(qmap, events, qmap.map_events(with_odd_values(events))) for qmap, events in cases]


def test_batches_of_every_length_with_traps_on(backend):
    for qmap, events, expected in each_kind():
        for size in range(101):
            found = TRAPPING.call(qmap.map_events, first(size, events), backend=backend)
            assert all(found[k].tobytes() == own[:size].tobytes() for k, own in expected.items())


def test_batches_of_every_length_with_traps_on_in_c():
    for qmap, events, expected in each_kind():
        ours, results = TRAPPING.call(c_library.Map, to_bytes(qmap._model)), [*expected.values()]
        for size in range(101):
            found = TRAPPING.call(ours.map_events, [*first(size, events).values()])
            assert [own.tobytes() for own in found] == [own[:size].tobytes() for own in results]


def tiny():
    """A map whose leaves and results are subnormal."""
    model = with_forests(5, (2, 12))._model
    [stage] = model.stages
    parts = tuple(replace(part, value=part.value * 1e-310) for part in stage.parts)
    sim, data = (
        replace(side, scale=replace(side.scale, bias=1e-310, terms=(), link="identity"))
        for side in (stage.sim, stage.data)
    )
    stage = replace(stage, parts=parts, sim=sim, data=data)
    qmap = pyqmap.QuantileMap(replace(model, stages=(stage,)))
    events = events_for(qmap, 100)
    return qmap, events | {"y": events["y"] * 1e-310}


@cache
def samples():
    """The content of some maps, each with events."""
    cases = [(qmap, events_for(qmap, 100)) for qmap in map(built, ("network chain", "shapes"))]
    return [(to_bytes(qmap._model), with_odd_values(events)) for qmap, events in [*cases, tiny()]]


def as_float32(events):
    with np.errstate(all="ignore"):
        return {name: column.astype(np.float32) for name, column in events.items()}


@EACH_HOST
def test_loading_and_mapping_in_c(host, tmp_path):
    for content, events in samples():
        (path := tmp_path / "map.qmap").write_bytes(content)
        qmap = pyqmap.load(path)
        for ours in host.call(c_library.Map, path), host.call(c_library.Map, content):
            for columns in events, as_float32(events):
                found = host.call(ours.map_events, [*columns.values()])
                assert_same_bits(found, [*qmap.map_events(columns).values()])
            rows = np.column_stack([*events.values()])
            singly = [host.call(ours.map_event, row) for row in rows]
            assert_same_bits(np.transpose(singly).copy(), [*qmap.map_events(events).values()])
        with pytest.raises(c_library.Refusal):
            host.call(c_library.Map, content[:-1])


@numba.njit
def in_jitted_code(kernel, a, b, y, out):
    for event in range(len(y)):
        out[event] = kernel.map_event(a[event], b[event], y[event])


@EACH_HOST
@pytest.mark.usefixtures("auto_backend")
def test_single_events(host):
    warped = built("eight atoms")
    for qmap, events in tiny(), (warped, with_odd_values(events_for(warped, 100))):
        expected, out = qmap.map_events(events)["y"], np.empty(100)
        rows = np.transpose([*events.values()]).tolist()
        assert_same_bits([host.call(qmap.map_event, *row) for row in rows], expected)
        in_jitted_code(qmap.kernel, *first(0, events).values(), out)  # which compiles it
        host.call(in_jitted_code, qmap.kernel, *events.values(), out)
        assert_same_bits(out, expected)


@pytest.mark.parametrize(
    "host", [Host(flags=ALL), TRAPPING, AWKWARD], ids=["flags", "traps", "all"]
)
def test_loading_and_mapping_in_python(host, backend, tmp_path):
    for content, events in samples():
        (path := tmp_path / "map.qmap").write_bytes(content)
        usual, qmap = pyqmap.load(path), host.call(pyqmap.load, path)
        for method, arguments, options in [
            ("map_events", [as_float32(events)], {}),
            ("map_events", [events], {"key": np.arange(100)}),
            ("cdf", [events, "sim"], {}),
            ("quantiles", [events, "data"], {}),
        ]:
            found = host.call(getattr(qmap, method), *arguments, backend=backend, **options)
            assert_same_columns(found, getattr(usual, method)(*arguments, **options))
        host.call(host.call(qmap.inverse).save, path)
        assert path.read_bytes() == to_bytes(usual.inverse()._model)


def test_threads(backend):
    qmap, events = tiny()
    many = {name: np.tile(column, 200) for name, column in as_float32(events).items()}
    many["y"] = np.tile(events["y"], 200)
    found = AWKWARD.call(qmap.map_events, many, backend=backend, threads=4)
    assert_same_columns(found, qmap.map_events(many, threads=1))


@EACH_HOST
def test_match(host, backend):
    rng = np.random.default_rng(0)
    for unit in 1, 1e-310:
        y = with_odd_values({"y": unit * rng.normal(size=77)})["y"]
        tables = unit * rng.normal(size=(2, 77, 5)).round(1)
        found = host.call(pyqmap.match, y, *tables, backend=backend)
        assert_same_bits(found, pyqmap.match(y, *tables))


def sample(seed, mean):
    rng = np.random.default_rng(seed)
    return {"pt": rng.uniform(20, 80, 2000), "iso": np.maximum(rng.normal(mean, 1, 2000), 0)}


def test_a_fit_and_its_closure():
    sim, data = sample(0, 0.3), sample(1, 0.8)

    def fitted(host, **options):
        qmap = host.call(pyqmap.fit, sim, data, x="pt", y="iso", **options)
        report = host.call(pyqmap.closure, qmap, sim, data)
        return qmap.map_events(sim)["iso"].tolist(), host.call(getattr, report, "metrics")

    expected = fitted(Host())
    with np.errstate(all="raise"):
        assert fitted(AWKWARD, threads=2) == expected
    with ThreadPoolExecutor(1, initializer=AWKWARD.adopt) as workers:
        assert fitted(Host(), executor=workers) == expected


def test_a_quantile_model():
    table, held_out = sample(0, 0.3), sample(1, 0.3)

    def results(host):
        model = host.call(pyqmap.fit_quantiles, table, x="pt", y="iso")
        model = host.call(pickle.loads, host.call(pickle.dumps, model))
        interval = host.call(host.call(model.conformalize, held_out).interval, table, 0.8)
        return np.column_stack([host.call(model.predict, table, [0.123]), *interval])

    assert_same_bits(results(AWKWARD), results(Host()))


@pytest.mark.filterwarnings("ignore:.* lie outside the map's ranges")
def test_a_job_and_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_job(monkeypatch)

    def results(host, folder):
        job = replace(host.call(pyqmap.Job.load, "job/j.toml"), hold_out=0.3)
        qmap, report = host.call(job.run)
        options = {"column": {"era": "0.1"}, "key": "event"}
        [output] = host.call(pyqmap.apply, qmap, "job/sim/b.parquet", folder, **options)
        return host.call(repr, report), pyarrow.parquet.read_table(output).to_pydict()

    assert results(AWKWARD, "awkward/") == results(Host(), "usual/")


def test_importing(tmp_path):
    script = """
import numpy, hosts
pyqmap = hosts.AWKWARD._replace(flags=hosts.INEXACT).call(__import__, "pyqmap")
print(hosts.AWKWARD.call(getattr, pyqmap, "closure").__name__, pyqmap.ALPHAS)
"""
    printed = run_python(script, tmp_path, PYTHONPATH=str(ROOT / "tests/support"))
    assert printed == f"closure {pyqmap.ALPHAS}"
