"""Add an error to a sum of a map, so that the sum takes no longer to evaluate than before."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyqmap._model import Forest, Network, Part, Sum, Term
from pyqmap._training import constants
from pyqmap._training.additive.export import joined
from pyqmap._training.rows.sample import Floats


class Error(NamedTuple):
    """A function of the inputs: the `bias` plus each of the `parts`."""

    bias: float
    parts: Sequence[Part]

    @staticmethod
    def total(errors: Sequence["Error"]) -> "Error":
        return Error(sum(own.bias for own in errors), [p for own in errors for p in own.parts])


def folded(total: Sum, error: Error, parts: list[Part]) -> Sum:
    """`total` with the `error` added within its link. The new parts join `parts`.

    The error's trees and the small forests of `total` become one forest, whose tables in the same
    inputs the kernel merges. An error in a network's head becomes a part of that head.
    """
    heads = [part for part in error.parts if isinstance(part, Network)]
    forests = [part for part in error.parts if isinstance(part, Forest)]
    of_error, terms = {_shape(tree) for forest in forests for tree in trees_of(forest)}, []
    for term in total.terms:
        part = parts[term.part]
        if heads and isinstance(part, Network):
            heads.append(replace(part, weight=part.weight * np.float32(term.coefficient)))
        elif forests and isinstance(part, Forest) and _is_worth_copying(part, of_error):
            forests.append(replace(part, value=part.value * term.coefficient))
        else:
            terms.append(term)
    if heads:
        terms.append(Term(len(parts)))
        parts.append(replace(heads[0], weight=np.sum([head.weight for head in heads], axis=0)))
    if forests:
        terms.append(Term(len(parts)))
        parts.append(_sum_of(forests))
    return Sum(total.bias + error.bias, tuple(terms), total.link)


def thresholds_of(parts: Sequence[Part]) -> dict[int, Floats]:
    """For each input that some forest reads, all of its thresholds."""
    forests = [part for part in parts if isinstance(part, Forest)]
    if not forests:
        return {}
    features = np.concatenate([forest.feature for forest in forests])
    thresholds = np.concatenate([forest.threshold for forest in forests])
    return {k: np.unique(thresholds[features == k]) for k in np.unique(features).tolist()}


def _is_worth_copying(forest: Forest, of_error: set[bytes]) -> bool:
    """A large forest stays the map's own, unless the error lies in the leaves of its trees."""
    most_trees, most_leaves = constants.FOLDED_FOREST
    if len(forest.tree_leaves) <= most_trees and len(forest.value) <= most_leaves:
        return True
    return _shape(trees_of(forest)[0]) in of_error


def _sum_of(forests: Sequence[Forest]) -> Forest:
    """One forest, in which trees with the same splits are one tree."""
    trees: dict[bytes, Forest] = {}
    for tree in (own for forest in forests for own in trees_of(forest)):
        known = trees.get(shape := _shape(tree))
        trees[shape] = replace(tree, value=known.value + tree.value) if known else tree
    return joined(list(trees.values()))


def trees_of(forest: Forest) -> list[Forest]:
    """Each tree as a forest of its own."""
    by_split = "feature", "threshold", "missing", "left_leaves", "right_leaves"
    trees, leaf = [], 0
    for number, size in enumerate(forest.tree_leaves.tolist()):
        splits = {name: getattr(forest, name)[leaf - number :][: size - 1] for name in by_split}
        trees.append(Forest(np.array([size], np.int32), value=forest.value[leaf:][:size], **splits))
        leaf += size
    return trees


def _shape(tree: Forest) -> bytes:
    splits = tree.feature, tree.threshold, tree.missing, tree.left_leaves
    return b"".join(array.tobytes() for array in splits)
