"""Random groups of rows that keep near copies of an event together.

Noise is measured from the sums of groups, and whole groups are held out. So an event that was
reused with slightly different values counts once, and learning it by heart gains a fit nothing on
the held-out rows.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from pyqmap._training import constants
from pyqmap._training.rows.cells import bins_of
from pyqmap._training.rows.hashes import Hashes, row_hashes
from pyqmap._training.rows.sample import Floats, Groups


class _Cut(NamedTuple):
    """Cells of the inputs, and those of them that are crowded."""

    thresholds: dict[int, Floats]  # for each input that varies
    crowded: Hashes = np.empty(0, np.uint64)

    def cells(self, features: Floats) -> Hashes:
        cells = np.zeros(len(features), np.uint64)
        for feature, thresholds in self.thresholds.items():
            cells = cells * np.uint64(0x9E3779B97F4A7C15) + bins_of(
                thresholds, features[:, feature]
            )
        return row_hashes([cells >> np.uint64(32), cells & np.uint64(0xFFFFFFFF)])


class Grouping(NamedTuple):
    """Gives each row its group, from its inputs.

    The inputs are cut into about as many cells as there are rows, and all rows of a cell get the
    same group. Correlated inputs crowd some cells, which are cut again. Where many rows have
    exactly the same inputs and are no copies (see `_masses`), each gets a group by its own id.
    """

    cuts: Sequence[_Cut]  # from coarse to fine; none if the inputs have few combinations
    masses: Hashes  # of the inputs that many rows have

    @classmethod
    def of(
        cls, features: Floats, values: Floats, rows: float, discrete: Collection[int] = ()
    ) -> Self:
        """From a pilot's inputs and target, for a sample of so many `rows`.

        Separate events share the values of the `discrete` inputs, however many those are.
        """
        ordered = {k: np.sort(column) for k, column in enumerate(features.T) if np.ptp(column) > 0}
        distinct = [int(np.count_nonzero(np.diff(column))) + 1 for column in ordered.values()]
        enough = min(constants.CONTINUOUS_VALUES, constants.DISTINCT_SHARE * len(features))
        others = (count for k, count in zip(ordered, distinct, strict=True) if k not in discrete)
        if max(others, default=0) <= enough and not _is_sparse(features, distinct):
            return cls([], np.empty(0, np.uint64))
        cuts, crowded, slices = list[_Cut](), features, _slices(distinct, rows)
        while len(crowded):
            slices = min(slices, len(features), 2**16 - 1)
            cut = _Cut({k: _thresholds(column, slices) for k, column in ordered.items()})
            cells = cut.cells(crowded)
            cuts.append(cut._replace(crowded=_crowded(cells)))
            crowded = crowded[np.isin(cells, cuts[-1].crowded)]
            if slices == min(len(features), 2**16 - 1):
                break
            slices *= constants.FINER_CELLS
        return cls(cuts, _masses(features, values) if len(crowded) else np.empty(0, np.uint64))

    def __call__(self, features: Floats, ids: Hashes) -> Groups:
        cells, rows = ids.copy(), np.arange(len(ids))
        for cut in self.cuts:
            cells[rows] = cut.cells(features if len(rows) == len(ids) else features[rows])
            rows = rows[np.isin(cells[rows], cut.crowded)]
        if len(self.masses):
            rows = rows[np.isin(row_hashes([*features[rows].T]), self.masses)]
            cells[rows] = ids[rows]
        return (cells % np.uint64(constants.GROUPS)).astype(np.uint16)


def copies_in(by_group: Floats, squares: Floats) -> Floats:
    """How many rows count as one event, from the groups' sums of some number with a mean of 0.

    `squares` is the sum of that number's squares over the rows.
    """
    return np.asarray(np.maximum(np.square(by_group).sum(axis=-1) / np.maximum(squares, 1e-200), 1))


def _is_sparse(features: Floats, distinct: Sequence[int]) -> bool:
    """Whether discrete inputs have so many combinations that a fit must predict one from others."""
    if len(distinct) < 2:
        return False
    return len(np.unique(row_hashes([*features.T]))) > constants.SPARSE_TABLE * sum(distinct)


def _crowded(cells: Hashes) -> Hashes:
    distinct, counts = np.unique(cells, return_counts=True)
    return np.asarray(distinct[counts > constants.MAX_COPIES])


def _masses(features: Floats, values: Floats) -> Hashes:
    """The hashes of the inputs that many separate events have.

    More than MAX_COPIES rows may still be a few events that are repeated often. They are taken for
    that if the usual inputs have many rows too, and if they hold few of the target's values.
    """
    hashes = row_hashes([*features.T])
    distinct, index, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    is_crowded = counts > constants.MAX_COPIES
    may_be_copies = is_crowded & (counts <= constants.MAX_COPIES * np.median(counts))
    rows = may_be_copies[index]
    pairs = np.unique(np.column_stack([index[rows], values[rows]]), axis=0)
    n_values = np.bincount(pairs[:, 0].astype(np.intp), minlength=len(distinct))
    usual = len(np.unique(values[: constants.MAX_COPIES]))  # a pilot's order is random
    are_copies = may_be_copies & (n_values < constants.COPIES_VALUES * usual)
    return np.asarray(distinct[is_crowded & ~are_copies])


def _thresholds(ordered: Floats, slices: int) -> Floats:
    """Thresholds that cut sorted values into `slices` of about equal rows.

    Each lies in a gap of at least half the usual width, since a narrower one may part near copies.
    """
    reach = max(constants.MAX_COPIES, len(ordered) // 100)
    padded = np.pad(ordered, reach, mode="reflect", reflect_type="odd")
    usual = (padded[2 * reach :] - padded[: -2 * reach]) / (2 * reach)
    gaps = np.append(np.diff(ordered), np.inf)
    wide = np.flatnonzero(gaps > usual / 2)
    last = np.unique(wide[np.searchsorted(wide, np.arange(1, slices) * len(ordered) // slices)])
    return np.asarray(ordered[last] + gaps[last] / 2)


def _slices(distinct: Sequence[int], cells: float) -> int:
    """How many slices of each input make `cells`, if none has more than its `distinct` values."""
    fewest, *others = sorted(distinct)
    even: float = cells ** (1 / len(distinct))
    if others and fewest < even:  # that input cannot be cut so finely, so the others make up for it
        return _slices(others, cells / fewest)
    return math.ceil(even)
