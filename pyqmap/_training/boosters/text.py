"""Read LightGBM's text format.

LightGBM's own reader can abort the interpreter on a damaged file, so it is never called.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import ZERO_BAND, Forest, Intervals, Missing
from pyqmap._model.limits import MAX_INPUTS, MAX_TREE_LEAVES

# Objectives whose prediction is the sum of the leaves, unless they carry the option `sqrt`.
_WITHOUT_LINK = {"quantile", "regression", "regression_l1", "huber", "fair", "mape", "custom"}

# A split's `decision_type`: bit 0 categorical, bit 1 default left, bits 2-3 none / zero / NaN.
_MISSING = {
    0: Missing.AS_ZERO,
    2: Missing.AS_ZERO,
    4: Missing.ZERO_RIGHT,
    6: Missing.ZERO_LEFT,
    8: Missing.NAN_RIGHT,
    10: Missing.NAN_LEFT,
}

_LINE = re.compile(r"[^\r\n]+")
_ALPHA = re.compile(r"\n\[alpha: (.*)\]")
_END = r"(-?(?:inf|\d+(?:\.\d+)?(?:e[-+]?\d+)?))"
_RANGE = re.compile(rf"\[{_END}:{_END}\]")

Fields = dict[str, str]
Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class BoosterText:
    """What a model file says."""

    forest: Forest
    feature_names: tuple[str, ...]
    alpha: float | None  # its level, if it is a quantile model that records one
    mean: float  # of the predictions on its training rows
    ranges: tuple[Intervals, ...]  # of each feature in those rows


def read_booster(text: str) -> BoosterText:
    """Parse `Booster.model_to_string()`, or raise a `ValueError` that says what is wrong."""
    check_start(text)
    body, end, footer = text.partition("\nend of trees")
    # LightGBM also writes models without parameters, once it has loaded one that had none.
    if not end or ("\nparameters:" in footer and "\nend of parameters" not in footer):
        raise ValueError("it is cut short; save or copy it again")
    # LightGBM replaces such columns by their codes, even where it then splits them as numbers.
    if "\npandas_categorical:[[" in footer:
        raise ValueError("categorical pandas columns are not supported; train on plain numbers")
    blocks = _blocks(body)
    header = next(blocks)
    try:
        _refuse_unsupported(header)
        if (n_features := header["feature_names"].count(" ") + 1) > MAX_INPUTS:
            raise ValueError(f"it has {n_features} features; the limit is {MAX_INPUTS}")
        forest, mean = _forest(blocks, n_features, "average_output" in header)
    except KeyError as error:
        raise ValueError(f"it is damaged: {error!s:.40} is missing or unknown") from None
    if len(header.get("tree_sizes", "").split()) not in (0, len(forest.tree_leaves)):
        raise ValueError("it is damaged: it does not hold the trees that its header counts")
    recorded = header.get("objective") == "quantile" and _ALPHA.search(footer)
    alpha = _numbers(float, {"alpha": recorded[1]}, "alpha", 1)[0] if recorded else None
    names = tuple(header["feature_names"].split(" "))
    return BoosterText(forest, names, alpha, mean, _ranges(header, n_features))


def check_start(text: str) -> None:
    """Refuse another kind of file by its first five characters."""
    if not text.startswith(("tree\n", "tree\r")):
        raise ValueError("it is not a LightGBM text model; write it with Booster.save_model")


def _blocks(body: str) -> Iterator[Fields]:
    """The header and then each tree, so that only one is held at a time."""
    block: Fields = {}
    for line in _LINE.finditer(body):
        key, _, value = line[0].partition("=")
        if key == "Tree":
            yield block
            block = {}
        block[key] = value
    yield block


def _ranges(header: Fields, n_features: int) -> tuple[Intervals, ...]:
    """LightGBM records `[least:greatest]`, except for a feature that it could not split."""
    entries = header.get("feature_infos", "").split(" ", n_features)
    if len(entries) != n_features:
        return (Intervals(),) * n_features
    found = map(_RANGE.fullmatch, entries)
    return tuple(Intervals.of([*map(float, own.groups())]) if own else Intervals() for own in found)


def _refuse_unsupported(header: Fields) -> None:
    objective = header.get("objective", "custom")
    if objective.partition(" ")[0] not in _WITHOUT_LINK or " sqrt" in objective:
        raise ValueError(
            f"its objective {objective!r:.80} has a link, which is not supported; "
            "train with objective='quantile' and without reg_sqrt"
        )
    if header["num_tree_per_iteration"] != "1":
        raise ValueError("multiclass models are not supported; train with objective='quantile'")


def _forest(trees: Iterable[Fields], n_features: int, averaged: bool) -> tuple[Forest, float]:
    """The forest, and the mean of its predictions on its training rows."""
    columns: dict[str, list[float]] = {name: [] for name in Forest.DTYPES}
    total = 0.0
    for tree in trees:
        share = _tree(tree)
        for name, values in share.items():
            columns[name] += values
        total += _mean_leaf(tree, len(share["value"]))
    if not all(0 <= feature < n_features for feature in columns["feature"]):
        raise ValueError("it is damaged: a split reads a feature that the model lacks")
    arrays = {name: np.array(columns[name], dtype) for name, dtype in Forest.DTYPES.items()}
    arrays["threshold"] = _outside_zero_band(arrays["threshold"])
    divisor = len(columns["tree_leaves"]) if averaged else 1
    arrays["value"] /= divisor
    return Forest(**arrays), total / divisor


def _tree(tree: Fields) -> Mapping[str, Sequence[float]]:
    """One tree's share of each array of a `Forest`."""
    if tree.get("is_linear", "0") != "0":
        raise ValueError("linear trees are not supported; train without linear_tree")
    if tree.get("num_cat", "0") != "0":
        raise ValueError("categorical splits are not supported; train without categorical_feature")
    [n_leaves] = _numbers(int, tree, "num_leaves", 1)
    if not 1 <= n_leaves <= MAX_TREE_LEAVES:
        raise ValueError(f"a tree has {n_leaves!s:.40} leaves; the limit is {MAX_TREE_LEAVES}")
    value = _numbers(float, tree, "leaf_value", n_leaves)
    if n_leaves == 1:
        return {"tree_leaves": [1], "value": value}
    feature, decision, left, right = (
        _numbers(int, tree, name, n_leaves - 1)
        for name in ("split_feature", "decision_type", "left_child", "right_child")
    )
    threshold = _numbers(float, tree, "threshold", n_leaves - 1)
    splits, leaves = _preorder(left, right)
    size = dict.fromkeys((~leaf for leaf in leaves), 1)
    for split in reversed(splits):
        size[split] = size[left[split]] + size[right[split]]
    return {
        "tree_leaves": [n_leaves],
        "feature": [feature[split] for split in splits],
        "threshold": [threshold[split] for split in splits],
        "missing": [_MISSING[decision[split]] for split in splits],
        "left_leaves": [size[left[split]] for split in splits],
        "right_leaves": [size[right[split]] for split in splits],
        "value": [value[leaf] for leaf in leaves],
    }


