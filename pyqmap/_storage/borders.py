"""Borders and their trends as JSON."""

import math
from typing import Any

from pyqmap._model import Border, Trend
from pyqmap._storage.documents import number, number_or_none, numbers, of_type


def describe_border(border: Border) -> dict[str, Any]:
    low, high = (end if math.isfinite(end) else None for end in (border.low, border.high))
    return vars(border) | {"low": low, "high": high, "trends": list(map(vars, border.trends))}


def rebuild_border(border: Any) -> Border:
    low, high = number_or_none(border["low"]), number_or_none(border["high"])
    return Border(
        input=of_type(int, border["input"]),
        low=-math.inf if low is None else low,
        high=math.inf if high is None else high,
        at=number(border["at"]),
        distances=numbers(border["distances"]),
        trends=tuple(map(_trend, of_type(list, border["trends"]))),
    )


def _trend(trend: Any) -> Trend:
    sim_shifts, data_shifts = map(numbers, of_type(list, trend["shifts"]))
    sim_scales, data_scales = map(numbers, of_type(list, trend["scales"]))
    shifts, scales = (sim_shifts, data_shifts), (sim_scales, data_scales)
    doubts, is_passed_on = numbers(trend["doubts"]), of_type(bool, trend["is_passed_on"])
    odds = tuple(map(numbers, of_type(list, trend.get("odds", []))))
    return Trend(of_type(int, trend["stage"]), shifts, scales, doubts, is_passed_on, odds)
