"""Samples that are read in passes: every row counts, and the source does not matter."""

import pickle
import threading

import numpy as np
import pytest
from fit_samples import DATA, PLAIN, SIM, errors, fit, pair, response, rms, rows, sample
from scipy import stats

import pyqmap
from pyqmap._shards import Shards
from pyqmap._training import constants
from pyqmap._training.trees import candidate

pytestmark = pytest.mark.usefixtures("small_limits")


def in_shards(table, n_shards, piece_rows, reads=None):
    def read(item):
        if reads is not None:
            reads.append(item[0])
        for start in range(0, len(item), piece_rows):
            own = rows(table, item[start : start + piece_rows])
            yield {name: own[name] for name in ("a", "b", "y")}, None

    return Shards(np.array_split(np.arange(len(table["y"])), n_shards), read)


def test_every_row_counts():
    sim, data = pair(300_000)
    qmap = fit(sim, data)
    pilot_alone = fit(*(rows(table, slice(constants.PILOT_ROWS)) for table in (sim, data)))
    assert rms(errors(qmap)) < min(0.012, rms(errors(pilot_alone)) / 3)
    assert qmap.ranges["b"][1] == min(sim["b"].max(), data["b"].max())
    assert qmap._model.provenance["rows"] == {"sim": 300_000, "data": 300_000}
    report = pyqmap.closure(qmap, rows(sim, slice(30_000)), sample(30_000, DATA, seed=5))
    assert report.metrics["events"]["training_share"] == {"sim": 1, "data": 0}


def test_an_effect_and_a_tail_that_the_pilot_cannot_see():
    def value(t, z, side):
        return z + side * (0.03 * t["a"] + 0.5 * np.maximum(z - 2.6, 0))

    qmap = fit(*pair(400_000, value), x="a")
    moved = qmap.map_events({"a": [-0.8, 0.8, 0], "y": [0, 0, 3.4]})["y"]
    assert moved[1] - moved[0] == pytest.approx(0.048, abs=0.012)
    assert moved[2] == pytest.approx(3.8, abs=0.12)


def test_an_edge_is_placed_among_all_rows():
    def value(t, z, side):
        return z + 3 * side * (t["a"] > 0.3)

    qmap = fit(*pair(200_000, value), x="a")
    moved = qmap.map_events({"a": [0.3 - 6e-5, 0.3 + 6e-5], "y": [0, 0]})["y"]
    assert moved == pytest.approx([0, 3], abs=0.1)


@pytest.mark.parametrize(("seed", "flagged", "as_category"), [(0, 10, False), (1, 15, True)])
def test_a_rare_value_of_a_control_is_found_among_all_rows(seed, flagged, as_category):
    """A pilot of the usual share would hold one such row, or none."""
    rng = np.random.default_rng(seed)

    def table(side):
        own, is_rare = sample(60_000, side, seed=seed + 2 * side), rng.permutation(60_000) < flagged
        kind = np.where(is_rare, 2, rng.integers(0, 2, 60_000) * as_category)
        return own | {"c": kind, "y": own["y"] + 6 * side * is_rare}

    moved = fit(table(SIM), table(DATA)).map_events({"a": [0], "b": [0], "c": [2], "y": [8]})["y"]
    assert moved == pytest.approx([14.5], abs=1.5)


def test_the_pilot_is_not_drawn_with_the_seeds_of_the_samples():
    def shard(side, number):
        rng = np.random.default_rng([side, number])
        a = rng.uniform(-1, 1, 10_000)
        return [({"a": a, "y": rng.normal(size=10_000) + 0.5 * side * a}, None)]

    qmap = pyqmap.fit(
        *(Shards([shard(s, n) for n in range(6)], iter) for s in (0, 1)), x="a", y="y"
    )
    moved = qmap.map_events({"a": [-0.8, 0.8], "y": [0, 0]})["y"]
    assert moved == pytest.approx([-0.4, 0.4], abs=0.04)


