"""Maps from SQR, against maps that are known exactly."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy.stats import norm

import pyqmap
from pyqmap import SQR, Target

pytestmark = pytest.mark.slow

QUICK = SQR(hidden=(16, 16), steps=300, batch_size=512, learning_rate=0.02)
TINY = SQR(hidden=8, steps=30, batch_size=64)


def truth(x, z, side):
    return np.sin(2 * x) + side * (0.3 + 0.2 * x) + (0.6 + 0.2 * x) * (1 + 0.2 * side) * z


def sample(n, side, seed, value=truth):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(-1, 1, n), rng.normal(size=n)
    return {"x": x, "z": z, "y": value(x, z, side)}


def error(corrected, events, value=truth):
    """RMS distance from the true map, in widths."""
    x = events["x"]
    width = (value(x, 1, 1) - value(x, -1, 1)) / 2
    return np.sqrt(np.mean(((corrected - value(x, events["z"], 1)) / width) ** 2))


SIM, DATA, EVENTS = sample(15_000, 0, 0), sample(15_000, 1, 1), sample(2000, 0, 2)


def fit(sim=SIM, data=DATA, **arguments):
    return pyqmap.fit(sim, data, **{"x": "x", "y": "y", "learner": QUICK} | arguments)


@pytest.fixture(scope="module")
def qmap():
    return fit()


def test_the_map_is_close_to_the_true_one(qmap):
    assert error(EVENTS["y"], EVENTS) > 0.4
    assert error(qmap.map_events(EVENTS)["y"], EVENTS) < 0.06


@pytest.mark.parametrize(("side", "index"), [("sim", 0), ("data", 1)])
def test_the_quantiles_are_close_to_the_true_ones(qmap, side, index):
    expected = truth(EVENTS["x"][:, None], norm.ppf(qmap.alphas), index)
    assert np.std(qmap.quantiles(EVENTS, side)["y"] - expected) < 0.04


def test_the_cdf_is_uniform_into_the_tails(qmap):
    levels = qmap.cdf(DATA, "data")["y"]
    np.testing.assert_allclose(np.quantile(levels, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.015)
    np.testing.assert_allclose(np.quantile(levels, [0.005, 0.995]), [0.005, 0.995], atol=0.003)


@pytest.mark.parametrize(("factor", "offset"), [(1e-7, 0), (1e7, 0), (1, 1e7)])
def test_units_do_not_matter(factor, offset):
    # Both fits get the digits that survive the offset: a tie by rounding would reorder the batches.
    usual = [{name: (t[name] + offset) - offset for name in "xy"} for t in (SIM, DATA, EVENTS)]
    sim, data, events = (
        {"x": t["x"] / factor + offset, "y": t["y"] * factor + offset} for t in usual
    )
    other = fit(sim, data, sim_weight=np.full(15_000, factor))
    corrected = (other.map_events(events)["y"] - offset) / factor
    assert np.std(corrected - fit(*usual[:2]).map_events(usual[2])["y"]) < 0.01
    assert error(corrected, EVENTS) < 0.06


def test_negative_weights_count_with_their_sign():
    added, removed = (sample(4000, 1, seed, lambda x, z, side: 2 + z / 2) for seed in (3, 4))
    data = {name: np.concatenate([DATA[name], added[name], removed[name]]) for name in "xy"}
    weights = np.repeat([1.0, 0.5, -0.5], [15_000, 4000, 4000])
    assert error(fit(data=data, data_weight=weights).map_events(EVENTS)["y"], EVENTS) < 0.12


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(lambda x, z, side: 100 * x + side * x + (1 + side / 4) * z / 10, id="narrow"),
        pytest.param(lambda x, z, side: (x + z) * 1000**side + 1e4 * side, id="other units"),
    ],
)
def test_targets_of_awkward_scales(value):
    sim, data, events = (sample(10_000, side, seed, value) for seed, side in enumerate([0, 1, 0]))
    assert error(fit(sim, data).map_events(events)["y"], events, value) < 0.06


def test_outliers_and_a_sentinel_leave_the_bulk_alone():
    sim, data = ({name: t[name].copy() for name in "xy"} for t in (SIM, DATA))
    for table in sim, data:
        table["x"][:6000], table["x"][6000:6005], table["y"][6005:6010] = -999, 1e30, 1e50
    with pytest.warns(UserWarning, match=r"10 rows have 'y' at exactly 1e\+50"):
        qmap = fit(sim, data)
    assert error(qmap.map_events(EVENTS)["y"], EVENTS) < 0.12


def test_a_chain_corrects_the_correlation():
    sim, data = (
        t | {"v": slope * t["y"] + np.random.default_rng(seed).normal(size=15_000)}
        for t, slope, seed in ((SIM, 1.0, 5), (DATA, 0.3, 6))
    )
    corrected = fit(sim, data, y=["y", "v"]).map_events(sim)
    assert np.polyfit(corrected["y"], corrected["v"], 1)[0] == pytest.approx(0.3, abs=0.03)


def test_an_atom_and_a_step():
    def counts(x, z, side):
        return np.where(z < x * (side - 0.5) - 0.5, -1, np.rint(np.exp(2 + z / 4 + side / 5)))

    sim, data = sample(100_000, 0, 0, counts), sample(100_000, 1, 1, counts)
    corrected = fit(sim, data, y=Target("y", atom=-1, step=1)).map_events(sim)["y"]
    assert (corrected == np.rint(corrected)).all()
    for sign in -1, 1:
        ours, theirs = corrected[sign * sim["x"] > 0], data["y"][sign * data["x"] > 0]
        assert (ours == -1).mean() == pytest.approx((theirs == -1).mean(), abs=0.02)
        assert ours[ours > 0].mean() == pytest.approx(theirs[theirs > 0].mean(), rel=0.02)


@pytest.mark.parametrize("x", [(), "constant"])
def test_without_a_varying_control_the_quantiles_are_the_samples_own(x):
    sim, data = (t | {"constant": np.ones(15_000)} for t in (SIM, DATA))
    qmap = fit(sim, data, x=x)
    expected = np.quantile(data["y"], qmap.alphas)
    np.testing.assert_allclose(qmap.quantiles(data, "data")["y"][0], expected, atol=0.01)


@pytest.mark.parametrize("n_controls", [1, 255])
def test_the_fewest_rows_with_the_most_controls(n_controls):
    rng, names = np.random.default_rng(0), list(map(str, range(n_controls)))
    sim, data = ({n: np.r_[-3, 3, rng.normal(size=8)] for n in [*names, "y"]} for _ in range(2))
    assert np.isfinite(fit(sim, data, x=names, learner=TINY).map_events(sim)["y"]).all()


@pytest.mark.slow
def test_the_seed_alone_decides_the_map():
    def corrected(**arguments):
        learner = SQR(hidden=(64, 64), steps=10, batch_size=4096)  # large enough for threads
        qmap = fit(x=(), y=["x", "y", "z"], learner=learner, **arguments)
        return qmap.map_events(EVENTS)["z"].tobytes()

    first, state = corrected(threads=1), torch.get_rng_state()
    torch.set_num_threads(2)
    try:
        with ThreadPoolExecutor(3) as pool:
            assert corrected(threads=3) == corrected(executor=pool) == first
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    assert corrected(seed=1) != first
    assert torch.equal(torch.get_rng_state(), state)


def test_torchs_modes_do_not_matter():
    def predicted():
        return pyqmap.fit_quantiles(SIM, x="x", y="y", learner=TINY).predict(EVENTS)

    expected = predicted()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            np.testing.assert_array_equal(predicted(), expected)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"hidden": ()}, ValueError, "hidden is"),
        ({"hidden": (8, 5000)}, ValueError, "at most 1024"),
        ({"hidden": "32"}, TypeError, "hidden is '32'"),
        ({"steps": 0}, ValueError, "steps is 0"),
        ({"batch_size": 1.5}, TypeError, "batch_size is 1.5"),
        ({"learning_rate": float("nan")}, ValueError, "learning_rate is nan"),
        ({"learning_rate": 1e6}, ValueError, "lower learning_rate"),
        ({"device": "abacus"}, ValueError, "device is 'abacus'"),
        ({"device": "cuda:99"}, ValueError, "device is 'cuda:99', which torch cannot use"),
        ({"network": torch.nn.Linear}, TypeError, "an instance of torch.nn.Module"),
        ({"network": torch.nn.Linear(1, 1)}, ValueError, "network is a Linear.*fit_quantiles"),
    ],
)
def test_bad_arguments(arguments, kind, message):
    with pytest.raises(kind, match=message):
        fit(learner=SQR(**arguments))


def test_without_torch_a_map_applies_and_errors_name_the_extra(qmap, tmp_path):
    qmap.save(tmp_path / "map.qmap")
    script = """if True:
        import sys
        sys.modules["torch"] = None
        import pyqmap
        qmap = pyqmap.load("map.qmap")
        print(qmap.map_event(0.5, 1.0))
        for call in pyqmap.SQR, qmap.to_torch:
            try:
                call()
            except ImportError as error:
                print(error)
    """
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    value, *errors = output.splitlines()
    assert float(value) == qmap.map_event(0.5, 1.0)
    assert ["pyqmap[torch]" in error for error in errors] == [True, True]
