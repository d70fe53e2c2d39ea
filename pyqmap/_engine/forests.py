"""Lay out forests."""

import time
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine import lanes, sliced, structs
from pyqmap._engine.groves import Grove, groves_of
from pyqmap._engine.ranks import Points, Rows, rows_of
from pyqmap._model import Forest

# Leaves of wildly different sizes can need fifty groves. Those past this are walked, so that a
# small file cannot ask for a huge plan.
_MAX_REMAINDER = 2


class Forests:
    """The forests of one plan, and the scratch memory that the largest of them needs."""

    def __init__(self, arena: structs.Arena) -> None:
        self.n_rows = 0
        self.n_split_slots = 2
        self._arena = arena
        self._without_lanes: list[tuple[Sequence[Points], NDArray[np.void], Grove, Rows]] = []

    def add(self, forest: Forest, grids: Sequence[Points]) -> int:
        """The address of the part's struct."""
        bias, groves = groves_of(forest)
        records = np.zeros(len(groves), structs.GROVE)
        for index, grove in enumerate(groves):
            self._fill(records[index : index + 1], grove, grids)
        part = self._arena.record(
            structs.PART, head=0, bias=bias, n_groves=len(groves), groves=records
        )
        return self._arena.address(structs.PART, [part])

    def add_lanes(self) -> None:
        """Add the layouts for single events, which batches need not pay for.

        Kernels may be running: until a grove's pointer is set they walk it, for the same bits.
        """
        pending, self._without_lanes = self._without_lanes, []
        for _, of_stage in groupby(pending, lambda entry: id(entry[0])):
            grids, records, groves, rows = zip(*of_stage, strict=True)
            layouts = list(lanes.lanes_layouts(self._arena, groves, rows, grids[0]))
            time.sleep(0)  # passing the GIL is a fence: other cores see a layout before its pointer
            for record, address in zip(records, layouts, strict=True):
                record["lanes"] = address

    def _fill(self, record: NDArray[np.void], grove: Grove, grids: Sequence[Points]) -> None:
        columns, layouts = [], []
        if grove.tree_leaves.max() <= sliced.MAX_LEAVES and grove.remainder <= _MAX_REMAINDER:
            rows = rows_of(self._arena, [grove], grids)
            layout, n_slots = sliced.sliced_layout(self._arena, grove, rows)
            columns, layouts = rows.columns, [layout]
            self.n_rows = max(self.n_rows, int(rows.first_rows[-1]))
            self.n_split_slots = max(self.n_split_slots, n_slots)
            self._without_lanes.append((grids, record, grove, rows))
        record[0] = self._arena.record(
            structs.GROVE,
            **vars(grove),
            n_trees=len(grove.tree_leaves),
            n_columns=len(columns),
            columns=columns,
            sliced=layouts or 0,
            lanes=0,
        )