@pytest.mark.parametrize(
    "weights", [np.where(np.arange(60_000) < 3, 2000, 1), 1.0 * (np.arange(60_000) % 20 == 0)]
)
def test_heavy_rows_and_rows_without_weight_cost_no_more_than_in_memory(weights, monkeypatch):
    found = rms(errors(fit(*pair(60_000), sim_weight=weights)))
    monkeypatch.undo()
    assert found < 2 * rms(errors(fit(*pair(60_000), sim_weight=weights)))


def test_a_constant_maps_to_the_datas():
    qmap = pyqmap.fit({"y": np.ones(30_000)}, {"y": np.full(30_000, 2.0)}, y="y")
    assert set(qmap.map_events({"y": np.ones(30_000)})["y"]) == {2}


def test_weights_atoms_steps_and_a_chain_in_sorted_rows():
    def table(side, seed):
        own = sample(150_000, side, seed=seed)
        rng = np.random.default_rng([seed, 1])
        own["iso"] = np.maximum(rng.normal(0.3 * side + 0.4 * own["z"] + own["a"]), 0) ** 2
        own["n"] = rng.poisson(4 + side + own["a"])
        return rows(own, np.argsort(own["a"]))

    sim, data = table(SIM, 0), table(DATA, 1)
    # A sixth of the rows are strays, which as many with the weight -1 cancel.
    signs = np.where(np.arange(150_000) % 6 == 0, -1, 1)
    sim["y"][np.arange(150_000) % 6 < 2] += 1
    sim["iso"][0] = np.nan
    with pytest.warns(UserWarning, match=r"1 of 150000 rows of sim \(1 in 'iso'\)"):
        qmap = fit(sim, data, y=["y", "iso", "n"], sim_weight=signs * np.exp(-sim["b"]))
    assert [(t.atoms, t.step) for t in qmap.targets] == [((), None), ((0,), None), ((), 1)]
    ours, theirs = qmap.map_events(table(SIM, 2), key=np.arange(150_000)), table(DATA, 3)
    for name, values in ours.items():
        for half in slice(75_000), slice(75_000, None):
            assert (
                stats.ks_2samp(values[half], theirs[name][half], method="asymp").statistic < 0.015
            )


def test_the_map_depends_on_the_shards_but_not_on_their_pieces_or_the_threads(monkeypatch):
    monkeypatch.setattr(constants, "CHUNK_ROWS", 3000)
    samples = pair(40_000)

    def fitted(n_shards, piece_rows, threads):
        shards = (in_shards(table, n_shards, piece_rows) for table in samples)
        return pyqmap.fit(*shards, x=["a", "b"], y="y", threads=threads)

    first = fitted(10, 10_000, 1)
    assert pickle.dumps(fitted(10, 700, 2)) == pickle.dumps(first)
    assert 0 < rms(errors(fitted(3, 10_000, 1)) - errors(first)) < 0.015


def test_a_small_sample_in_shards_gives_the_map_of_its_arrays():
    samples = pair(3000)
    found = pyqmap.fit(*(in_shards(table, 4, 500) for table in samples), x=["a", "b"], y="y")
    assert pickle.dumps(found) == pickle.dumps(fit(*samples))


@pytest.mark.parametrize(("sizes", "readings"), [((600, 600), 1), ((100, 1100), 2)])
def test_a_small_sample_is_read_once_unless_its_shards_are_uneven(sizes, readings, monkeypatch):
    monkeypatch.setattr(constants, "MEMORY_ROWS", 2000)
    sim, data = pair(sum(sizes))
    reads = []
    items = np.split(np.arange(sum(sizes)), sizes[:1])
    shards = Shards(items, in_shards(sim, 1, 700, reads).read)
    found = pyqmap.fit(shards, data, x=["a", "b"], y="y")
    assert len(reads) == 2 * readings
    assert pickle.dumps(found) == pickle.dumps(fit(sim, data))


