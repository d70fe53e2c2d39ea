"""What a fitted map covers, and what the fit says of it. The stages are stand-ins, for speed."""

import warnings

import numpy as np
import pytest

import pyqmap
from pyqmap._model import Side, Stage, Sum
from pyqmap._training import chain, constants
from pyqmap._training.stage import FittedStage

SEEDS = pytest.mark.parametrize("seed", range(3))


@pytest.fixture(autouse=True)
def _no_learning(monkeypatch):
    def unchanging(tables, controls, targets, learner, alphas, run, *_):
        side = Side(tuple(map(Sum, alphas)))
        target = pyqmap.Target(targets[-1].target.name, bounds=None, atom=None, step=None)
        return FittedStage(Stage(target, (), side, side), [], None)

    monkeypatch.setattr(chain, "fit_stage", unchanging)


def fitted(sim, data, x=None, **options):
    """A target `y` is added to both."""
    rng = np.random.default_rng(9)
    x = x or list(sim)
    sim, data = (own | {"y": rng.normal(size=len(next(iter(own.values()))))} for own in (sim, data))
    return pyqmap.fit(sim, data, x=x, y="y", threads=1, **options)


def covered(qmap, values):
    return qmap.covers({qmap.inputs[0]: values, "y": np.zeros(len(values))}).tolist()


@SEEDS
@pytest.mark.parametrize("size", [1000, 5000])
def test_fresh_events_are_covered(seed, size):
    rng = np.random.default_rng(seed)

    def sample(n):
        controls = [rng.uniform(size=n), rng.normal(size=n), rng.pareto(3, n), rng.poisson(30, n)]
        controls += [rng.lognormal(size=n).astype(np.float32), rng.integers(3000, size=n)]
        table = {f"x{index}": own for index, own in enumerate(controls)}
        return table | {f"y{index}": rng.lognormal(0, 0.1 + index / 10, n) for index in range(12)}

    names = list(sample(1))
    weights = rng.lognormal(size=size)
    qmap = pyqmap.fit(sample(size), sample(size), x=names[:6], y=names[6:], sim_weight=weights)
    assert qmap.covers(sample(50_000)).mean() > 0.99


@SEEDS
@pytest.mark.parametrize("in_passes", [False, True])
def test_a_range_with_a_gap_a_sentinel_and_wild_values(seed, in_passes, monkeypatch):
    if in_passes:
        monkeypatch.setattr(constants, "MEMORY_ROWS", 5000)
        monkeypatch.setattr(constants, "PILOT_ROWS", 5000)
    rng = np.random.default_rng(seed)
    sim, data = (np.r_[rng.uniform(0, 2.5 + k / 20, 20_000), [-999] * 500, 1e6 + k] for k in (0, 1))
    qmap = fitted({"eta": sim}, {"eta": data[(data < 1.46) | (data > 1.54)]})
    inside, outside = [-999, 0.01, 1.45, 1.55, 2.49], [-500, -0.01, 1.5, 2.52, 100, 1e6, np.nan]
    for own in qmap, qmap.inverse():
        assert covered(own, inside + outside) == [True] * 5 + [False] * 7


@SEEDS
def test_the_ends_of_a_rounded_sample_are_covered(seed):
    sim, data = np.random.default_rng(seed).uniform(-1, 1, (2, 3000))
    qmap = fitted({"a": sim.round(1)}, {"a": data})
    assert covered(qmap, [-1, 0.55, 1, 1.01]) == [True, True, True, False]


def test_float32_and_float64_agree_at_the_ends():
    grid = np.tile([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], 200)
    for fitted_as, given_as in (np.float32, float), (float, np.float32):
        qmap = fitted(*[{"a": grid.astype(fitted_as)}] * 2)
        assert all(covered(qmap, grid.astype(given_as)))


