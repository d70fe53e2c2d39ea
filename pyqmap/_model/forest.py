"""A sum of regression trees, in a form that belongs to no kernel and no trainer."""

from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from pyqmap._model.limits import MAX_MAGNITUDE, MAX_TREE_LEAVES

ZERO_BAND = float(np.float32(1e-35))  # LightGBM reads any value this small as zero


class Missing(IntEnum):
    """Where a split sends a missing value. `ZERO_*` also count `|value| <= ZERO_BAND` as one."""

    AS_ZERO = 0
    NAN_LEFT = 1
    NAN_RIGHT = 2
    ZERO_LEFT = 3
    ZERO_RIGHT = 4


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose leaves add up.

    Trees follow one another in every array. A tree lists its splits in preorder and its leaves
    from left to right, and each split counts the leaves below its two children. So the left child
    of split `i` is split `i + 1`, the right child is split `i + left_leaves[i]`, a count of 1
    means a leaf, and a cycle cannot be written down. An event goes right if its value of
    `feature` is greater than `threshold`.
    """

    tree_leaves: NDArray[np.int32]  # for each tree
    feature: NDArray[np.uint8]  # for each split: an index into the stage's inputs
    threshold: NDArray[np.float64]
    missing: NDArray[np.uint8]
    left_leaves: NDArray[np.int32]
    right_leaves: NDArray[np.int32]
    value: NDArray[np.float64]  # for each leaf

    DTYPES: ClassVar = {
        "tree_leaves": np.int32,
        "feature": np.uint8,
        "threshold": np.float64,
        "missing": np.uint8,
        "left_leaves": np.int32,
        "right_leaves": np.int32,
        "value": np.float64,
    }

    def __post_init__(self) -> None:
        for name, dtype in self.DTYPES.items():
            array = getattr(self, name)
            if array.dtype != dtype or array.ndim != 1:
                raise ValueError(f"a forest's {name} is not a vector of {dtype.__name__}")
            array.setflags(write=False)
        self._check_sizes()
        self._check_shape()
        if np.isnan(self.threshold).any():
            raise ValueError("a threshold is NaN")
        if not (np.abs(self.value) <= MAX_MAGNITUDE).all():
            raise ValueError(f"a leaf is not finite, or exceeds {MAX_MAGNITUDE}")
        if (self.missing > max(Missing)).any():
            raise ValueError("a split has an unknown rule for missing values")

    @property
    def n_inputs(self) -> int:
        """How many of the stage's inputs, from the first, the forest needs."""
        return int(self.feature.max()) + 1 if len(self.feature) else 0

    @property
    def reach(self) -> float:
        """A bound on the size of the forest's value, for any input."""
        return float(np.abs(self.value).cumsum()[-1])

    def _check_sizes(self) -> None:
        if not len(self.tree_leaves):
            raise ValueError("a forest has no trees")
        if self.tree_leaves.min() < 1 or self.tree_leaves.max() > MAX_TREE_LEAVES:
            raise ValueError(f"a tree has no leaves, or more than {MAX_TREE_LEAVES}")
        leaves = int(self.tree_leaves.sum(dtype=np.int64))
        by_split = self.feature, self.threshold, self.missing, self.left_leaves, self.right_leaves
        splits = leaves - len(self.tree_leaves)
        if len(self.value) != leaves or any(len(array) != splits for array in by_split):
            raise ValueError("a forest's arrays disagree in length")

    def _check_shape(self) -> None:
        """Each root must count its tree's leaves, and each other split what its parent says."""
        left, right = self.left_leaves.astype(np.int64), self.right_leaves.astype(np.int64)
        size, split = left + right, np.arange(len(left))
        grown = self.tree_leaves[self.tree_leaves > 1]
        roots = np.cumsum(grown - 1) - (grown - 1)
        if not (
            ((left >= 1) & (right >= 1) & (split + size - 1 <= len(split))).all()
            and (size[roots] == grown).all()
            and (size[split[left > 1] + 1] == left[left > 1]).all()
            and (size[(split + left)[right > 1]] == right[right > 1]).all()
        ):
            raise ValueError("the leaf counts of a forest's splits do not form trees")
