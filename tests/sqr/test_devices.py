"""Training and `to_torch` on a GPU, and under the settings that torch's users make for one."""

import copy
import io
import multiprocessing
import os
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import torch
from maps import built, events_for
from scipy.stats import norm

import pyqmap
from pyqmap import SQR, Target

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch has no CUDA device")
QUICK = {"hidden": (16, 16), "steps": 300, "batch_size": 512, "learning_rate": 0.02}
TINY = {"hidden": (16, 16), "steps": 30, "batch_size": 256}


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return request.param


@contextmanager
def matmul_precision(name):
    """With "high", a GPU multiplies float32 matrices as TF32, which has three digits."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(name)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def truth(x, z, side):
    return np.sin(2 * x) + side * (0.3 + 0.2 * x) + (0.6 + 0.2 * x) * (1 + 0.2 * side) * z


def sample(n, side, seed):
    """`y` and `v` make a chain, and `narrow` is a thousandth as wide as its range."""
    rng = np.random.default_rng(seed)
    x, (z, u) = rng.uniform(-1, 1, n), rng.normal(size=(2, n))
    y = truth(x, z, side)
    v, narrow = (1 - 0.7 * side) * y + u, 100 * (x + u) + (1 + side / 4) * z / 10
    return {"x": x, "z": z, "u": u, "y": y, "v": v, "narrow": narrow}


SIM, DATA, EVENTS = sample(15_000, 0, 0), sample(15_000, 1, 1), sample(2000, 0, 2)
TRUE = sample(2000, 1, 2)


def fit(device, size=QUICK, sim=SIM, data=DATA, **arguments):
    learner = SQR(**size, device=device)
    return pyqmap.fit(sim, data, **{"x": "x", "y": "y", "learner": learner} | arguments)


def error(qmap, name="y"):
    """The RMS distance from the true map. The targets' widths are about 0.7 and 1."""
    return np.sqrt(np.mean((qmap.map_events(EVENTS)[name] - TRUE[name]) ** 2))


def bits(qmap):
    return [column.tobytes() for column in qmap.map_events(EVENTS).values()]


