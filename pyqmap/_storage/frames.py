"""Circles and frames as JSON."""

import math
from typing import Any

from pyqmap._model import Centre, CentreLine, Circle, Frame, Grid, Order, Sentinel
from pyqmap._storage.documents import number, number_or_none, numbers, of_type


def describe_circle(circle: Circle | None) -> list[float] | None:
    return None if circle is None else [float(circle.seam), float(circle.period)]


def describe_frame(frame: Frame) -> dict[str, Any]:
    return {
        "bounds": [bound if math.isfinite(bound) else None for bound in frame.bounds],
        "atoms": frame.atoms,
        "codes": frame.codes,
        "atom": frame.chief_atom,
        "grid": None if frame.grid is None else frame.grid._asdict(),
        "relative_to": frame.relative_to,
        "subtracts": frame.subtracts,
        "far": frame.far,
        "far_input": frame.far_input,
        "orders": frame.orders,
        "sentinels": frame.sentinels,
        "stand_in": frame.stand_in,
        "tolerance": frame.tolerance,
        "limits": frame.limits,
        "circle": describe_circle(frame.circle),
        "centres": [
            {"start": own.start, "offset": own.offset, "lines": list(map(vars, own.lines))}
            for own in frame.centres
        ],
    }


def _circle(circle: Any) -> Circle | None:
    if circle is None:
        return None
    seam, period = numbers(circle)
    return Circle(seam, period)


def rebuild_frame(frame: Any) -> Frame:
    low, high = _ends(frame["bounds"])
    sim_limits, data_limits = map(_ends, of_type(list, frame["limits"]))
    return Frame(
        bounds=(-math.inf if low is None else low, math.inf if high is None else high),
        atoms=numbers(frame["atoms"]),
        codes=tuple(map(number_or_none, of_type(list, frame["codes"]))),
        chief_atom=number_or_none(frame["atom"]),
        grid=None if frame["grid"] is None else _grid(frame["grid"]),
        relative_to=_integer_or_none(frame["relative_to"]),
        subtracts=of_type(bool, frame["subtracts"]),
        far=number_or_none(frame["far"]),
        far_input=_integer_or_none(frame["far_input"]),
        orders=tuple(Order(*pair) for pair in _numbers_of_inputs(frame["orders"])),
        sentinels=tuple(Sentinel(*pair) for pair in _numbers_of_inputs(frame["sentinels"])),
        stand_in=number(frame["stand_in"]),
        tolerance=number(frame["tolerance"]),
        circle=_circle(frame["circle"]),
        centres=tuple(map(_centre, of_type(list, frame["centres"]))),
        limits=(sim_limits, data_limits),
    )


def _ends(pair: Any) -> tuple[float | None, float | None]:
    low, high = map(number_or_none, of_type(list, pair))
    return low, high


def _grid(grid: Any) -> Grid:
    return Grid(number(grid["step"]), number(grid["origin"]), _integer_or_none(grid["mantissa"]))


def _centre(centre: Any) -> Centre:
    lines = tuple(
        CentreLine(of_type(int, line["input"]), numbers(line["points"]), numbers(line["values"]))
        for line in of_type(list, centre["lines"])
    )
    return Centre(number(centre["start"]), number(centre["offset"]), lines)


def _numbers_of_inputs(pairs: Any) -> list[tuple[int, float]]:
    return [(of_type(int, index), number(value)) for index, value in of_type(list, pairs)]


def _integer_or_none(value: Any) -> int | None:
    return None if value is None else of_type(int, value)
