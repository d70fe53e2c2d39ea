"""The columns on which LightGBM splits, and its trees as trees in the inputs themselves."""

from collections.abc import Collection, Sequence

import lightgbm
import numpy as np

from pyqmap._model import Forest
from pyqmap._training.boosters.text import read_booster
from pyqmap._training.rows.bins import Codes, bin_codes, in_raw_units
from pyqmap._training.rows.sample import Floats

_Split = tuple[int, float, int, int]  # the input, the threshold, and the leaves to each side
_Tree = tuple[list[_Split], list[float]]  # its splits in preorder, and its leaves
_Spans = dict[int, tuple[int, int]]  # for each periodic input, a first bin and one past the last


class TreeColumns:
    """A column of bin numbers for each input, or two for a periodic one.

    Those two count the bins to the seam, and to a point a quarter of the way round, as a cosine and
    a sine would. So each split cuts out an arc, and the seam is a place like any other.
    """

    def __init__(self, thresholds: Sequence[Floats], periodic: Collection[int]) -> None:
        self.thresholds = thresholds
        self._rings = {f: len(thresholds[f]) + 1 for f in periodic if len(thresholds[f]) > 2}
        self._inputs = [*range(len(thresholds)), *self._rings]  # of each column
        self._code_of_bin: dict[int, Codes] = {}  # for the columns of periodic inputs
        for second, (first, count) in enumerate(self._rings.items(), start=len(thresholds)):
            bins = np.arange(count, dtype=np.uint16)
            self._code_of_bin[first] = np.minimum(bins, bins[::-1])
            self._code_of_bin[second] = np.roll(self._code_of_bin[first], count // 4)

    def codes(self, features: Floats) -> Codes:
        """`[column, row]`"""
        codes = bin_codes(features, self.thresholds)
        if self._rings:
            codes = codes[self._inputs]
        for column, code_of_bin in self._code_of_bin.items():
            codes[column] = code_of_bin[codes[column]]
        return codes

    def forest(self, booster: lightgbm.Booster) -> Forest:
        """The trees of a Booster that was trained on `codes`."""
        forest = read_booster(booster.model_to_string()).forest
        return in_raw_units(self._on_bins(forest) if self._rings else forest, self.thresholds)

    def _on_bins(self, forest: Forest) -> Forest:
        """The same function, with each split that cuts out an arc written as splits on bins."""

        def subtree(split: int, leaf: int, size: int, spans: _Spans) -> _Tree:
            """The one of `size` leaves from this split and leaf on, for events within `spans`."""
            if size == 1:
                return [], [forest.value[leaf]]
            column, threshold = int(forest.feature[split]), float(forest.threshold[split])
            n_left, feature = int(forest.left_leaves[split]), self._inputs[column]
            left, right = (split + 1, leaf, n_left), (split + n_left, leaf + n_left, size - n_left)
            if feature not in spans:
                return _joined(feature, threshold, subtree(*left, spans), subtree(*right, spans))
            first, end = spans[feature]
            goes_right = self._code_of_bin[column][first:end] > threshold
            changes = np.flatnonzero(np.diff(goes_right))
            if not len(changes):
                return subtree(*(right if goes_right[0] else left), spans)
            cut = first + int(changes[0]) + 1
            below = subtree(split, leaf, size, spans | {feature: (first, cut)})
            above = subtree(split, leaf, size, spans | {feature: (cut, end)})
            return _joined(feature, cut - 0.5, below, above)

        whole = {feature: (0, count) for feature, count in self._rings.items()}
        trees, leaf = [], 0
        for number, size in enumerate(forest.tree_leaves.tolist()):
            trees.append(subtree(leaf - number, leaf, size, whole))
            leaf += size
        splits = np.array([split for own, _ in trees for split in own]).reshape(-1, 4)
        feature, threshold, left, right = splits.T.copy()
        return Forest(
            np.array([len(leaves) for _, leaves in trees], np.int32),
            feature.astype(np.uint8),
            threshold,
            np.zeros(len(splits), np.uint8),
            left.astype(np.int32),
            right.astype(np.int32),
            np.concatenate([leaves for _, leaves in trees]),
        )


def _joined(feature: int, threshold: float, left: _Tree, right: _Tree) -> _Tree:
    root = feature, threshold, len(left[1]), len(right[1])
    return [root, *left[0], *right[0]], left[1] + right[1]
