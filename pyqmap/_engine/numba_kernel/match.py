"""The matching rule on tables of quantiles from any model."""

from math import inf, nan

from pyqmap._engine.numba_kernel.common import clamp, is_finite
from pyqmap._engine.numba_kernel.functions import inline
from pyqmap._engine.numba_kernel.pointers import Pointer
from pyqmap._engine.numba_kernel.rule import linear, nearest_level


@inline
def match(
    size: int,
    n_levels: int,
    y: Pointer,
    q_sim: Pointer,
    q_data: Pointer,
    nearest: int,
    out: Pointer,
) -> None:
    for event in range(size):
        value, sim_row, data_row = y[event], q_sim + n_levels * event, q_data + n_levels * event
        usable = is_finite(value)
        for level in range(n_levels):
            usable &= is_finite(sim_row[level]) & is_finite(data_row[level])
        lo, hi, sim, data = -1, n_levels, (-inf, inf), (-inf, inf)
        while hi - lo > 1:
            mid = (lo + hi) >> 1
            s, d = clamp(sim_row[mid], sim[0], sim[1]), clamp(data_row[mid], data[0], data[1])
            if s <= value:
                lo, sim, data = mid, (s, sim[1]), (d, data[1])
            else:
                hi, sim, data = mid, (sim[0], s), (data[0], d)
        if not usable:
            out[event] = nan
        elif nearest:
            out[event] = nearest_level(value, sim, data, hi, n_levels)
        else:
            out[event] = linear(value, sim, data)
