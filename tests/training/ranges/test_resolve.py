"""What "auto" finds of bounds, atoms and steps, and what becomes of values beyond them."""

import numpy as np
import pytest
from fit_ranges import (
    closure,
    counts,
    distance,
    fit_on_a,
    isolation,
    mapped,
    rain,
    trace,
    unmeasured,
)
from fit_samples import DATA, SIM, fit, pair
from scipy import stats

import pyqmap
from pyqmap import Target


@pytest.mark.parametrize(
    ("value", "bounds", "atom", "step"),
    [
        (lambda t, z, s: z, None, None, None),
        (lambda t, z, s: 100 + z, (0, None), None, None),
        (lambda t, z, s: np.exp(z), (0, None), None, None),
        (lambda t, z, s: 1e4 * np.exp(z), (0, None), None, None),
        (lambda t, z, s: -np.exp(z), (None, 0), None, None),
        (lambda t, z, s: 1 + np.exp(2 * z), (1, None), None, None),
        (lambda t, z, s: stats.norm.cdf(z), (0, 1), None, None),
        (lambda t, z, s: np.tanh(z), (-1, 1), None, None),
        (lambda t, z, s: 3 + stats.norm.cdf(z), (0, None), None, None),
        (isolation, (0, None), 0, None),
        (unmeasured, (0, None), -999, None),
        (lambda t, z, s: np.minimum(z, 1), (None, 1), 1, None),
        (counts, (0, None), None, 1),
        (lambda t, z, s: counts(t, z, s).astype(np.float32), (0, None), None, 1),
        (lambda t, z, s: np.round(50 + z, 1), (0, None), None, 0.1),
        (lambda t, z, s: np.where(z < -1, -999, 50 + counts(t, z, s)), (0, None), -999, 1),
        (lambda t, z, s: z > 0, (0, 1), None, 1),
        (lambda t, z, s: z > 1, (0, 1), 0, 1),
        (lambda t, z, s: 1.0 * (z < 1), (0, 1), 1, 1),
        (lambda t, z, s: np.maximum(counts(t, z, s) - 5, 0), (0, None), 0, 1),
        (lambda t, z, s: (3 + z / 8).astype(np.float16).astype(np.float32), (0, None), None, None),
        (lambda t, z, s: 3 + np.round(z) / 1024, (0, None), None, 1 / 1024),
    ],
)
def test_auto_reads_the_samples(value, bounds, atom, step):
    quick = pyqmap.Trees(shared=False, n_estimators=1)
    qmap = fit_on_a(*pair(2_000, value), x=(), learner=quick, alphas=[0.1, 0.9])
    assert qmap.targets == (
        Target("y", bounds=bounds, atom=atom, step=step, period=None, relative_to=None),
    )
    assert f"atoms={qmap.targets[0].atoms}" in repr(qmap)


def test_none_turns_each_setting_off():
    off = Target("y", bounds=None, atom=None, step=None, period=None, relative_to=None)
    assert fit_on_a(*pair(300, counts), y=off, x=()).targets == (off,)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (Target("y", step=1), r"'y' do not lie on a grid of step 1"),
        (Target("y", bounds=(0, 1)), r"of 'y' in sim lie outside its bounds.*widen the bounds"),
    ],
)
def test_settings_that_contradict_the_samples_are_refused(target, message):
    with pytest.raises(ValueError, match=message):
        fit_on_a(*pair(300), y=target)


def test_a_few_values_outside_given_bounds_are_left_out_and_come_back_unchanged():
    sim, data = pair(2_000)
    sim["y"][:3] = -5
    with pytest.warns(UserWarning, match="3 of 2000 values of 'y' in sim lie outside"):
        qmap = fit_on_a(sim, data, y=Target("y", bounds=(0, None)))
    assert (qmap.map_events(sim)["y"][:3] == -5).all()


def test_nothing_piles_up_on_a_bound():
    def value(t, z, side):
        return stats.norm.cdf(z + 0.5 * t["a"] + 0.6 * side)

    ours, theirs = closure(fit_on_a(*pair(20_000, value)), value)
    assert 0 < ours["y"].min() < ours["y"].max() < 1
    assert distance(ours, theirs) < 0.02


def test_fitted_targets_fit_again():
    samples = pair(3000, trace)
    first = fit(*samples, x="a")
    again = fit(*samples, x="a", y=first.targets)
    assert again.targets == first.targets
    assert np.array_equal(mapped(again, trace)[1], mapped(first, trace)[1])


@pytest.mark.parametrize("side", [SIM, DATA])
def test_a_rounding_error_costs_neither_the_atom_nor_the_bound(side):
    samples = pair(5000, rain)
    samples[side]["y"][0] = -1e-12
    (target,) = fit(*samples, x="a").targets
    assert (target.atoms, target.bounds) == ((0,), (0, None))


def test_a_rounding_error_costs_no_count_its_bound():
    sim, data = pair(5000, lambda t, z, side: np.floor(np.exp(0.7 * z + 0.2 * side)))
    sim["y"][0] = -1e-12
    (target,) = fit(sim, data, x="a").targets
    assert (target.bounds, target.step) == ((0, None), 1)


@pytest.mark.parametrize(
    ("size", "count", "fill"), [(50_000, 40, 9.97e36), (300, 4, -999), (20_000, 10, -1)]
)
def test_fills_too_rare_for_an_atom_are_left_out_with_a_warning(size, count, fill):
    sim, data = pair(size, rain)
    data["y"][:count] = fill
    with pytest.warns(UserWarning, match=f"{count} .* left out of its fit"):
        qmap = fit(sim, data, x="a")
    _, ours, truth = mapped(qmap, rain)
    assert 0 == ours.min() < ours.max() < 2 * truth.max()


def test_one_fill_costs_no_column_its_step():
    sim, data = pair(5000, lambda t, z, side: np.round(280 + side + 5 * z, 1))
    data["y"][0] = 1e20
    assert fit(sim, data, x="a").targets[0].step == 0.1


def test_a_mass_that_is_not_modelled_is_named():
    def combed(t, z, side):
        return np.where(t["b"] < 0.7, np.round(4 * z) / 4, z)

    with pytest.warns(UserWarning, match="has 'y' at exactly .* neither on a grid nor an atom"):
        fit(*pair(5000, combed), x="a")
