"""Blend two sums, so that their values are blended although a link stands in between."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pyqmap._model import Link, Sum, Term
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats
from pyqmap._training.scaling.numbers import blend
from pyqmap._training.scaling.probes import Probes

Wanted = Callable[[Floats, Floats], Floats]  # the blend of the simulation's and the data's values


def linked(link: Link, inner: Floats) -> Floats:
    if link == "identity":
        return inner
    power: Floats = np.exp(inner.clip(-300, 300))
    return power if link == "exp" else np.asarray(power / (1 + power))


def unlinked(link: Link, values: Floats | np.float64) -> Floats:
    """The inverse of `linked`. It is finite for values that the link cannot give."""
    if link == "identity":
        return np.asarray(values)
    if link == "exp":
        return np.log(np.maximum(values, 1e-100))
    return np.log(np.maximum(values, 1e-30) / np.maximum(1 - values, 1e-15))


def values_of(total: Sum, parts: Floats) -> Floats:
    """`parts` is `[event, part]`."""
    inner = np.full(len(parts), float(total.bias))
    for part, coefficient in total.terms:
        inner += coefficient * parts[:, part]
    return linked(total.link, inner)


def mixed(sim: Sum, data: Sum, weight: float) -> Sum:
    """The sum whose bias and coefficients are blended. Both must have the same link."""
    coefficients: dict[int, list[float]] = {}
    for side, total in enumerate((sim, data)):
        for part, coefficient in total.terms:
            coefficients.setdefault(part, [0.0, 0.0])[side] += coefficient
    terms = (Term(part, float(blend(a, b, weight))) for part, (a, b) in coefficients.items())
    return Sum(float(blend(sim.bias, data.bias, weight)), tuple(terms), data.link)


def with_one_link(sim: Sum, data: Sum, parts: Probes) -> tuple[Sum, Sum]:
    """A fit gives two sums different links only if one is a constant, which suits any link."""
    if sim.link == data.link:
        return sim, data
    if data.terms:
        value = np.median(values_of(sim, parts.sim))
        return Sum(float(unlinked(data.link, value)), (), data.link), data
    return sim, Sum(float(unlinked(sim.link, values_of(data, parts.data)[0])), (), sim.link)


def blend_sums(sim: Sum, data: Sum, parts: Probes, wanted: Wanted, strength: float) -> Sum:
    """The mixture of the two, plus a constant, that is nearest to `wanted` on the probes."""
    goals = wanted(values_of(sim, parts.sim), values_of(data, parts.data))
    if not (sim.terms or data.terms):
        return Sum(float(np.median(goals)))
    sim, data = with_one_link(sim, data, parts)
    if data.link == "identity":
        return mixed(sim, data, strength)
    inner_sim, inner_data = _inner(sim, parts.sim), _inner(data, parts.data)
    total = mixed(sim, data, weight_within(data.link, inner_sim, inner_data, wanted, strength))
    misses = unlinked(total.link, goals) - _inner(total, parts.scaled)
    miss = np.average(misses, weights=_importance(total.link, goals))
    return replace(total, bias=total.bias + float(miss))


def weight_within(link: Link, sim: Floats, data: Floats, wanted: Wanted, strength: float) -> float:
    """The weight of `data` in a blend of two arguments of a link, by least squares.

    For the link `exp` and values in the ratio `r`, it is `s * r / (1 - s + s * r)` at strength `s`.
    """
    if link == "identity":
        return strength
    # Two differences for each event define the slope even if all events have the same one.
    differences = data - sim + np.array([[-0.05], [0.05]])
    goals = wanted(linked(link, sim), linked(link, sim + differences))
    importance = _importance(link, goals)
    centred = differences - np.average(differences, weights=importance)
    slope = (importance * centred * (unlinked(link, goals) - sim)).sum()
    return tamed(slope / (importance * centred**2).sum(), strength)


def tamed(weight: float, strength: float) -> float:
    """A greater weight would suit the probes, but carry unusual events too far."""
    return float(np.clip(weight, 0, max(strength, 1) ** constants.SCALED_WEIGHT_POWER))


def _inner(total: Sum, parts: Floats) -> Floats:
    return values_of(replace(total, link="identity"), parts)


def _importance(link: Link, values: Floats) -> Floats:
    """An error in the logit of a probability matters little near 0 and 1."""
    return values * (1 - values) + 1e-30 if link == "logistic" else np.ones_like(values)
