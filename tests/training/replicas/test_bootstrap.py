from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fit_samples import DATA, SIM, fit, pair, rms, sample

import pyqmap


def spread(maps):
    events = sample(1_000, SIM, seed=9)
    return rms(np.std([qmap.map_events(events)["y"] for qmap in maps], axis=0, ddof=1))


@pytest.mark.slow
def test_replicas_spread_as_independent_fits_do():
    replicas = pyqmap.bootstrap(*pair(2_000), x="a", y="y", replicas=20, threads=1)
    fits = [
        fit(sample(2_000, SIM, seed=100 + k), sample(2_000, DATA, seed=200 + k), x="a")
        for k in range(20)
    ]
    assert 1 / 1.5 < spread(replicas) / spread(fits) < 1.5


def test_replicas_share_their_settings_and_draws():
    def value(t, z, side):
        return np.floor(4 + 0.5 * side + z).astype(int)

    sim, data = pair(5_000, value)
    first, second = pyqmap.bootstrap(sim, data, y="y", replicas=2, seed=5)
    other = pyqmap.fit(sim, data, y="y", seed=6)
    results = [qmap.map_events(sim, key=np.arange(5_000))["y"] for qmap in (first, second, other)]
    assert first.targets == second.targets
    assert 0 < np.mean(results[0] != results[1]) < 0.1
    assert np.mean(results[0] != results[2]) > 0.3


def test_replicas_do_not_depend_on_their_number_or_on_the_executor():
    sim, data = pair(300)
    few = pyqmap.bootstrap(sim, data, x="a", y="y", replicas=2)
    with ThreadPoolExecutor(2) as pool:
        more = pyqmap.bootstrap(sim, data, x="a", y="y", replicas=3, executor=pool)
    for ours, theirs in zip(few, more[:2], strict=True):
        assert np.array_equal(ours.map_events(sim)["y"], theirs.map_events(sim)["y"])


def test_replicas_keep_the_sign_of_the_weights():
    rng = np.random.default_rng(0)
    sim = {"y": rng.normal(size=12_000)}
    data = {"y": np.concatenate([rng.normal(size=12_000), rng.normal(2, 0.5, 8_000)])}
    weights = np.repeat([1, -1], [16_000, 4_000])
    for replica in pyqmap.bootstrap(sim, data, y="y", data_weight=weights, replicas=2):
        assert replica.map_event(0.5) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("replicas", [0, 2.5, True])
def test_the_number_of_replicas_is_checked(replicas):
    with pytest.raises(ValueError, match="use a whole number of at least 1"):
        pyqmap.bootstrap(*pair(50), y="y", replicas=replicas)
