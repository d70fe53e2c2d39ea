"""Imported Boosters against `Booster.predict`."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from pyqmap import QuantileMap, Target

BASE = {"objective": "quantile", "alpha": 0.5, "verbose": -1, "num_threads": 1}


def rows(size=3000, width=3, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(size, width))
    x[rng.random(x.shape) < 0.1] = 0
    y = np.sin(2 * x).sum(axis=1) + 2 * (x[:, 0] == 0) + rng.normal(size=size)
    holes = rng.random(x.shape) < missing
    return np.where(holes, np.nan, x), y + holes @ (-1.0) ** np.arange(width)


def trained(x, y, trees=20, dataset=None, **params):
    return lightgbm.train(BASE | params, lightgbm.Dataset(x, y, **(dataset or {})), trees)


def imported(booster, **arguments):
    arguments = {"x": [f"x{i}" for i in range(arguments.pop("width", 3))], "y": "y"} | arguments
    return QuantileMap.from_lightgbm([booster], [booster], [0.5], **arguments)


def probes(booster, x, dtype):
    """Ordinary rows, with one value moved onto or beside a threshold, or made special."""
    splits = booster.trees_to_dataframe().dropna(subset="threshold")[:1500]
    feature = np.array([booster.feature_name().index(n) for n in splits.split_feature], int)
    limits, tiny = np.finfo(dtype), float(np.float32(1e-35))
    special = [
        np.nan,
        np.inf,
        0.0,
        1e-35,
        tiny,
        np.nextafter(tiny, 1),
        1e-34,
        limits.max,
        limits.tiny,
    ]
    special = np.array([*special, *np.negative(special)] * 3, dtype)
    on = splits.threshold.to_numpy(float).clip(-1e38, 1e38).astype(dtype)
    values = np.concatenate(
        [on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf), special.repeat(x.shape[1])]
    )
    columns = np.concatenate([np.tile(feature, 3), np.tile(np.arange(x.shape[1]), len(special))])
    table = np.resize(x, (len(values), x.shape[1])).astype(dtype)
    table[np.arange(len(values)), columns] = values
    return np.concatenate([table, x[:600].astype(dtype)])


def early_stopped():
    (x, y), held_out = rows(), lightgbm.Dataset(*rows(seed=1))
    booster = lightgbm.train(
        BASE | {"learning_rate": 0.7},
        lightgbm.Dataset(x, y),
        200,
        valid_sets=[held_out],
        callbacks=[lightgbm.early_stopping(10, verbose=False)],
        keep_training_booster=True,
    )
    assert 0 < booster.best_iteration < booster.num_trees()
    return booster, x


def case(sample=None, scale=1.0, offset=0.0, **params):
    def train():
        x, y = rows(**(sample or {}))
        return trained(x, offset + scale * y, **params), x

    return train


CASES = {
    "default": case(),
    "NaN is missing": case({"missing": 0.1}),
    "zero is missing": case({"missing": 0.1}, zero_as_missing=True),
    "nothing is missing": case({"missing": 0.1}, use_missing=False),
    "single leaves": case(min_data_in_leaf=5000),
    "stumps": case(num_leaves=2, trees=300),
    "best iteration": early_stopped,
    "dart": case(boosting="dart", skip_drop=0),
    "rf": case(boosting="rf", bagging_fraction=0.5, bagging_freq=1),
    "hundreds of leaves": case({"missing": 0.05}, num_leaves=700, min_data_in_leaf=2, trees=3),
    "thousands of leaves": case(
        {"size": 9000}, num_leaves=3000, min_data_in_leaf=1, trees=2, objective="l2"
    ),
    "thousands of thresholds": case(
        {"width": 1, "size": 20_000},
        max_bin=8000,
        num_leaves=200,
        min_data_in_leaf=2,
        objective="l2",
        learning_rate=0.8,
    ),
    "40 features": case({"width": 40, "missing": 0.05}),
    "tiny units": case(scale=1e-12),
    "huge offset": case(offset=1e7),
}


@pytest.fixture(scope="module", params=CASES)
def booster_and_rows(request):
    return CASES[request.param]()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predictions(booster_and_rows, dtype, auto_backend):
    booster, x = booster_and_rows
    qmap, table = imported(booster, width=x.shape[1]), probes(booster, x, dtype)
    events = dict(zip(qmap.inputs, table.T, strict=False)) | {"y": np.zeros(len(table))}
    expected = booster.predict(table, num_threads=1)
    found = qmap.quantiles(events, "data")["y"][:, 0]
    assert_allclose(found, expected, rtol=1e-15, atol=1e-6 * max(expected.std(), 1e-300))
    # With one level, the nearest one is the prediction, and few events take their own kernel.
    for first in range(0, len(table), 9):
        few = {name: column[first : first + 9] for name, column in events.items()}
        singly = qmap.map_events(few, interpolation="nearest")["y"]
        assert_array_equal(singly, found[first : first + 9])


def test_a_whole_map_on_separate_datasets(backend):
    alphas = [0.9, 0.1, 0.5, 0.3, 0.7]  # unsorted, as the Boosters are
    sim, data = (
        [trained(*rows(500, missing=0.05, seed=side + i), alpha=a) for i, a in enumerate(alphas)]
        for side in (0, 10)
    )
    qmap = QuantileMap.from_lightgbm(sim, data, alphas, x=["a", "b", "c"], y="y")
    x, y = rows(2000, missing=0.05, seed=99)
    s, d = (
        reference.uncrossed(np.transpose([side[i].predict(x) for i in np.argsort(alphas)]))
        for side in (sim, data)
    )
    found = qmap.map_events(dict(zip("abc", x.T, strict=True), y=y), backend=backend)["y"]
    assert_allclose(found, list(map(reference.linear, y, s, d)), atol=1e-5)
    assert_array_equal(qmap.alphas, sorted(alphas))
    assert qmap.ranges is None


@pytest.fixture(scope="module")
def booster():
    return trained(*rows(), trees=3, dataset={"feature_name": ["x0", "x1", "x2"]})


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_model_files(booster, newline, tmp_path):
    (path := tmp_path / "model.txt").write_text(booster.model_to_string(), newline=newline)
    x, _ = rows()
    found = imported(path).quantiles(dict(zip(["x0", "x1", "x2"], x.T, strict=True)), "sim")
    assert_allclose(found["y"][:, 0], booster.predict(x), atol=1e-7)


def test_files_cut_short_are_refused(booster, tmp_path):
    text = booster.model_to_string()
    whole = range(
        text.index("end of trees") + 12, text.index("parameters:") + 11
    )  # as a bare model
    for length in set(range(0, text.index("end of parameters") + 16, 37)).difference(whole):
        (path := tmp_path / "model.txt").write_text(text[:length])
        with pytest.raises(ValueError, match=r"sim_boosters\[0\].*(cut short|not a LightGBM)"):
            imported(path)


@pytest.mark.parametrize(
    ("line", "first", "message"),
    [
        ("left_child", "0", "do not form a tree"),
        ("right_child", "99", "do not form a tree"),
        ("split_feature", "3", "feature that the model lacks"),
        ("threshold", "nan", "threshold is NaN"),
        ("leaf_value", "inf", "not finite"),
        ("num_leaves", str(2**40), "the limit is"),
    ],
)
def test_damaged_trees_are_refused(booster, tmp_path, line, first, message):
    before, _, after = booster.model_to_string().partition(f"\n{line}=")
    rest = after[len(after.split()[0]) :]
    (path := tmp_path / "model.txt").write_text(f"{before}\n{line}={first}{rest}")
    with pytest.raises(ValueError, match=message):
        imported(path)


def test_unsupported_features_are_refused_by_name():
    x, y = rows()
    codes = np.abs(2 * x).astype(int)
    frame = pd.DataFrame(codes).add_prefix("x").astype({"x1": "category"})
    for booster, name in [
        (trained(codes, y, dataset={"categorical_feature": [0]}), "categorical splits"),
        (trained(frame, y), "categorical"),
        (trained(x, y, objective="l2", linear_tree=True), "linear trees"),
        (trained(x, np.abs(y), objective="poisson"), "'poisson' has a link"),
        (trained(x, y, reg_sqrt=True), "sqrt' has a link"),
    ]:
        with pytest.raises(ValueError, match=name):
            imported(booster)


def test_mistakes_in_the_call_are_named(booster):
    names = {"x": ["x0", "x1", "x2"], "y": "y"}
    with pytest.raises(ValueError, match=r"trained with alpha=0.5, but alphas\[0\] is 0.4"):
        QuantileMap.from_lightgbm([booster], [booster], [0.4], **names)
    with pytest.raises(ValueError, match="data_boosters has 2 entries, but alphas has 1"):
        QuantileMap.from_lightgbm([booster], [booster] * 2, [0.5], **names)
    with pytest.raises(ValueError, match="give x in the Boosters' order"):
        imported(booster, x=["x1", "x0", "x2"])
    with pytest.raises(ValueError, match="has 3 features"):
        imported(booster, x=["x0", "x1"])
    with pytest.raises(ValueError, match="imported Boosters cannot model"):
        imported(booster, y=Target("y", atom=0))
    assert imported(booster, y=Target("y", bounds=(0, None))).targets[0].bounds == (0, None)
