"""Find where each input's rows end, and give a fitted map its borders there."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from pyqmap._model import Border, Model, Trend, on_atoms
from pyqmap._training import constants
from pyqmap._training.beyond.paths import Paths, quantiles_along
from pyqmap._training.beyond.scales import with_scales
from pyqmap._training.beyond.spans import dense_spans
from pyqmap._training.beyond.trends import Way, fit_trend
from pyqmap._training.rows.sample import Floats, Table
from pyqmap._training.running.team import streamed


class _SpanEnd(NamedTuple):
    """One end of a span of an input's rows."""

    border: Border
    way: Way
    paths: Paths
    trends: list[Trend]


def with_borders(model: Model, pilots: Sequence[Table], sizes: Sequence[float]) -> Model:
    """`pilots` hold rows of each sample in a random order, and `sizes` count all effective rows."""
    n_inputs = len(model.inputs)
    by_input = streamed(lambda index: list(_ends(model, index, pilots, sizes)), range(n_inputs - 1))
    ends = chain.from_iterable(by_input)
    cells = 2 * constants.TREND_EVENTS * constants.TREND_PLACES * n_inputs  # of one end's paths
    has_networks = any(stage.trunks for stage in model.stages)  # trees stop at the rows anyway
    borders = []
    while some := list(islice(ends, constants.TREND_CELLS // cells)):
        for index in range(len(model.stages)):
            _fit_trends(model, index, some)
        for border, _, _, trends in some:
            if trends:
                borders.append(replace(border, trends=tuple(trends)))
            elif has_networks and math.isinf(border.high - border.low):
                borders.append(replace(border, distances=()))
    return replace(with_scales(model, pilots), borders=tuple(borders))


def _fit_trends(model: Model, index: int, ends: Sequence[_SpanEnd]) -> None:
    """Add one stage's trends to the ends of its inputs."""
    stage, target = model.stages[index], len(model.controls) + index
    ends = [end for end in ends if end.border.input < target]
    if not ends:
        return
    found = quantiles_along(model, index, [end.paths for end in ends])
    for end, in_frame, in_column in zip(ends, *found, strict=True):
        if trend := fit_trend(model.stages[: index + 1], in_frame, end.way):
            end.trends.append(trend)
        follows = trend.is_passed_on if trend else bool(stage.frame and stage.frame.transforms)
        end.paths.set_target(stage, target, in_column, follows)


def _ends(
    model: Model, index: int, pilots: Sequence[Table], sizes: Sequence[float]
) -> Iterator[_SpanEnd]:
    """Both ends of each span of one input."""
    name, n_controls = model.inputs[index], len(model.controls)
    is_target = index >= n_controls
    if model.circles[index] or (not is_target and model.controls[index].labels):
        return
    atoms = model.stages[index - n_controls].own.atoms if is_target else ()
    sim = pilots[0].columns[name].astype(float)
    columns = [sim, pilots[1].columns[name].astype(float)]
    columns = [values[~on_atoms(values, atoms)] for values in columns]
    # The last of some whole numbers may have a term of its own, which later ones must not share.
    is_whole = not is_target and bool((sim == np.rint(sim)).all())
    step_out = constants.BORDER_STEP if is_whole else 0.0
    # A target's borders are those of its simulated values, and a control's those of both samples.
    for span in dense_spans(columns[:1] if is_target else columns, atoms):
        inside = np.flatnonzero((sim >= span.low) & (sim <= span.high))
        places = _places(sim[inside])
        if len(places) < constants.TREND_FEWEST_PLACES:
            continue
        places[[0, -1]] = span.low, span.high
        rows = min(sizes) * len(inside) / len(sim) / len(places)
        for way_out, limit in (places[::-1], span.below), (places, span.above):
            last = float(way_out[-1])
            if abs(limit - last) < constants.BORDER_ROOM * (span.high - span.low) + step_out:
                continue
            nearness = np.abs(sim[inside] - last)
            near = inside[nearness <= np.median(nearness)][: constants.TREND_EVENTS]
            of_data = _matched(way_out, columns) if is_target else way_out
            paths = Paths(model, index, np.array([way_out, of_data]), pilots[0].select(near))
            distances, way = _way(way_out, limit, step_out, rows)
            at = last + math.copysign(step_out, limit - last)
            border = Border(index, min(at, limit), max(at, limit), at, tuple(distances.tolist()))
            yield _SpanEnd(border, way, paths, [])


def _places(values: Floats) -> Floats:
    """Some of the values, in order. They are evenly spaced in a mixture of rank and distance."""
    values = np.sort(values)
    if not len(values) or values[0] == values[-1]:
        return values[:1]
    marks = np.linspace(0, 1, len(values)) + (values - values[0]) / (values[-1] - values[0])
    wanted = np.linspace(0, marks[-1], constants.TREND_PLACES)
    return np.unique(values[np.searchsorted(marks, wanted).clip(max=len(values) - 1)])


def _matched(places: Floats, columns: Sequence[Floats]) -> Floats:
    """The data's values at the ranks that these have in the simulation."""
    sim, data = (np.sort(values) for values in columns)
    if not len(data):
        return places
    ranks = np.searchsorted(sim, places) / len(sim)
    return np.asarray(data[(ranks * len(data)).astype(int).clip(max=len(data) - 1)])


def _way(places: Floats, limit: float, step_out: float, rows: float) -> tuple[Floats, Way]:
    """The distances from a border at which its trends are stored, and the way there as ratios.

    The border lies `step_out` beyond the last place. A ratio counts from 0 if the input keeps one
    sign, as a momentum does, and else from a point behind the start of the way.
    """
    start, last = places[0], places[-1]
    length, outwards = abs(last - start), np.sign(last - start)
    steps = np.array(constants.BORDER_DISTANCES)
    ahead = last + outwards * step_out
    has_one_sign = np.sign(start) == np.sign(ahead) != 0 and 0.01 < ahead / start < 100
    origin = 0.0 if has_one_sign else start - outwards * length / 2
    if has_one_sign and abs(last) < abs(start):  # towards 0
        steps = steps[steps < constants.BORDER_NEAREST_ZERO]
        distances = abs(ahead) * steps / (1 + steps)
    else:
        distances = length * steps
    distances = distances[: np.searchsorted(distances, abs(limit - ahead)) + 1]
    wanted = (ahead + outwards * distances - origin) / (last - origin)
    return distances, Way((places - origin) / (last - origin), wanted, rows)