def _numbers(kind: type[Number], fields: Fields, name: str, count: int) -> list[Number]:
    words = fields[name].split(maxsplit=count)
    if len(words) != count:
        raise ValueError(f"it is damaged: {name} does not have {count} entries")
    try:
        return [kind(word) for word in words]
    except ValueError:
        raise ValueError(f"it is damaged: {name} has an entry that is no {kind.__name__}") from None


def _preorder(left: list[int], right: list[int]) -> tuple[list[int], list[int]]:
    """Splits and leaves in the order of a walk. A negative child is the leaf `~child`."""
    # With every node but the root a child exactly once, no walk from the root can loop.
    children = [*range(-len(left) - 1, 0), *range(1, len(left))]
    splits, leaves = [], []
    pending = [0] if sorted(left + right) == children else []
    while pending:
        node = pending.pop()
        if node < 0:
            leaves.append(~node)
        else:
            splits.append(node)
            pending += right[node], left[node]
    if len(splits) != len(left):
        raise ValueError("it is damaged: the splits of a tree do not form a tree")
    return splits, leaves


def _outside_zero_band(threshold: NDArray[np.float64]) -> NDArray[np.float64]:
    """Thresholds that send the whole of LightGBM's zero band where they send zero."""
    edge = np.where(threshold < 0, np.nextafter(-ZERO_BAND, -1), ZERO_BAND)
    return np.where(np.abs(threshold) <= ZERO_BAND, edge, threshold)


def _mean_leaf(tree: Fields, n_leaves: int) -> float:
    values = _numbers(float, tree, "leaf_value", n_leaves)
    try:
        counts = _numbers(int, tree, "leaf_count", n_leaves)
    except (KeyError, ValueError):  # predictions do not need the counts, so a file may lack them
        counts = [0]
    if not 1 <= min(counts) <= max(counts) < 2**63:
        counts = [1] * n_leaves
    return sum(value * count for value, count in zip(values, counts, strict=True)) / sum(counts)
