"""Fuzz `QuantileMap.from_lightgbm`.

An input chooses a model that LightGBM wrote, and then edits its words, its lines or its bytes.
"""

import re
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import lightgbm
import numpy as np

with atheris.instrument_imports(include=["pyqmap"]):
    import accepted

    import pyqmap._training.boosters.imported

WORDS = [
    *map(str, [0, 1, 2, 3, 4, 6, 8, 10, -1, -2, -3, 255, 256, 131_073, 2**31, 2**64, 10**400]),
    *("nan", "inf", "-inf", "-0", "5e-324", "1e-35", "-1e-35", "1e149", "-1e150", "1e308", "1e999"),
    *("", "sqrt", "regression", "binary", "1_0", "0x1", "\0", "²", "9" * 5000),
]
LINES = ["average_output", "Tree=0", "end of trees", "is_linear=1", "[alpha: x]", "tree_sizes="]


def seeds():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 2)).round(1)
    y = x.sum(axis=1) + rng.normal(size=400)
    x[rng.random(x.shape) < 0.1] = np.nan
    for params in (
        {"num_leaves": 2},
        {"num_leaves": 5},
        {"num_leaves": 40, "min_data_in_leaf": 2, "zero_as_missing": True},
        {"min_data_in_leaf": 1000},
        {"num_leaves": 3, "boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1},
    ):
        params |= {"objective": "quantile", "alpha": 0.5, "verbose": -1, "num_threads": 1}
        text = lightgbm.train(params, lightgbm.Dataset(x, y), 3).model_to_string()
        yield re.sub(r"\[(?!alpha)\w+: .*\n", "", text)  # spend no edits on unread parameters


def pick(source, choices):
    return choices[source.ConsumeIntInRange(0, len(choices) - 1)]


def edit(source, lines):
    at = source.ConsumeIntInRange(0, len(lines) - 1)
    key, equals, value = lines[at].partition("=")
    words = value.split(" ")
    first, second = source.ConsumeIntListInRange(2, 0, len(words) - 1)
    match source.ConsumeIntInRange(0, 9):
        case 0:
            del lines[at]
            return
        case 1:
            lines.insert(at, pick(source, lines + LINES))
            return
        case 2:
            key = key[: source.ConsumeIntInRange(0, len(key))] + source.ConsumeUnicode(6)
        case 3:
            words[first], words[second] = words[second], words[first]
        case 4:
            words[first:second] = [pick(source, WORDS)]
        case 5:
            words = [pick(source, WORDS)] * len(words)
        case 6:
            words[first] = repr(source.ConsumeFloat())
        case 7:
            words[first] = source.ConsumeUnicode(6)
        case _:
            words[first] = pick(source, WORDS)
    lines[at] = key + equals + " ".join(words)


def try_one(data):
    source = atheris.FuzzedDataProvider(data)
    lines = pick(source, SEEDS).split("\n")
    for _ in range(source.ConsumeIntInRange(1, 6)):
        edit(source, lines)
    EDITED.write_bytes("\n".join(lines).encode(errors="surrogatepass"))
    sides = [EDITED, INTACT], [INTACT, EDITED]
    try:  # LightGBM's record of alpha has six digits, so both levels match it
        qmap = pyqmap.QuantileMap.from_lightgbm(*sides, [0.5, 0.500001], x=["a", "b"], y="y")
    except ValueError as error:
        message = str(error)
    else:
        return accepted.check(qmap)
    assert message.startswith("cannot import sim_boosters[0]"), message
    assert len(message) < 1000, message


SEEDS = list(seeds())

if __name__ == "__main__":
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as folder:
        EDITED, INTACT = Path(folder, "edited.txt"), Path(folder, "intact.txt")
        INTACT.write_text(SEEDS[0])
        atheris.Setup(sys.argv, try_one)
        atheris.Fuzz()
