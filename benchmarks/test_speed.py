"""The cost of an event on one thread, beside the rivals'. Answers are checked first."""

import functools
from contextlib import ExitStack

import numba
import numpy as np
import pytest
import rivals
from numpy.testing import assert_allclose, assert_array_equal
from shared_material import problems
from workloads import DATA, SIM, STANDARD, WORKLOADS

import pyqmap

BACKENDS = pyqmap.backends()
RIVAL_EVENTS = 10_000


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


def checked_mappers(qmap, events, expected, tolerance):
    """Each backend's entry for `measure`, once it gives what is expected of the first events."""
    for backend in BACKENDS:
        found = mapper(qmap, first(events, len(expected)), backend)()[qmap.inputs[-1]]
        assert_allclose(found, expected, rtol=0, atol=tolerance)
    size = len(events[qmap.inputs[-1]])
    return {backend: (mapper(qmap, events, backend), size) for backend in BACKENDS}


@pytest.fixture(scope="module")
def rivals_on():
    """The rivals' entries for `measure`. A chain needs a workload's Boosters for each stage."""
    with ExitStack() as stack:

        @functools.cache
        def predictors(name):
            workload = WORKLOADS[name]
            inputs = workload.rival_files(), workload.features(workload.events(RIVAL_EVENTS))
            lightgbm = rivals.lightgbm_predictor(*inputs)
            predictions, lleaves = stack.enter_context(rivals.lleaves_predictor(*inputs))
            assert_allclose(predictions, lightgbm(), rtol=0, atol=1e-6)
            return {"LightGBM": lightgbm, "lleaves": lleaves}

        def entries(name, stages=1):
            share = len(WORKLOADS[name].rival_levels) / len(pyqmap.ALPHAS) / stages
            return {rival: (run, share * RIVAL_EVENTS) for rival, run in predictors(name).items()}

        yield entries


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads(measure, rivals_on, name):
    workload, events = (
        WORKLOADS[name],
        events_of(name, 1_000_000 if name == "standard" else 131_072),
    )
    few = first(events, 300)
    q_sim, q_data = (
        rivals.lightgbm_predictor(workload.model_files(side), workload.features(few))().T
        for side in (SIM, DATA)
    )
    ours = checked_mappers(imported(name), events, pyqmap.match(few["y"], q_sim, q_data), 1e-4)
    measure("workloads", name, rivals_on(name) | ours)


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


def by_numba(qmap, events):
    return mapper(qmap, first(events, 5000), "numba")()[qmap.inputs[-1]]


@pytest.mark.parametrize("name", ["smooth", "chain"])
def test_default_fit(measure, rivals_on, name):
    """The plain recipe has 42 Boosters of the standard size for each target."""
    qmap, events = fitted(name, pyqmap.Trees)
    ours = checked_mappers(qmap, events, by_numba(qmap, events), 0)
    plain = rivals_on("standard", stages=len(qmap.targets))
    measure("workloads", f"default fit of `{name}`", plain | ours)


def test_network(measure):
    qmap, events = fitted("smooth", pyqmap.SQR)
    (stage,), events = qmap._model.stages, first(events, 100_000)
    predict = rivals.torch_predictor(stage, STANDARD.features(events))
    parts = predict()

    def total(of):
        value = of.bias + sum(coefficient * parts[part] for part, coefficient in of.terms)
        return np.exp(value) if of.link == "exp" else value

    median = total(stage.data.location) + total(stage.data.scale) * total(stage.data.levels[10])
    assert_allclose(qmap.quantiles(events, "data")["y"][:, 10], median, rtol=0, atol=1e-4)
    ours = checked_mappers(qmap, events, by_numba(qmap, events), 1e-4)
    measure("networks", "default `SQR()`", {"torch": (predict, 100_000)} | ours)


@pytest.mark.parametrize("size", [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000])
def test_batch_sizes(measure, rivals_on, size):
    # Each call gets other events, as it would in use, so that no branch or cache line is learnt.
    qmap, calls = imported("standard"), min(max(100_000 // size, 1), 1000)
    events = events_of("standard", size * calls)
    batches = [{k: v[i * size : (i + 1) * size] for k, v in events.items()} for i in range(calls)]

    def run(backend, batches=batches):
        return [qmap.map_events(batch, backend=backend, threads=1)["y"] for batch in batches]

    engines = rivals_on("standard")
    for backend in BACKENDS:
        found = np.concatenate(run(backend, [first(batch, 1000) for batch in batches]))
        assert_array_equal(found[:1000], by_numba(qmap, events)[:1000])
        engines[backend] = functools.partial(run, backend), size * calls
    measure("batch sizes", f"{size:,}", engines, rounds=1 if size > 1_000_000 else 3)


@numba.njit
def jitted_loop(kernel, pt, eta, phi, rho, y):
    out = np.empty(len(y))
    for event in range(len(y)):
        out[event] = kernel.map_event(pt[event], eta[event], phi[event], rho[event], y[event])
    return out


@pytest.mark.parametrize("loop", ["`map_event`", "`kernel.map_event`"])
def test_single_events(measure, rivals_on, monkeypatch, loop):
    events, engines = events_of("standard", 50_000), rivals_on("standard")
    rows = list(zip(*(column.tolist() for column in events.values()), strict=True))
    expected = imported("standard").map_events(events)["y"]

    def run(qmap):
        if loop == "`map_event`":
            return [qmap.map_event(pt, eta, phi, rho, y) for pt, eta, phi, rho, y in rows]
        return jitted_loop(qmap.kernel, *events.values())

    for backend in BACKENDS:  # a map keeps the backend that "auto" meant on its first call
        monkeypatch.setattr("pyqmap._engine.backends.resolve", lambda _, name=backend: name)
        qmap = pyqmap.QuantileMap(imported("standard")._model)
        assert_array_equal(np.array(run(qmap), expected.dtype), expected)
        engines[backend] = functools.partial(run, qmap), len(rows)
    measure("single events", loop, engines, rounds=15)


def test_match(measure):
    rng = np.random.default_rng(0)
    y = rng.normal(size=1_000_000)
    q_sim, q_data = tables = np.sort(rng.normal(size=(2, len(y), 21)))
    runs = {"NumPy": functools.partial(rivals.numpy_match, y, q_sim, q_data)}
    for backend in BACKENDS:
        runs[backend] = functools.partial(pyqmap.match, y, *tables, backend=backend, threads=1)
        assert_allclose(runs[backend](), runs["NumPy"](), rtol=0, atol=1e-12)
    runs["reading the tables"] = tables.view(np.int64).max
    measure("match", "21 levels", {engine: (run, len(y)) for engine, run in runs.items()})
