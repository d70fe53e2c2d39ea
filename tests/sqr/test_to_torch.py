import copy
import pickle

import numpy as np
import pytest
import torch
from maps import bordered, built
from maps import events_for as columns_for
from reference_network import random_network, random_trunk

import pyqmap
from pyqmap._model import Model, Side, Stage, Sum, Target, Term, plain_controls

pytestmark = pytest.mark.slow


def random_map(n_levels, bounds, n_controls=2):
    """Two stages with two trunks each, quantiles that cross, and every link."""
    rng = np.random.default_rng(n_levels)

    def stage(name, n_inputs):
        trunks = [random_trunk(rng, n_inputs) for _ in range(2)]
        parts = tuple(random_network(rng, trunks[index % 2]) for index in range(6))

        def total(bias, link="identity"):
            picks = rng.integers(6, size=rng.integers(4)).tolist()
            return Sum(bias, tuple(Term(pick, rng.normal(0, 0.4)) for pick in picks), link)

        biases = np.linspace(-1.5, 1.5, n_levels).tolist()
        sim, data = (
            Side(tuple(map(total, biases)), total(0.0), total(0.3, link))
            for link in ("exp", "logistic")
        )
        return Stage(Target(name, bounds=bounds, atom=None, step=None), parts, sim, data, (1, 1))

    alphas = tuple(np.linspace(0.05, 0.95, n_levels).tolist())
    stages = stage("u", n_controls), stage("v", n_controls + 1)
    return pyqmap.QuantileMap(Model(plain_controls(*"ab"[:n_controls]), alphas, stages))


def events_for(qmap, n=500):
    return torch.tensor(np.random.default_rng(0).normal(0, 1.5, (n, len(qmap.inputs))))


def by_kernel(qmap, events):
    corrected = qmap.map_events(dict(zip(qmap.inputs, events.numpy().T, strict=True)))
    return np.column_stack(list(corrected.values()))


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-1, 1, (2, 80_000)), rng.normal(size=(2, 80_000))
    return {"x": x[0], "y": x[0] + z[0]}, {"x": x[1], "y": 2 * x[1] + 1.5 * z[1]}


@pytest.mark.parametrize("bounds", [None, (-1, None), (None, 1), (-2, 2)])
@pytest.mark.parametrize("n_levels", [1, 2, 7, 8, 21])
def test_it_agrees_with_map_events(n_levels, bounds):
    qmap = random_map(n_levels, bounds)
    events = events_for(qmap)
    events[:4].fill_diagonal_(np.nan)
    events[4:8].fill_diagonal_(np.inf)
    events[8:12, 2:] = torch.tensor([-2, -1, 1, 2])[:, None]
    for each in qmap, qmap.inverse():
        np.testing.assert_allclose(each.to_torch()(events), by_kernel(each, events), atol=1e-4)


def test_gradcheck_in_every_input():
    qmap = random_map(7, (-3, None))
    assert torch.autograd.gradcheck(qmap.to_torch(), events_for(qmap, 12).requires_grad_())


def test_a_fitted_map_has_the_true_gradient(samples):
    learner = pyqmap.SQR(hidden=(16, 16), steps=600, batch_size=4096, learning_rate=0.02)
    module = pyqmap.fit(*samples, x="x", y="y", learner=learner).to_torch()
    events = torch.tensor(np.column_stack(list(samples[0].values()))[:500])
    jacobians = torch.func.vmap(torch.func.jacrev(module))(events)
    by_x, by_y = (jacobians[:, 0] - torch.tensor([0.5, 1.5])).abs().median(0).values
    assert by_x < 0.1
    assert by_y < 0.05


def test_a_bad_event_spoils_no_gradient():
    qmap = random_map(7, None)
    events = events_for(qmap, 20)
    events[0, 0], events[1, 2] = np.nan, np.inf
    qmap.to_torch()(events.requires_grad_()).nansum().backward()
    assert events.grad.isfinite().all()
    assert (events.grad[2:, 3] >= 0).all()


def test_it_is_frozen_and_follows_to():
    qmap = random_map(7, None)
    module, events = qmap.to_torch(), events_for(qmap)
    expected = module(events)
    assert not list(module.parameters())
    assert module(events.float()).dtype == torch.float32
    assert module(events[:0]).shape == (0, 2)
    module.to(torch.float32)
    assert torch.float64 not in {buffer.dtype for buffer in module.buffers()}
    np.testing.assert_allclose(module(events.float()), expected, atol=1e-3)
    assert module.to("meta")(events.to("meta")).shape == (500, 2)


