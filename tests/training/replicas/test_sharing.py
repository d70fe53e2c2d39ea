"""What a replica keeps of its map, and that its errors are still those of the textbook."""

import numpy as np
import pytest
from fit_samples import DATA, SIM, fit, pair, sample
from scipy import stats

import pyqmap
from pyqmap._model import Network, Side, Stage, Sum, Term
from pyqmap._training import constants
from pyqmap._training.additive.export import joined
from pyqmap._training.additive.lookup import Lookup
from pyqmap._training.fitted import StageSums
from pyqmap._training.replicas.flexible import Leaves
from pyqmap._training.replicas.folding import Error, folded, thresholds_of, trees_of

SCORES = stats.norm.ppf((np.arange(2_000) + 0.5) / 2_000)


def stage_of(qmap):
    return qmap._model.stages[0]


def cube(rng, size, side):
    return {name: rng.uniform(-1, 1, size) for name in "abc"}


def table_in(rng, features):
    cuts = [np.sort(rng.uniform(-1, 1, 3)) for _ in features]
    [tree] = Lookup(features, cuts, rng.normal(size=[4] * len(features))).trees()
    return tree


def values_of(parts, total, features):
    side = Side((Sum(),))
    target = pyqmap.Target("y", bounds=None, atoms=None, step=None)
    return StageSums(Stage(target, tuple(parts), side, side), [total], 3)(features)[:, 0]


def test_a_folded_sum_is_the_sum_plus_its_error():
    rng = np.random.default_rng(0)
    small = joined([table_in(rng, [0, 1]), table_in(rng, [2])])
    large = joined([table_in(rng, [1, 2]) for _ in range(40)])
    in_leaves = Leaves(trees_of(small)[0]).part(rng.normal(size=16))
    error, parts = Error(0.25, [in_leaves, table_in(rng, [0])]), [small, large]
    total, features = Sum(1.0, (Term(0, -0.5), Term(1, 2.0))), rng.uniform(-1, 1, (500, 3))
    expected = values_of(parts, total, features)
    expected += values_of(error.parts, Sum(0.25, (Term(0), Term(1))), features)

    found = folded(total, error, parts)
    assert values_of(parts, found, features) == pytest.approx(expected, abs=1e-5)
    assert found.terms == (Term(1, 2.0), Term(2))
    assert len(parts[2].tree_leaves) == 3


def test_the_leaves_of_a_forest_add_up_to_it():
    rng = np.random.default_rng(1)
    forest = joined([table_in(rng, [2, 0]), table_in(rng, [1]), table_in(rng, [0, 1, 2])])
    features = rng.uniform(-1, 1, (500, 3))
    expected = values_of([forest], Sum(0.0, (Term(0),)), features)
    assert forest.value @ Leaves(forest).basis(features) == pytest.approx(expected, abs=1e-6)


def test_a_replica_has_the_maps_simulated_side_and_mostly_its_thresholds():
    qmap = fit(*pair(6_000), replicas=10)
    stage, is_known = stage_of(qmap), []
    known = thresholds_of(stage.parts)
    for replica in map(stage_of, qmap.replicas):
        assert (replica.sim, replica.parts[: len(stage.parts)]) == (stage.sim, stage.parts)
        assert len(replica.data.location.terms) == 1
        is_known += [np.isin(own, known[k]) for k, own in thresholds_of(replica.parts).items()]
    assert np.concatenate(is_known).mean() > 0.95


@pytest.mark.parametrize("narrower", [0.2, 5])
def test_the_simulations_error_counts_where_its_width_differs(narrower):
    """In either half of `a`, the samples count alike, whatever the ratio of their widths."""

    def halves(rng, size, side):
        return {"a": np.arange(size) % 2}

    def value(t, z, side):
        return t["a"] * (1 + side) + z * np.where(t["a"] * (1 - side), narrower, 1)

    qmap = fit(*pair(6_000, value, halves), replicas=60)
    for a in np.zeros(len(SCORES)), np.ones(len(SCORES)):
        events = {"a": a, "y": value({"a": a}, SCORES, SIM)}
        means = [replica.map_events(events)["y"].mean() for replica in qmap.replicas]
        assert np.std(means, ddof=1) == pytest.approx(np.sqrt(2 / 3_000), rel=0.4)


def corner_means(qmap, value):
    """The truth, the map's result and the replicas', as means where `a`, `b` and `c` exceed 0."""
    events = sample(4_000, SIM, value, cube, seed=9)
    events |= {name: np.abs(events[name]) for name in "abc"}
    events["y"] = value(events, events["z"], SIM)
    found = [own.map_events(events)["y"].mean() for own in (qmap, *qmap.replicas)]
    return value(events, events["z"], DATA).mean(), found[0], found[1:]


def test_replicas_of_a_network_share_its_trunk_and_cover_its_error(tmp_path):
    def value(t, z, side):
        return z + (4 + 2 * side) * t["a"] * t["b"] * t["c"]

    fit(*pair(6_000, value, cube), replicas=20).save(tmp_path / "map.qmap")
    qmap = pyqmap.load(tmp_path / "map.qmap")
    [trunk] = stage_of(qmap).trunks
    for replica in map(stage_of, qmap.replicas):
        [own] = replica.trunks
        assert all(map(np.array_equal, own.weights, trunk.weights))
        assert replica.sim == stage_of(qmap).sim
        heads = [replica.parts[term.part] for term in replica.data.location.terms]
        assert sum(isinstance(part, Network) for part in heads) == 1
    truth, estimate, varied = corner_means(qmap, value)
    spread, of_own_rows = np.std(varied, ddof=1), np.sqrt(2 * 8 / 6_000)
    assert 0.7 < spread / of_own_rows < 2.5
    assert abs(estimate - truth) < 3 * spread


def test_replicas_of_boosted_trees_keep_their_splits_and_cover_their_error(monkeypatch):
    monkeypatch.setattr(constants, "NETWORK_HELD_ROWS", np.inf)

    def value(t, z, side):
        return z + 4 * side * t["a"] * t["b"] * t["c"]

    qmap = fit(*pair(8_000, value, cube), replicas=20)

    def boosted(stage):
        forests = (stage.parts[term.part] for term in stage.data.location.terms)
        trees = [tree for own in forests for tree in trees_of(own)]
        return sorted(t.threshold.tobytes() for t in trees if len(set(t.feature)) == 3)

    assert len(boosted(stage_of(qmap))) > 10
    assert all(boosted(stage_of(own)) == boosted(stage_of(qmap)) for own in qmap.replicas)
    truth, estimate, varied = corner_means(qmap, value)
    assert abs(estimate - truth) / 3 < np.std(varied, ddof=1) < 2 * abs(estimate - truth)
