"""Find the direction around which a periodic target is fitted on each side.

A stage cuts the circle open opposite that centre, and maps the simulation's cut onto the data's.
So the centre must follow the target wherever the inputs take it, and a cut should meet few events.
Any centres give a map that closes. Good ones give the map that moves events least.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Centre, CentreLine, Circle
from pyqmap._training import constants
from pyqmap._training.rows.sample import Floats
from pyqmap._weighted import effective_rows


@dataclass(frozen=True)
class _Angles:
    """One sample. Its `angles` are counted in turns."""

    inputs: Sequence[Floats]
    angles: Floats
    weights: Floats

    def less(self, lines: Sequence[CentreLine]) -> "_Angles":
        turns = sum(np.interp(self.inputs[own.input], own.points, own.values) for own in lines)
        return replace(self, angles=self.angles - turns)

    @property
    def arrows(self) -> NDArray[np.complex128]:
        return np.asarray(self.weights * np.exp(math.tau * 1j * self.angles))

    @property
    def direction(self) -> float:
        return float(np.angle(self.arrows.sum())) / math.tau

    @property
    def length(self) -> float:
        """That of the mean arrow: 0 for a uniform distribution, and 1 for a single direction."""
        total = self.weights.sum()
        return float(abs(self.arrows.sum()) / total) if total > 0 else 0.0


def find_centres(
    samples: Sequence[tuple[Sequence[Floats], Floats, Floats]],
    circle: Circle,
    circles: Sequence[Circle | None],
) -> list[Centre]:
    """For the inputs, the angles and the weights of each sample. `circles` are the inputs'.

    Both centres start from that of the more concentrated sample. The other one turns away from it
    only as far as it has a direction of its own, since nearly uniform samples must not be turned.
    """
    sides = [
        _Angles(inputs, angles / circle.period, weights) for inputs, angles, weights in samples
    ]
    found = [_lines(own, circles) for own in sides]
    first = int(sides[1].less(found[1]).length > sides[0].less(found[0]).length)
    leader, follower = (sides[side].less(found[first]) for side in (first, 1 - first))
    further = _lines(follower, circles)
    if follower.less(further).length < constants.TURNING_LENGTHS[-1]:
        further = []
    follower = follower.less(further)
    most = np.interp(follower.length, constants.TURNING_LENGTHS, constants.FURTHEST_TURNS)
    turn = float(_short(follower.direction - leader.direction).clip(-most, most))
    offset = _emptiest([leader, replace(follower, angles=follower.angles - turn)]) + 0.5

    def centre(turns: float, lines: Sequence[CentreLine]) -> Centre:
        scaled = [
            replace(own, values=tuple(circle.period * v for v in own.values)) for own in lines
        ]
        return Centre(circle.seam, circle.period * float(turns), tuple(scaled))

    centres = [centre(offset, found[first]), centre(offset + turn, [*found[first], *further])]
    return centres[::-1] if first else centres


def _short(turns: Floats | float) -> Floats:
    """The same angles, the short way round."""
    return np.asarray(turns - np.rint(turns))


def _emptiest(samples: Sequence[_Angles]) -> float:
    """The direction around which the samples have the fewest events."""
    count = constants.CUT_DIRECTIONS
    shares = np.zeros(count)
    for own in samples:
        sizes, bins = np.abs(own.weights), np.rint(own.angles * count).astype(np.int64) % count
        shares += np.bincount(bins, sizes / sizes.sum(), count)
    directions = np.arange(count) / count
    kernel = np.exp(constants.CUT_SHARPNESS * np.cos(math.tau * (directions[:, None] - directions)))
    return float(directions[np.argmin(kernel @ shares)])


def _lines(sample: _Angles, circles: Sequence[Circle | None]) -> list[CentreLine]:
    """A line for each input that turns the mean direction far, from the strongest on."""
    lines: list[CentreLine] = []
    noise = constants.CLEAR_SIGMAS / math.sqrt(max(effective_rows(sample.weights), 1))
    least_gain = max(constants.CENTRE_GAIN, noise)
    while len(lines) < constants.CENTRE_LINES and sample.length < 1 - least_gain:
        binnings = [_best_bins(sample, values, noise) for values in sample.inputs]
        lengths = [length for length, _ in binnings]
        if max(lengths, default=0) < sample.length + least_gain:
            break
        index = int(np.argmax(lengths))
        lines.append(_line(sample, index, binnings[index][1], circles[index]))
        sample = sample.less(lines[-1:])
    return lines


def _best_bins(sample: _Angles, values: Floats, noise: float) -> tuple[float, NDArray[np.intp]]:
    """The bins of an input whose directions best predict other rows, and the length they reach.

    They are the fewest that come within the noise of the best. One try has a bin for each value.
    """
    distinct, by_value = np.unique(values, return_inverse=True)
    ranks = (np.cumsum(np.bincount(by_value)) - 1)[by_value] / len(values)
    counts = [count for count in constants.CENTRE_BINS if count < len(distinct)]
    tries = [np.unique((ranks * count).astype(np.intp), return_inverse=True)[1] for count in counts]
    if len(distinct) <= min(constants.DISCRETE_VALUES, len(values) / 2):
        tries.append(by_value)
    arrows, half, lengths = sample.arrows, np.arange(len(values)) % 2, []
    for bins in tries:
        sums = _sums(2 * bins + half, arrows, 2 * bins.max() + 2)
        predicted = np.exp(1j * np.angle(sums))[2 * bins + 1 - half]  # by the other half
        lengths.append(float((arrows / predicted).real.sum() / sample.weights.sum()))
    close = [k for k, length in enumerate(lengths) if length >= max(lengths) - noise / 10]
    return (lengths[close[0]], tries[close[0]]) if close else (0.0, by_value)


def _sums(
    bins: NDArray[np.intp], arrows: NDArray[np.complex128], count: int
) -> NDArray[np.complex128]:
    return np.bincount(bins, arrows.real, count) + 1j * np.bincount(bins, arrows.imag, count)


def _line(sample: _Angles, index: int, bins: NDArray[np.intp], circle: Circle | None) -> CentreLine:
    """The mean direction along one input, as a line with as few points as the rows allow."""
    values, sizes = sample.inputs[index], np.abs(sample.weights)
    directions = np.unwrap(
        np.angle(_sums(bins, sample.arrows, bins.max() + 1)) / math.tau, period=1
    )
    distinct = np.unique(values)
    if len(directions) == len(distinct) and circle is None:
        return CentreLine(index, tuple(distinct.tolist()), tuple(directions.tolist()))
    turns = directions[bins] + _short(sample.angles - directions[bins])
    winding = np.rint(directions[-1] - directions[0])  # of a periodic input's whole circle
    best: tuple[float, Floats, Floats] | None = None
    for pieces in (1, 2, *constants.CENTRE_BINS):
        points = np.unique(np.quantile(values, np.linspace(0, 1, pieces + 1)))
        if circle:
            points = np.linspace(circle.seam, circle.end, pieces + 1)
        fitted = _broken_line(values, turns, sizes, points, winding if circle else None)
        errors = _short(sample.angles - np.interp(values, points, fitted))
        loss = np.average(1 - np.cos(math.tau * errors), weights=sizes)
        count = effective_rows(sizes)
        score = count * math.log(max(loss, 1e-30)) + 2 * pieces * math.log(count)
        if best is None or score < best[0]:
            best = score, points, fitted
    assert best is not None
    return CentreLine(index, tuple(best[1].tolist()), tuple(best[2].tolist()))


def _broken_line(
    x: Floats, y: Floats, weights: Floats, points: Floats, winding: float | None
) -> Floats:
    """Its values at `points`, by least squares. The last exceeds the first by any `winding`."""
    count, places = len(points), np.interp(x, points, np.arange(len(points)))
    low = np.minimum(places.astype(np.intp), count - 2)
    ramp, share = np.zeros(count), places - low
    unknown = np.arange(count)  # that gives each point its value
    if winding is not None:
        ramp, unknown[-1] = np.linspace(0, winding, count), 0
    y, size = y - np.interp(x, points, ramp), unknown.max() + 1
    normal, totals = np.zeros((size, size)), np.zeros(size)
    ends = (unknown[low], 1 - share), (unknown[low + 1], share)
    for row, factor in ends:
        totals += np.bincount(row, weights * factor * y, size)
        for column, other in ends:
            cells = np.bincount(size * row + column, weights * factor * other, size * size)
            normal += cells.reshape(size, size)
    # A point without rows takes its value from its neighbours.
    steps = np.diff(np.eye(size)[unknown], axis=0)
    normal += 1e-3 * weights.mean() * steps.T @ steps
    return np.asarray(np.linalg.solve(normal, totals)[unknown] + ramp)
