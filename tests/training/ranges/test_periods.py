"""Which columns "auto" takes for angles."""

import math

import numpy as np
import pytest

from pyqmap._model import Circle
from pyqmap._training.ranges.periods import find_period, seam_of

PI, TAU = math.pi, math.tau


def short(values):
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.round(mantissas * 2**11) / 2**11, exponents).astype(np.float32)


def wind(rng, n):
    return np.degrees(rng.vonmises(-0.5, 2, n)) % 360


ANGLES = {
    "around zero": (lambda rng, n: rng.uniform(-PI, PI, n), (TAU, -PI)),
    "from zero": (lambda rng, n: rng.uniform(0, TAU, n), (TAU, 0)),
    "a short mantissa": (lambda rng, n: short(rng.uniform(-PI, PI, n)), (TAU, -PI)),
    "longitudes": (lambda rng, n: rng.uniform(-180, 180, n), (360, -180)),
    "a wind": (wind, (360, 0)),
    "a wind with calms": (lambda rng, n: wind(rng, n) * (rng.random(n) > 0.2), (360, 0)),
    "whole degrees": (lambda rng, n: wind(rng, n).astype(int), (360, 0)),
    "tens of degrees": (lambda rng, n: wind(rng, n).round(-1), (360, 0)),
    "a compass": (lambda rng, n: 45 * rng.integers(0, 8, n), (360, 0)),
}
OTHERS = {
    "a normal": lambda rng, n: rng.normal(0, 1, n),
    "nearly the range": lambda rng, n: rng.uniform(-3, 3, n),
    "a polar angle": lambda rng, n: rng.uniform(0, PI, n),
    "a spectrum that was cut": lambda rng, n: rng.exponential(100, n) % 360,
    "the same in tens": lambda rng, n: (rng.exponential(70, n) % 360).round(-1),
    "days": lambda rng, n: rng.integers(1, 366, n),
    "counts": lambda rng, n: rng.integers(0, 7, n),
    "a constant": lambda rng, n: np.zeros(n),
}


@pytest.mark.parametrize("name", ANGLES)
@pytest.mark.parametrize("n", [2000, 50_000])
def test_an_angle_is_found(name, n):
    draw, (period, seam) = ANGLES[name]
    for rng in map(np.random.default_rng, range(5)):
        assert find_period([draw(rng, n), draw(rng, n)]) == Circle(seam, period)


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("n", [10, 200, 2000, 50_000])
def test_no_other_column_is(name, n):
    for rng in map(np.random.default_rng, range(5)):
        assert find_period([OTHERS[name](rng, n), OTHERS[name](rng, n)]) is None


def test_samples_that_count_from_different_seams_take_that_of_the_data():
    rng = np.random.default_rng(0)
    columns = [rng.uniform(0, TAU, 5000), rng.uniform(-PI, PI, 5000)]
    assert find_period(columns) == Circle(-PI, TAU)


def test_the_seam_of_a_given_period():
    assert seam_of(np.arange(24), 24) == 0
    assert seam_of(np.arange(-12, 12), 24) == -12
    assert seam_of(np.arange(1, 367), 365) == 1