def fit_replicas_anew(monkeypatch):
    """As those of `SQR` are, which would be far slower."""
    finished = candidate.CandidateFit.finished
    monkeypatch.setattr(
        candidate.CandidateFit, "finished", lambda *given: finished(*given)._replace(draw=None)
    )


def test_replicas_do_not_depend_on_those_that_they_share_a_reading_with_or_on_threads(monkeypatch):
    sim, data = sample(21_000, SIM), sample(2000, DATA)
    for table in sim, data:  # a target with an atom takes more passes than the other
        table["iso"] = np.maximum(table["b"] - 0.3, 0)

    fit_replicas_anew(monkeypatch)

    def replicas(at_once, threads):
        monkeypatch.setattr(constants, "SHARED_READING", at_once)
        found = pyqmap.bootstrap(sim, data, x="a", y=["y", "iso"], replicas=3, threads=threads)
        return list(map(pickle.dumps, found))

    assert replicas(3, 2) == replicas(1, 1)


@pytest.mark.parametrize(("are_drawn", "most_reads"), [(True, 14), (False, 28)])
def test_replicas_share_their_reading_and_spread_as_all_rows_do(monkeypatch, are_drawn, most_reads):
    if not are_drawn:
        fit_replicas_anew(monkeypatch)
    reads = []
    shards = [in_shards(table, 1, 10**6, reads) for table in pair(60_000)]
    replicas = pyqmap.bootstrap(*shards, x=["a", "b"], y="y", replicas=4, threads=1)
    assert len(reads) < 2 * most_reads
    spread = rms(np.std([errors(replica) for replica in replicas], axis=0, ddof=1))
    assert 0.005 < spread < 0.025  # the pilots alone would give 0.05


def test_the_plain_recipe_says_that_it_holds_every_row():
    with pytest.warns(UserWarning, match="holds all 50,000 rows in memory"):
        fit(*pair(25_000), learner=PLAIN)


def test_a_network_draws_its_batches_from_all_rows(monkeypatch):
    pytest.importorskip("torch")
    from pyqmap._training.sqr.networks import QuantileNetwork

    seen, loss = set(), QuantileNetwork.loss
    monkeypatch.setattr(
        QuantileNetwork, "loss", lambda self, b, rng: seen.update(b.values) or loss(self, b, rng)
    )
    qmap = fit(*pair(24_000), learner=pyqmap.SQR(hidden=(8, 8), steps=200, batch_size=500))
    assert len(seen) > 0.88 * 48_000  # a tenth is held out
    assert rms(errors(qmap, response)) < 0.08


def test_a_failing_shard_stops_the_fit_and_its_threads(capsys):
    reads, before = [], set(threading.enumerate())
    sim, data = (in_shards(table, 2, 10**6, reads) for table in pair(30_000))

    def failing(item):
        if len(reads) > 10:
            raise OSError("the disk is gone")
        return data.read(item)

    with pytest.raises(OSError, match="the disk is gone"):
        pyqmap.bootstrap(sim, Shards(data.items, failing), x="a", y="y", replicas=2, progress=True)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
    assert "Fitting" in capsys.readouterr().err


def test_a_control_that_alternates_with_the_row_is_seen_in_a_large_sample(monkeypatch):
    monkeypatch.setattr("pyqmap._training.constants.MEMORY_ROWS", 4_000)
    monkeypatch.setattr("pyqmap._training.constants.PILOT_ROWS", 2_000)
    rng, lead = np.random.default_rng(0), np.arange(8_000) % 2
    tables = [{"a": lead, "y": rng.normal(side * (2 * lead - 1))} for side in (SIM, DATA)]
    result = fit(*tables).map_events({"a": [0, 1], "y": [0.0, 0.0]})
    assert result["y"] == pytest.approx([-1, 1], abs=0.08)
