"""The forms that a target's bounds and atoms may take."""

import copy
import pickle
from dataclasses import asdict, replace

import numpy as np
import pytest

from pyqmap import Target


@pytest.mark.parametrize("bounds", [(0, None), [0, np.inf], np.array([0, np.inf])])
def test_bounds_become_a_pair_of_floats(bounds):
    assert Target("y", bounds=bounds).bounds == (0.0, None)


@pytest.mark.parametrize("bounds", [0, (0,), np.array(0), np.arange(3), "01"])
def test_anything_but_a_pair_is_refused(bounds):
    with pytest.raises(TypeError, match=r"bounds of 'y' is .*use \(low, high\)"):
        Target("y", bounds=bounds)


def test_one_atom_may_be_given_either_way():
    assert Target("y", atom=3) == Target("y", atoms=[3]) != Target("y", atoms=[3, 4])
    assert Target("y", atom=None) == Target("y", atoms=[]) == Target("y", atoms=None)
    assert (Target("y").atom, Target("y").atoms) == ("auto", "auto")
    assert (Target("y", atoms=[3]).atom, Target("y", atom=None).atoms) == (3, ())
    assert Target("y", atoms=np.array([4, -1, 3])).atoms == (-1, 3, 4)


@pytest.mark.parametrize(
    "start",
    [
        Target("y"),
        Target("y", atom=0),
        Target("y", atom=None),
        Target("y", atoms=[0, 1]),
    ],
)
@pytest.mark.parametrize(
    "copied", [lambda t: t, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_replace_takes_atoms(start, copied):
    start = copied(start)
    assert replace(start, atoms=[6, 5]).atoms == (5, 6)
    assert (replace(start, atoms=[5]).atom, replace(start, atoms=None).atom) == (5, None)
    assert replace(start, atoms="auto").atom == "auto"
    assert asdict(replace(start, name="z")) == asdict(start) | {"name": "z"}


@pytest.mark.parametrize("atoms", ["auto", None, [0], [0, 1]])
@pytest.mark.parametrize("atom", [5, None, "auto"])
def test_replace_refuses_atom(atoms, atom):
    with pytest.raises((ValueError, TypeError), match="atom"):  # a TypeError from Python 3.13
        replace(Target("y", atoms=atoms), atom=atom)


def test_atoms_override_atom():
    assert Target("y", atom=1, atoms=[1, 2]) == Target("y", atom=None, atoms=[1, 2])
    assert Target("y", atom=1, atoms=None).atoms == ()


def test_no_atom_stands_for_several():
    with pytest.raises(ValueError, match=r"'y' has several atoms, \(0.0, 1.0\); read .atoms"):
        _ = Target("y", atoms=[0, 1]).atom


def test_a_target_is_its_settings_and_never_changes():
    target = Target("y", atom=0)
    settings = {"name": "y", "bounds": "auto", "atoms": (0,), "step": "auto"}
    settings |= {"period": "auto", "relative_to": "auto"}
    assert vars(target) == asdict(target) == settings
    assert {target} == {Target(**settings)}
    for name in *settings, "atom":
        with pytest.raises(AttributeError):
            setattr(target, name, None)


@pytest.mark.parametrize(
    ("atoms", "error", "message"),
    [
        (range(9), ValueError, "9 atoms; the limit is 8"),
        ([1, 1.0], ValueError, "repeat a value"),
        ([np.nan], ValueError, "use a finite number"),
        (0, TypeError, "use a list"),
        ("01", TypeError, "use a list"),
    ],
)
def test_bad_atoms_are_refused(atoms, error, message):
    with pytest.raises(error, match=message):
        Target("y", atoms=atoms)