@pytest.mark.filterwarnings("ignore:.* unlike the map's training events")
def test_a_map_of_trees_warns_and_has_a_gradient_in_its_own_value_alone(samples):
    sim, data = ({"x": t["x"][:2000], "y": t["y"][:2000], "v": t["y"][1:2001]} for t in samples)
    learner = pyqmap.Trees(shared=False, n_estimators=5)
    qmap = pyqmap.fit(sim, data, x="x", y=["y", "v"], learner=learner, alphas=[0.1, 0.5, 0.9])
    with pytest.warns(UserWarning, match="only a target's own value"):
        module = qmap.to_torch()
    events = events_for(qmap)
    np.testing.assert_allclose(module(events), by_kernel(qmap, events), atol=1e-12)
    jacobian = torch.autograd.functional.jacobian(module, events[0])
    assert (jacobian > 0).tolist() == [[False, True, False], [False, False, True]]
    for clone in copy.deepcopy(module), pickle.loads(pickle.dumps(module)):
        assert torch.equal(clone(events), module(events))


def test_a_map_without_controls(samples):
    qmap = pyqmap.fit(*samples, y="y", learner=pyqmap.SQR())
    events = events_for(qmap)
    np.testing.assert_allclose(qmap.to_torch()(events), by_kernel(qmap, events), atol=1e-12)


@pytest.mark.parametrize(("setting", "edge"), [("atom", 0.0), ("step", None)])
def test_atoms_and_steps_raise(setting, edge):
    side = Side((Sum(),), shares=(Sum(),) * (edge is not None), edges=(None, edge))
    target = Target("n", **{"bounds": None, "atom": None, "step": None, setting: 1})
    stage = Stage(
        target, (), side, side, (1, 1), end_atoms=(0, len(side.shares)), chief_atom=target.atom
    )
    with pytest.raises(ValueError, match=f"'n' has an? {setting}"):
        pyqmap.QuantileMap(Model((), (0.5,), (stage,))).to_torch()


def test_bad_input():
    module = random_map(2, None).to_torch()
    with pytest.raises(ValueError, match=r"shape \(5, 3\); use \(n, 4\).*'a', 'b', 'u', 'v'"):
        module(torch.zeros(5, 3))
    with pytest.raises(TypeError, match="ndarray"):
        module(np.zeros((5, 4)))


@pytest.mark.filterwarnings("ignore:this map is made of trees")
@pytest.mark.parametrize("name", ["warp", "network warps"])
def test_a_warp_agrees_with_map_events(name):
    for qmap in built(name), built(name).inverse():
        events = 2 * events_for(qmap)
        events[:3].fill_diagonal_(np.nan)
        np.testing.assert_allclose(qmap.to_torch()(events), by_kernel(qmap, events), atol=1e-4)


def test_gradcheck_through_a_warp():
    qmap = built("network warps")
    assert torch.autograd.gradcheck(qmap.to_torch(), events_for(qmap, 6).requires_grad_())


@pytest.mark.parametrize("name", ["periodic controls", "angles", "smooth orders"])
def test_periods_and_orders_give_the_values_of_the_kernels(name):
    qmap = built(name, form="network", atoms=((), (), ()), edges=[(None, None)] * 2)
    events = columns_for(qmap, 500)
    inputs = torch.tensor(np.column_stack(list(events.values())), requires_grad=True)
    found = qmap.to_torch()(inputs)
    expected = np.column_stack(list(qmap.map_events(events).values()))
    np.testing.assert_allclose(found.detach(), expected, atol=1e-3)
    found.sum().backward()
    assert inputs.grad.isfinite().all()


@pytest.mark.filterwarnings("ignore:this map is made of trees")
@pytest.mark.parametrize("name", ["network tails", "warp", "limits", "angles", "smooth orders"])
def test_events_beyond_the_rows_agree_with_map_events(name):
    for qmap in bordered(name), bordered(name).inverse():
        events = events_for(qmap)
        events[:4].fill_diagonal_(np.nan)
        events[4:8].fill_diagonal_(np.inf)
        events[8:12].fill_diagonal_(1e30)
        found, expected = qmap.to_torch()(events), by_kernel(qmap, events)
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)


def test_gradients_beyond_the_rows():
    qmap = bordered("network tails")
    module, events = qmap.to_torch(), events_for(qmap, 12)
    assert torch.autograd.gradcheck(module, events.clone().requires_grad_(), fast_mode=True)
    events[:4].fill_diagonal_(np.nan)
    events[4:8].fill_diagonal_(np.inf)
    module(events.requires_grad_()).nansum().backward()
    assert events.grad.isfinite().all()
    expected = module(events[8:]).detach()
    assert torch.func.vmap(torch.func.jacrev(module))(events[8:]).isfinite().all()
    np.testing.assert_allclose(module.float()(events[8:].detach().float()), expected, atol=1e-3)
