"""Lay out the parts of a stage."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyqmap._engine import scan, sliced, structs
from pyqmap._engine.groves import Grove, groves_of
from pyqmap._engine.ranks import Points, Rows, rows_of
from pyqmap._model import Forest


class Parts:
    """The parts of one plan, and the scratch memory that the largest of them needs."""

    def __init__(self, arena: structs.Arena) -> None:
        self.n_rows = 0
        self.n_split_slots = 2
        self._arena = arena
        self._unscanned: list[tuple[NDArray[np.void], Grove, Rows]] = []

    def add(self, forest: Forest, grids: Sequence[Points]) -> int:
        """The address of the part's struct."""
        bias, groves = groves_of(forest)
        records = np.zeros(len(groves), structs.GROVE)
        for index, grove in enumerate(groves):
            self._fill(records[index : index + 1], grove, grids)
        part = self._arena.record(structs.PART, bias=bias, n_groves=len(groves), groves=records)
        return self._arena.address(structs.PART, [part])

    def add_scans(self) -> None:
        """Add the layouts for single events, which batches need not pay for.

        Kernels may be running: until a grove's pointer is set they walk it, for the same bits.
        """
        pending, self._unscanned = self._unscanned, []
        for record, grove, rows in pending:
            layout = scan.scan_layout(self._arena, grove, rows)
            record["scan"] = self._arena.address(structs.SCAN, [layout])

    def _fill(self, record: NDArray[np.void], grove: Grove, grids: Sequence[Points]) -> None:
        columns, layouts = [], []
        if grove.tree_leaves.max() <= sliced.MAX_LEAVES:
            rows = rows_of(self._arena, grove, grids)
            layout, n_slots = sliced.sliced_layout(self._arena, grove, rows)
            columns, layouts = rows.columns, [layout]
            self.n_rows = max(self.n_rows, int(rows.first_rows[-1]))
            self.n_split_slots = max(self.n_split_slots, n_slots)
            if grove.tree_leaves.max() <= scan.MAX_LEAVES:
                self._unscanned.append((record, grove, rows))
        record[0] = self._arena.record(
            structs.GROVE,
            **vars(grove),
            n_trees=len(grove.tree_leaves),
            n_columns=len(columns),
            columns=columns,
            sliced=layouts or 0,
            scan=0,
        )
