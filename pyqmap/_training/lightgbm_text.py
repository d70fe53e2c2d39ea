"""Read LightGBM's text format.

LightGBM's own reader can abort the interpreter on a damaged file, so it is never called.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import ZERO_BAND, Forest, Missing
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

Fields = dict[str, str]


@dataclass(frozen=True)
class BoosterText:
    """What a model file says."""

    forest: Forest
    feature_names: tuple[str, ...]
    alpha: float | None  # its level, if it is a quantile model that records one
    mean: float  # of the predictions on its training rows


def read_booster(text: str) -> BoosterText:
    """Parse `Booster.model_to_string()`, or raise a `ValueError` that says what is wrong."""
    header, trees, parameters = _sections(text)
    try:
        _refuse_unsupported(header, trees)
        names = tuple(header["feature_names"].split(" "))
        if len(names) > MAX_INPUTS:
            raise ValueError(f"it has {len(names)} features; the limit is {MAX_INPUTS}")
        if len(header.get("tree_sizes", "").split()) not in (0, len(trees)):
            raise ValueError("it is damaged: it does not hold the trees that its header counts")
        divisor = len(trees) if "average_output" in header else 1
        forest = _forest(trees, len(names), divisor)
        mean = sum(map(_mean_leaf, trees)) / divisor
    except KeyError as error:
        raise ValueError(f"it is damaged: {error} is missing or unknown") from None
    except (IndexError, OverflowError):
        raise ValueError("it is damaged: an index in a tree is out of range") from None
    recorded = header.get("objective") == "quantile" and "alpha" in parameters
    return BoosterText(forest, names, float(parameters["alpha"]) if recorded else None, mean)


def _sections(text: str) -> tuple[Fields, list[Fields], Fields]:
    lines = [line.strip("\r") for line in text.split("\n")]
    if lines[0] != "tree":
        raise ValueError("it is not a LightGBM text model; write it with Booster.save_model")
    if "end of trees" not in lines or "end of parameters" not in lines:
        raise ValueError("it is cut short; save or copy it again")
    # LightGBM replaces such columns by their codes, even where it then splits them as numbers.
    if any(line.startswith("pandas_categorical:[[") for line in lines[-3:]):
        raise ValueError("categorical pandas columns are not supported; train on plain numbers")
    end = lines.index("end of trees")
    blocks: list[Fields] = [{}]
    for line in lines[1:end]:
        key, _, value = line.partition("=")
        if key == "Tree":
            blocks.append({})
        blocks[-1][key] = value
    settings = (line[1:-1].partition(": ") for line in lines[end:] if line.startswith("["))
    return blocks[0], blocks[1:], {key: value for key, _, value in settings}


def _refuse_unsupported(header: Fields, trees: list[Fields]) -> None:
    objective = header.get("objective", "custom")
    name, *options = objective.split(" ")
    if name not in _WITHOUT_LINK or "sqrt" in options:
        raise ValueError(
            f"its objective {objective!r} has a link, which is not supported; "
            "train with objective='quantile' and without reg_sqrt"
        )
    if header["num_tree_per_iteration"] != "1":
        raise ValueError("multiclass models are not supported; train with objective='quantile'")
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise ValueError("linear trees are not supported; train without linear_tree")
    if any(tree.get("num_cat", "0") != "0" for tree in trees):
        raise ValueError("categorical splits are not supported; train without categorical_feature")


def _forest(trees: list[Fields], n_features: int, divisor: int) -> Forest:
    columns: dict[str, list[float]] = {name: [] for name in Forest.DTYPES}
    for tree in trees:
        for name, values in _tree(tree).items():
            columns[name] += values
    if not all(0 <= feature < n_features for feature in columns["feature"]):
        raise ValueError("it is damaged: a split reads a feature that the model lacks")
    arrays = {name: np.array(columns[name], dtype) for name, dtype in Forest.DTYPES.items()}
    arrays["threshold"] = _outside_zero_band(arrays["threshold"])
    arrays["value"] /= divisor
    return Forest(**arrays)


def _tree(tree: Fields) -> dict[str, list[float]]:
    """One tree's share of each array of a `Forest`."""
    n_leaves = int(tree["num_leaves"])
    if not 1 <= n_leaves <= MAX_TREE_LEAVES:
        raise ValueError(f"a tree has {n_leaves} leaves; the limit is {MAX_TREE_LEAVES}")
    value = [float(word) for word in _words(tree, "leaf_value", n_leaves)]
    if n_leaves == 1:
        return {"tree_leaves": [1], "value": value}
    feature, decision, left, right = (
        [int(word) for word in _words(tree, name, n_leaves - 1)]
        for name in ("split_feature", "decision_type", "left_child", "right_child")
    )
    threshold = _words(tree, "threshold", n_leaves - 1)
    splits, leaves = _preorder(left, right)
    size = dict.fromkeys((~leaf for leaf in leaves), 1)
    for split in reversed(splits):
        size[split] = size[left[split]] + size[right[split]]
    return {
        "tree_leaves": [n_leaves],
        "feature": [feature[split] for split in splits],
        "threshold": [float(threshold[split]) for split in splits],
        "missing": [_MISSING[decision[split]] for split in splits],
        "left_leaves": [size[left[split]] for split in splits],
        "right_leaves": [size[right[split]] for split in splits],
        "value": [value[leaf] for leaf in leaves],
    }


def _words(tree: Fields, name: str, count: int) -> list[str]:
    words = tree[name].split()
    if len(words) != count:
        raise ValueError(f"it is damaged: a tree's {name} has {len(words)} entries, not {count}")
    return words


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


def _mean_leaf(tree: Fields) -> float:
    values = [float(word) for word in tree["leaf_value"].split()]
    counts = [int(word) for word in tree.get("leaf_count", "").split()]
    if len(counts) != len(values) or min(counts) < 1:
        counts = [1] * len(values)
    return sum(value * count for value, count in zip(values, counts, strict=True)) / sum(counts)
