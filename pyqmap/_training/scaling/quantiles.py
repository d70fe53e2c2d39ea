"""Blend two sides' quantiles and tails. With a warp, those are places."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from pyqmap._model import Side, Sum, Tail
from pyqmap._training.rows.sample import Floats
from pyqmap._training.scaling.numbers import blend, blend_sizes, kept_within
from pyqmap._training.scaling.probes import Probes
from pyqmap._training.scaling.sums import (
    blend_sums,
    linked,
    mixed,
    tamed,
    unlinked,
    values_of,
    weight_within,
    with_one_link,
)


def quantiles_of(side: Side, parts: Floats) -> Floats:
    """`[event, level]`, which may cross, and may pass a bound."""
    return side.offset + side.factor * linked(side.link, _arguments(side, parts))


def tail_unit(side: Side, end: int, parts: Floats) -> Floats:
    """For each event, what turns a tail's `knots` into distances from the outermost quantile."""
    quantiles, tail = np.sort(quantiles_of(side, parts)), side.tails[end]
    if tail is None:
        return np.zeros(len(parts))
    widths = np.abs(quantiles[:, -end] - quantiles[:, (len(side.levels) - 1) // 2])
    stretches = values_of(tail.stretch, parts).clip(min=0)
    return np.asarray(np.maximum(widths, tail.least_width) * stretches)


def blend_quantiles(
    sim: Side, data: Side, parts: Probes, bounds: tuple[float, float], strength: float
) -> Side:
    """The data's side, with a location, a scale and levels that give the blended quantiles.

    Each is a mixture of the two sides'. A constant in each level then takes up what that misses.
    """
    of_sim, of_data = quantiles_of(sim, parts.sim), quantiles_of(data, parts.data)
    sim, data = _in_one_form(sim, data, parts)
    ends = bounds if data.link == "identity" else _reach_of_link(data)
    goals = kept_within(_in_order(of_sim, of_data, strength), of_sim, of_data, ends, strength)
    goals = unlinked(data.link, (goals - data.offset) / data.factor)

    def blend_linked(first: Floats, second: Floats) -> Floats:
        reach = 0.0, 1.0 if data.link == "logistic" else math.inf
        return kept_within(blend(first, second, strength), first, second, reach, strength)

    middle = (len(data.levels) - 1) // 2
    middles = _arguments(sim, parts.sim)[:, middle], _arguments(data, parts.data)[:, middle]
    weight = weight_within(data.link, *middles, blend_linked, strength)
    location = mixed(*with_one_link(sim.location, data.location, parts), weight)
    scale = blend_sums(sim.scale, data.scale, parts, partial(blend_sizes, strength=weight), weight)
    scales = np.maximum(values_of(scale, parts.scaled), np.finfo(float).tiny ** 0.5)
    of_levels = tamed(weight * np.median(values_of(data.scale, parts.data) / scales), strength)
    pairs = zip(sim.levels, data.levels, strict=True)
    levels = tuple(mixed(*with_one_link(*pair, parts), of_levels) for pair in pairs)
    side = replace(data, location=location, scale=scale, levels=levels)

    misses = (goals - _arguments(side, parts.scaled)) / scales[:, None]
    means = misses.clip(*np.quantile(misses, [0.001, 0.999], axis=0)).mean(axis=0).tolist()
    mended = (replace(own, bias=own.bias + mean) for own, mean in zip(levels, means, strict=True))
    return replace(side, levels=tuple(mended))


def blend_tail(
    sim: Side, data: Side, scaled: Side, end: int, parts: Probes, strength: float
) -> Tail | None:
    """The tail of the `scaled` side whose knots lie at the blended distances, for most events."""
    first, second = sim.tails[end], data.tails[end]
    if first is None or second is None:
        return None
    wanted = partial(blend_sizes, strength=strength)
    stretch = blend_sums(first.stretch, second.stretch, parts, wanted, strength)
    tail = Tail(second.knots, float(wanted(first.least_width, second.least_width)), stretch)
    unit = tail_unit(replace(scaled, tails=(tail, tail)), end, parts.scaled)
    if not (unit > 0).any():
        return tail
    gaps = wanted(
        *(
            np.median(tail_unit(side, end, at)[unit > 0] / unit[unit > 0])
            * np.diff(own.knots, prepend=0)
            for side, own, at in ((sim, first, parts.sim), (data, second, parts.data))
        )
    )
    return replace(tail, knots=tuple(np.cumsum(gaps + 1e-12 * (gaps.sum() or 1)).tolist()))


def _arguments(side: Side, parts: Floats) -> Floats:
    """`[event, level]`: those of the side's link."""
    levels = np.column_stack([values_of(level, parts) for level in side.levels])
    return values_of(side.location, parts)[:, None] + values_of(side.scale, parts)[:, None] * levels


def _reach_of_link(side: Side) -> tuple[float, float]:
    far = side.offset + side.factor * (1 if side.link == "logistic" else math.inf)
    return min(side.offset, far), max(side.offset, far)


def _in_order(sim: Floats, data: Floats, strength: float) -> Floats:
    """The blended quantiles, moved apart where those of a typical event would cross."""
    widths = (np.ptp(sim, axis=1) + np.ptp(data, axis=1))[:, None] + np.finfo(float).tiny
    first, second = (np.median(np.diff(own) / widths, axis=0).clip(min=0) for own in (sim, data))
    lacking = blend_sizes(first, second, strength) - blend(first, second, strength)
    lacking = np.append(0, np.cumsum(lacking))
    lacking -= lacking[(len(lacking) - 1) // 2]
    return np.asarray(blend(sim, data, strength) + widths * lacking)


def _in_one_form(sim: Side, data: Side, parts: Probes) -> tuple[Side, Side]:
    """A fit gives the sides different links only if one has a single value, which suits any."""
    if (sim.link, sim.offset, sim.factor) == (data.link, data.offset, data.factor):
        return sim, data

    def restated(side: Side, at: Floats, like: Side) -> Side:
        value = (np.median(quantiles_of(side, at)) - like.offset) / like.factor
        location, levels = Sum(float(unlinked(like.link, value))), (Sum(),) * len(side.levels)
        side = replace(side, location=location, scale=Sum(1.0), levels=levels)
        return replace(side, link=like.link, offset=like.offset, factor=like.factor)

    if data.link == "identity":
        return sim, restated(data, parts.data, sim)
    return restated(sim, parts.sim, data), data
