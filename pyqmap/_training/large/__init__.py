"""Fit samples that are too large for memory: see docs/large-samples.md.

A random *pilot* of each sample goes through the usual fit, which finds the structure. Each learner
then takes its values from passes over all rows, which `Sample.whole` stands for.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyqmap._model import Stage
from pyqmap._parts import Parts
from pyqmap._training import constants
from pyqmap._training.blas import one_blas_thread
from pyqmap._training.large.passes import Passes, Piece
from pyqmap._training.large.survey import Survey, measured, surveyed
from pyqmap._training.large.turns import in_turns
from pyqmap._training.learner import Ask, Place, Whole
from pyqmap._training.rows import Rows, check_magnitudes, usable_rows
from pyqmap._training.weights import Balance
from pyqmap._usable import warn_of_losses
from pyqmap._weighted import effective_rows


class Samples:
    """The simulation and the data of a fit. `tables` has all their rows, or else their pilots."""

    def __init__(
        self,
        parts: Mapping[str, Parts],
        controls: Sequence[str],
        can_stream: bool,
        passes: Passes,
        stacklevel: int,
    ) -> None:
        self._passes, self.surveys = passes, list[Survey]()
        sizes = list(map(measured, parts.values()))
        counts = [size.given for size in sizes]
        is_large = max(counts) > constants.MEMORY_ROWS
        if is_large and not can_stream:
            warnings.warn(
                f"this learner holds all {sum(counts):,} rows in memory; the default one reads "
                "them in passes",
                stacklevel=stacklevel + 1,
            )
        if not (is_large and can_stream):
            pieces = {name: passes.whole(own) for name, own in parts.items()}
            self.tables = usable_rows(pieces, controls, stacklevel + 1)
            return
        found = surveyed(passes, dict(zip(parts, sizes, strict=True)))
        self.surveys, pilots = [own for own, _ in found], [own for _, own in found]
        warn_of_losses([survey.row_filter for survey in self.surveys], stacklevel + 1)
        for name, survey in zip(parts, self.surveys, strict=True):
            check_magnitudes(name, survey.extremes)
        tables = usable_rows(dict(zip(parts, pilots, strict=True)), controls, stacklevel + 1)
        self.tables = []
        for side, (table, (columns, weights)) in enumerate(zip(tables, pilots, strict=True)):
            assert weights is not None
            balance = Balance.of(weights, {name: columns[name] for name in controls})
            (total, squares), factor = self.surveys[side].moments, 1 / sizes[side].share
            gain = np.clip(
                total**2 / squares / effective_rows(weights / balance.largest), 1, factor
            )
            whole = Whole(side, factor, float(gain), (partial(_balanced, balance),))
            self.tables.append(replace(table, whole=whole))

    def run(self, groups: Sequence[Sequence[Callable[[Ask], Stage]]]) -> list[Stage]:
        """The jobs of a group share their reading, and those of different groups their memory."""
        self._passes.expect(len(groups))
        with one_blas_thread():
            return [stage for jobs in groups for stage in in_turns(jobs, self._passes.answer)]


def with_ask(tables: Sequence[Rows], ask: Ask) -> list[Rows]:
    return [replace(t, whole=t.whole and replace(t.whole, ask=ask)) for t in tables]


def _balanced(balance: Balance, piece: Piece, place: Place) -> Any:
    columns, weights = piece
    return columns, balance(np.asarray(weights), columns)