@SEEDS
@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("in_passes", [False, True])
def test_a_module_is_lacking_only_beyond_chance(seed, as_text, in_passes, monkeypatch):
    if in_passes:
        monkeypatch.setattr(constants, "MEMORY_ROWS", 5000)
        monkeypatch.setattr(constants, "PILOT_ROWS", 5000)
    rng, kind = np.random.default_rng(seed), str if as_text else int
    sim, data = rng.integers(3000, size=(2, 12_000))
    qmap = fitted({"m": np.r_[sim, [77] * 30].astype(kind)}, {"m": data[data != 77].astype(kind)})
    assert covered(qmap, np.array([77, 3500]).astype(kind)) == [False, False]
    assert np.mean(covered(qmap, np.arange(3000).astype(kind))) > 0.99


def test_a_value_that_one_sample_or_both_lack():
    site = np.tile([0, 1, 2, 4, 5, 6], 500)
    with pytest.warns(UserWarning, match=r"16.7% of sim .* data has no events: 16.7% in 'site'"):
        qmap = fitted({"site": site}, {"site": site[site != 5]})
    assert np.flatnonzero(covered(qmap, np.arange(8))).tolist() == [0, 1, 2, 4, 6]
    eras = ["B", "C"] * 1000
    qmap = fitted({"era": eras}, {"era": [*eras, "D"]})
    assert covered(qmap, ["B", "C", "D", "E", None]) == [True, True, False, False, False]


@SEEDS
def test_a_circle_has_no_ends_but_may_have_a_gap(seed):
    rng = np.random.default_rng(seed)
    angle = pyqmap.Control("phi", period=360)
    qmap = fitted(*({"phi": rng.uniform(0, 360, 3000)} for _ in range(2)), angle)
    assert all(covered(qmap, np.linspace(-720, 720, 10_001)))
    qmap = fitted(*({"phi": rng.uniform(100, 420, 3000) % 360} for _ in range(2)), angle)
    assert covered(qmap, [0, 360, -1, 50, 80, 440, -280]) == [True] * 4 + [False] * 3
    hours = {"hour": np.tile(np.r_[22, 23, 0:6], 100)}
    qmap = fitted(hours, hours, pyqmap.Control("hour", period=24))
    assert covered(qmap, [23, 23.5, 24, 29, 6, 12, -3]) == [True] * 4 + [False] * 3


def test_a_constant_simulation_leaves_the_datas_range():
    qmap = fitted({"run": np.ones(2000, int)}, {"run": np.repeat(np.arange(100, 120), 100)})
    assert covered(qmap, [1, 99, 100, 119, 120]) == [False, False, True, True, False]


@SEEDS
def test_a_target_is_covered_unless_it_is_far_from_all_values(seed):
    rng = np.random.default_rng(seed)
    sim, data = (
        {"y": np.r_[rng.normal(mean, 1, 5000), [-999] * 200, 1e5, 2e5, 3e5]} for mean in (0, 1)
    )
    with warnings.catch_warnings(action="ignore"):  # of the wild values
        qmap = pyqmap.fit(sim, data, y="y")
    found = qmap.covers({"y": [-999, -6, 7, -500, -20, 20, 1e4, 4e5, np.inf]})
    assert found.tolist() == [True] * 3 + [False] * 6


@pytest.mark.parametrize("in_passes", [False, True])
def test_the_fit_warns_by_weight(in_passes, monkeypatch):
    if in_passes:
        monkeypatch.setattr(constants, "MEMORY_ROWS", 2000)
        monkeypatch.setattr(constants, "PILOT_ROWS", 2000)
    sim, data = {"pt": np.linspace(0, 1, 5000)}, {"pt": np.linspace(0, 2, 5000)}
    with pytest.warns(UserWarning, match="50.0% of data lies where sim has no events") as caught:
        fitted(sim, data)
    assert [own.filename for own in caught] == [__file__]
    fitted(sim, data, data_weight=np.where(data["pt"] > 1, 0.03, 1))