class Line(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.dropout = torch.nn.Linear(1, 2), torch.nn.Dropout(1e-2)
        torch.nn.init.zeros_(self.layer.weight)
        torch.nn.init.zeros_(self.layer.bias)

    def forward(self, x, tau):
        centre, width = self.layer(x).unbind(1)
        return self.dropout(centre + width * torch.special.ndtri(tau))


def simulate(n, rng):
    x = rng.uniform(-1, 1, n)
    return {"x": x, "y": 1 + 2 * x + (1 + 0.5 * x) * rng.normal(size=n)}


def fit_line(device, network, steps=30):
    learner = SQR(network=network, steps=steps, learning_rate=0.05, device=device)
    return pyqmap.fit_quantiles(simulate, x="x", y="y", learner=learner)


@needs_cuda
def test_a_gpu_fits_as_well_as_the_cpu():
    torch.cuda.reset_peak_memory_stats()
    idle = torch.cuda.memory_allocated()
    qmap = fit("cuda")
    assert torch.cuda.max_memory_allocated() > idle + 100_000
    assert error(qmap) < min(0.045, error(fit("cpu")) + 0.005)
    levels = qmap.cdf(DATA, "data")["y"]
    np.testing.assert_allclose(np.quantile(levels, [0.005, 0.995]), [0.005, 0.995], atol=0.003)


@needs_cuda
def test_a_gpu_fits_a_chain_with_negative_weights_and_missing_controls():
    extra = [sample(4000, 1, seed) for seed in (3, 4)]
    data = {n: np.concatenate([DATA[n], *(t[n] + 2 * (n != "x") for t in extra)]) for n in "xyv"}
    data["x"][:100] = np.nan
    weights = np.repeat([1.0, 0.5, -0.5], [15_000, 4000, 4000])
    with pytest.warns(UserWarning, match="100 "):
        qmap = fit("cuda", data=data, data_weight=weights, y=["y", "v"], threads=2)
    assert error(qmap, "y") < 0.1
    assert error(qmap, "v") < 0.2


@needs_cuda
def test_a_gpu_fits_an_atoms_share():
    sim, data = (t | {"y": t["y"].clip(0)} for t in (SIM, DATA))
    corrected = fit("cuda", sim=sim, data=data, y=Target("y", atom=0)).map_events(sim)["y"]
    for sign in -1, 1:
        ours, theirs = corrected[sign * sim["x"] > 0], data["y"][sign * data["x"] > 0]
        assert (ours == 0).mean() == pytest.approx((theirs == 0).mean(), abs=0.02)


@needs_cuda
def test_a_gpu_fits_a_sample_in_passes(small_limits):
    assert error(fit("cuda", sim=sample(40_000, 0, 0), data=sample(40_000, 1, 1))) < 0.045


@needs_cuda
def test_a_gpu_fits_replicas():
    learner = SQR(**QUICK, device="cuda")
    first, second = pyqmap.bootstrap(SIM, DATA, x="x", y="y", learner=learner, replicas=2)
    assert bits(first) != bits(second)
    assert max(error(first), error(second)) < 0.07


@needs_cuda
def test_on_one_gpu_the_seed_alone_decides_the_map():
    def chain(device="cuda", **arguments):
        return bits(fit(device, TINY, y=["y", "v", "u"], **arguments))

    first = chain(threads=1)
    assert chain("cuda:0", threads=3) == chain(torch.device("cuda", 0)) == first
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert chain(executor=pool) == first
    assert chain(seed=1) != first


@needs_cuda
@pytest.mark.parametrize("precision", ["highest", "high"])
def test_a_gpu_fit_leaves_torchs_state_alone(precision):
    def state():
        generators = torch.get_rng_state(), *torch.cuda.get_rng_state_all()
        return (
            [generator.tolist() for generator in generators],
            torch.get_num_threads(),
            torch.get_float32_matmul_precision(),
            torch.backends.cudnn.allow_tf32,
            torch.are_deterministic_algorithms_enabled(),
            torch.cuda.current_device(),
        )

    network = Line()
    torch.set_num_threads(2)
    try:
        with matmul_precision(precision):
            before = state()
            assert error(fit("cuda", y=["y", "v"], threads=2)) < 0.045
            fit_line("cuda", network)
            assert state() == before
    finally:
        torch.set_num_threads(1)
    assert network.layer.weight.is_cpu
    assert not network.layer.weight.any()


@needs_cuda
def test_the_seed_decides_dropout_on_a_gpu():
    first = fit_line("cuda", Line()).predict(EVENTS)
    torch.rand(10, device="cuda")
    np.testing.assert_array_equal(fit_line("cuda:0", Line()).predict(EVENTS), first)


@needs_cuda
def test_what_a_gpu_fitted_loads_without_one(tmp_path):
    qmap, models = fit("cuda", TINY), [fit_line("cuda", own, 400) for own in (None, Line())]
    x, alphas = EVENTS["x"][:, None], [0.1, 0.5, 0.9]
    for model in models:
        exact = 1 + 2 * x + (1 + 0.5 * x) * norm.ppf(alphas)
        assert np.abs(model.predict(EVENTS, alphas) - exact).mean() < 0.05

    class NoCuda(pickle.Pickler):
        def persistent_id(self, value):
            assert not (isinstance(value, torch.Tensor) and value.is_cuda)

    NoCuda(io.BytesIO()).dump((qmap, models))
    own = pickle.loads(pickle.dumps(models[1]))
    np.testing.assert_array_equal(own.predict(EVENTS), models[1].predict(EVENTS))

    qmap.save(tmp_path / "map.qmap")
    script = "import pyqmap, sys; print(pyqmap.load(sys.argv[1]).map_event(0.5, 1.0))"
    output = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "map.qmap"],
        cwd=Path(pyqmap.__file__).parents[1],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert float(output) == qmap.map_event(0.5, 1.0)


@needs_cuda
def test_a_gpu_that_does_not_exist_is_named_and_spoils_no_other():
    absent = f"cuda:{torch.cuda.device_count()}"
    with pytest.raises(ValueError, match=f"device is '{absent}', which torch cannot use"):
        fit(absent, TINY)
    fit("cuda", TINY)


@pytest.mark.parametrize("own", [False, True])
def test_autocast_and_the_default_device_do_not_change_a_fit(device, own):
    network = Line() if own else None

    def predicted():
        return fit_line(device, network).predict(EVENTS)

    expected = predicted()
    for mode in torch.autocast(device), torch.device("meta" if device == "cpu" else device):
        with mode:
            np.testing.assert_array_equal(predicted(), expected)


def imported():
    """Its Boosters have learned where missing values go."""
    x, alphas = np.where(SIM["x"] > 0.8, np.nan, SIM["x"])[:2000, None], [0.1, 0.5, 0.9]
    options = {"objective": "quantile", "verbose": -1, "num_threads": 1}
    sim, data = (
        [lightgbm.train(options | {"alpha": a}, lightgbm.Dataset(x, y[:2000]), 5) for a in alphas]
        for y in (SIM["y"], truth(SIM["x"], SIM["z"], 1))
    )
    return pyqmap.QuantileMap.from_lightgbm(sim, data, alphas, x="x", y="y")


FITTED = {
    "default": lambda: pyqmap.fit(SIM, DATA, x="x", y=["y", "v"]),
    "imported": imported,
    "SQR": lambda: fit("cpu", y=["y", "v"]),
    "narrow": lambda: fit("cpu", x=["x", "u"], y="narrow"),
    "no controls": lambda: fit("cpu", x=()),
}
BUILT = ["network tails", "logistic link", "bounded tails", "exp link"]


