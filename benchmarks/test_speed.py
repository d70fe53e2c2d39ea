"""The cost of an event on one thread, beside the rivals'. Answers are checked first."""

import functools

import numba
import numpy as np
import pytest
import rivals
from numpy.testing import assert_allclose, assert_array_equal
from shared_material import problems
from workloads import DATA, SIM, STANDARD, WORKLOADS

import pyqmap
from pyqmap._engine.backends import kernels_for

BACKENDS = pyqmap.backends()
RIVAL_EVENTS = 20_000


@functools.cache
def imported(name):
    return WORKLOADS[name].qmap()


@functools.lru_cache(1)
def events_of(name, size):
    return WORKLOADS[name].events(size)


def first(events, count):
    return {name: column[:count] for name, column in events.items()}


def mapper(qmap, events, backend):
    return lambda: qmap.map_events(events, backend=backend, threads=1)


def check_against_lightgbm(workload, events, corrected):
    few = first(events, 300)
    sides = (
        rivals.lightgbm_predictor(workload.model_files(s), workload.features(few))().T
        for s in (SIM, DATA)
    )
    assert_allclose(corrected[:300], pyqmap.match(few["y"], *sides), rtol=0, atol=1e-4)


def time_rival(measure, table, row, workload, engine, stages=1):
    files, features = workload.rival_files(), workload.features(workload.events(RIVAL_EVENTS))
    events = RIVAL_EVENTS * len(files) / (2 * len(pyqmap.ALPHAS) * stages)
    predict = rivals.lightgbm_predictor(files, features)
    if engine == "LightGBM":
        measure(table, row, engine, events, predict, rounds=3)
        return
    with rivals.lleaves_predictor(files, features) as (predictions, again):
        assert_allclose(predictions, predict(), rtol=0, atol=1e-6)
        measure(table, row, engine, events, again)


@pytest.mark.parametrize("engine", ["LightGBM", "lleaves", *BACKENDS])
@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads(measure, name, engine):
    workload, size = WORKLOADS[name], 1_000_000 if name == "standard" else 200_000
    if engine in BACKENDS:
        run = mapper(imported(name), events_of(name, size), engine)
        check_against_lightgbm(workload, events_of(name, size), run()["y"])
        measure("workloads", name, engine, size, run)
    else:
        time_rival(measure, "workloads", name, workload, engine)


@functools.cache
def fitted(name, learner):
    """A map with default settings, and a million events for it."""
    if name == "smooth":
        sample, targets = STANDARD.sample, ["y"]
    else:
        sample, targets = (
            (problems() or pytest.skip("no reference problems")).chain.sample,
            [*"abc"],
        )
    tables = (sample(200_000, side, side) for side in (SIM, DATA))
    qmap = pyqmap.fit(*tables, x=STANDARD.controls, y=targets, learner=learner())
    return qmap, sample(1_000_000, SIM, 9)


@pytest.mark.parametrize("engine", ["LightGBM", "lleaves", *BACKENDS])
@pytest.mark.parametrize("name", ["smooth", "chain"])
def test_default_fit(measure, name, engine):
    (qmap, events), row = fitted(name, pyqmap.Trees), f"default fit of `{name}`"
    if engine in BACKENDS:
        few = first(events, 5000)
        assert_array_equal(*(mapper(qmap, few, b)()[qmap.inputs[-1]] for b in (engine, "numba")))
        measure("workloads", row, engine, 1_000_000, mapper(qmap, events, engine))
    else:  # the plain recipe has 42 Boosters of the standard size for each target
        time_rival(measure, "workloads", row, STANDARD, engine, stages=len(qmap.targets))


@pytest.mark.parametrize("engine", ["torch", *BACKENDS])
def test_network(measure, engine):
    qmap, events = fitted("smooth", pyqmap.SQR)
    (stage,), few = qmap._model.stages, first(events, 100_000)
    if engine != "torch":
        measure("networks", "default `SQR()`", engine, 1_000_000, mapper(qmap, events, engine))
        return
    predict = rivals.torch_predictor(stage, STANDARD.features(few))
    parts = predict()

    def total(of):
        value = of.bias + sum(coefficient * parts[part] for part, coefficient in of.terms)
        return np.exp(value) if of.link == "exp" else value

    median = total(stage.data.location) + total(stage.data.scale) * total(stage.data.levels[10])
    assert_allclose(qmap.quantiles(few, "data")["y"][:, 10], median, rtol=0, atol=1e-4)
    measure("networks", "default `SQR()`", engine, 100_000, predict)


@pytest.mark.parametrize("engine", BACKENDS)
@pytest.mark.parametrize("size", [1, 10, 100, 300, 1000, 10_000, 100_000, 1_000_000, 10_000_000])
def test_batch_sizes(measure, size, engine):
    # Each call gets other events, as it would in use, so that no branch or cache line is learnt.
    qmap, calls = imported("standard"), max(20_000 // size, 1)
    events = events_of("standard", size * calls)
    batches = [{k: v[i * size : (i + 1) * size] for k, v in events.items()} for i in range(calls)]

    def run():
        return [qmap.map_events(batch, backend=engine, threads=1)["y"] for batch in batches]

    assert_array_equal(np.concatenate(run())[:5000], qmap.map_events(first(events, 5000))["y"])
    rounds = 3 if size > 1_000_000 else 7
    measure("batch sizes", f"{size:,}", engine, size * calls, run, rounds)


@numba.njit
def jitted_loop(kernel, pt, eta, phi, rho, y):
    out = np.empty(len(y))
    for event in range(len(y)):
        out[event] = kernel.map_event(pt[event], eta[event], phi[event], rho[event], y[event])
    return out


@pytest.mark.parametrize("engine", BACKENDS)
@pytest.mark.parametrize("loop", ["`map_event`", "`kernel.map_event`"])
def test_single_events(measure, monkeypatch, loop, engine):
    monkeypatch.setattr("pyqmap._map.kernels_for", lambda _: kernels_for(engine))
    qmap, events = pyqmap.QuantileMap(imported("standard")._model), events_of("standard", 20_000)
    rows = list(zip(*(column.tolist() for column in events.values()), strict=True))

    def run():
        if loop == "`map_event`":
            return [qmap.map_event(*row) for row in rows]
        return jitted_loop(qmap.kernel, *events.values())

    expected = qmap.map_events(events)["y"]
    assert_array_equal(np.array(run(), expected.dtype), expected)
    measure("single events", loop, engine, len(rows), run, rounds=21)


@pytest.mark.parametrize("engine", ["NumPy", "reading the tables", *BACKENDS])
def test_match(measure, engine):
    rng = np.random.default_rng(0)
    y = rng.normal(size=1_000_000)
    q_sim, q_data = tables = np.sort(rng.normal(size=(2, len(y), 21)))
    if engine in BACKENDS:
        run = functools.partial(pyqmap.match, y, q_sim, q_data, backend=engine, threads=1)
        assert_allclose(run(), rivals.numpy_match(y, q_sim, q_data), rtol=0, atol=1e-12)
    elif engine == "NumPy":
        run = functools.partial(rivals.numpy_match, y, q_sim, q_data)
    else:
        run = tables.view(np.int64).max
    measure("match", "21 levels", engine, len(y), run)
