"""Warn of a cut on a relative target. Its stage sees only a difference, which hides the cut."""

import numpy as np

from pyqmap._notices import warn
from pyqmap._training import constants
from pyqmap._training.frames.columns import InputColumn
from pyqmap._training.limits.cuts import cut_warning
from pyqmap._training.limits.ends import SampleEnd
from pyqmap._training.ranges.resolve import Resolved


def warn_of_cuts(column: InputColumn, resolved: Resolved) -> None:
    continua = [values[resolved.in_continuum(values)] for values in column.samples]
    if not resolved.may_be_cut or min(map(len, continua)) < 2 * constants.CUT_ROWS[0]:
        return
    for end, sign in enumerate((-1, 1)):
        ends = []
        for values in continua:
            outwards = np.sort(sign * values)[::-1]
            step = float(resolved.grid.steps_at(outwards[0])) if resolved.grid else 0.0
            bound = sign * resolved.bounds[end]
            ends.append(
                SampleEnd(outwards, bound, step, float(values.std()), shift=0.0, scatter=0.0)
            )
        stop = all(own.stops() and not own.reaches(own.bound) for own in ends)
        if stop and not resolved.end_atoms[end] and (text := cut_warning(column.name, ends, end)):
            warn(text)