@cache
def map_and_events(name):
    """The events reach into the tails, and the first few are not finite."""
    qmap = FITTED[name]() if name in FITTED else built(name)
    table = EVENTS if name in FITTED else events_for(qmap, 2000)
    events = torch.tensor(np.column_stack([table[column] for column in qmap.inputs]))
    events[:4].fill_diagonal_(np.nan)
    events[4:8].fill_diagonal_(np.inf)
    # Off the thresholds and bounds, and exact in float32.
    return qmap, (events + 1e-3).float().double()


def module_of(qmap):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "this map is made of trees")
        return qmap.to_torch()


def by_kernel(qmap, events):
    corrected = qmap.map_events(dict(zip(qmap.inputs, events.numpy().T, strict=True)))
    return np.column_stack(list(corrected.values()))


def values_and_gradients(module, events):
    events = events.clone().requires_grad_()
    values = module(events)
    assert (values.device, values.dtype) == (events.device, events.dtype)
    values.nansum().backward()
    return values.detach().cpu().double(), events.grad.cpu().double()


@needs_cuda
@pytest.mark.parametrize("precision", ["highest", "high"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
@pytest.mark.parametrize("name", [*FITTED, *BUILT])
def test_a_module_on_a_gpu_has_the_maps_values_and_the_cpus_gradients(name, dtype, precision):
    qmap, events = map_and_events(name)
    on_cpu = values_and_gradients(module_of(qmap), events)
    module, moved = module_of(qmap).to("cuda", dtype), events.to("cuda", dtype)
    with matmul_precision(precision):
        values, gradients = values_and_gradients(module, moved)
    np.testing.assert_allclose(values, by_kernel(qmap, events), atol=2e-4, rtol=2e-6)
    if dtype == torch.float64:
        torch.testing.assert_close((values, gradients), on_cpu, atol=1e-8, rtol=0, equal_nan=True)
    else:  # rounding takes a few events across a level, where the gradient jumps
        assert gradients.isfinite().all()
        errors = (gradients - on_cpu[1]).norm(dim=1) / (1 + on_cpu[1].norm(dim=1))
        assert errors.quantile(0.99) < (0.01 if name == "narrow" else 1e-4)
    empty = values_and_gradients(module, moved[:0])
    assert [tuple(each.shape) for each in empty] == [(0, len(qmap.targets)), (0, len(qmap.inputs))]


@needs_cuda
@pytest.mark.parametrize("name", ["network tails", "bounded tails", "imported"])
def test_a_module_answers_on_the_device_of_its_input(name):
    qmap, events = map_and_events(name)
    on_cpu = module_of(qmap)
    expected, on_gpu = values_and_gradients(on_cpu, events), copy.deepcopy(on_cpu).cuda()
    for module, given in (on_gpu, events), (on_cpu, events.cuda()):
        torch.testing.assert_close(values_and_gradients(module, given), expected, equal_nan=True)


@needs_cuda
def test_vmap_and_gradcheck_on_a_gpu():
    qmap, events = map_and_events("network tails")
    module, events = qmap.to_torch().cuda(), events[8:16].cuda()
    assert torch.autograd.gradcheck(module, events.clone().requires_grad_())
    jacobians = torch.func.vmap(torch.func.jacrev(module))(events)
    torch.testing.assert_close(jacobians.sum(1).cpu(), values_and_gradients(module, events)[1])


@needs_cuda
def test_a_module_on_a_gpu_maps_the_continuum_between_inner_atoms():
    sim, data = (t | {"y": np.where(t["u"] > 1, 0.25, t["y"])} for t in (SIM, DATA))
    with warnings.catch_warnings(action="ignore"):
        qmap = pyqmap.fit(sim, data, x="x", y="y")
    with pytest.warns(UserWarning, match="atom|trees"):
        module = qmap.to_torch()
    assert qmap.targets[0].atoms == (0.25,)
    events = torch.tensor(np.column_stack([sim["x"], sim["y"]]))
    expected = values_and_gradients(module, events)
    torch.testing.assert_close(values_and_gradients(module.cuda(), events.cuda()), expected)


def test_autocast_does_not_change_a_module(device):
    qmap, events = map_and_events("network tails")
    module, events = qmap.to_torch().to(device, torch.float32), events[8:].float().to(device)
    results = []
    for mode in nullcontext(), torch.autocast(device):
        with mode:
            results.append(module(events))
    assert torch.equal(*results)


@pytest.mark.parametrize("default", ["meta", pytest.param("cuda", marks=needs_cuda)])
def test_a_module_is_made_on_the_default_device(default):
    qmap, events = map_and_events("network tails")
    with torch.device(default):
        module = qmap.to_torch()
    assert {buffer.device.type for buffer in module.buffers()} == {default}
    assert module(events.to(default)).shape == (2000, 2)
