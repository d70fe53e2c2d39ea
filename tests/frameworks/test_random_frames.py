"""On random partitions, indexes, filters and merges, Dask's results are those of pandas."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from table_samples import OPTIONS, TARGETS, flat_events, quick_map

import pyqmap
from pyqmap._tables import read_sample

SIZE = 400
INDEXES = {
    "range": lambda rng: np.arange(SIZE),
    "sorted, repeated": lambda rng: np.sort(rng.integers(30, size=SIZE)),
    "unsorted": lambda rng: rng.permutation(SIZE),
    "unsorted, repeated": lambda rng: rng.integers(30, size=SIZE),
    "constant": lambda rng: np.zeros(SIZE, int),
}


def partitioned(table, rng, folder):
    """The table as a Dask dataframe, from one of several kinds of source."""
    count = int(rng.integers(1, 7))
    edges = [0, *np.sort(rng.integers(len(table), size=count - 1)), len(table)]
    parts = [table.iloc[edges[i] : edges[i + 1]] for i in range(count)]
    source = rng.choice(["pandas", "parts", "files"])
    if source == "pandas":  # with known divisions, if the index is sorted
        return dd.from_pandas(table, count, sort=table.index.is_monotonic_increasing)
    if source == "parts":
        return dd.from_delayed([dask.delayed(part) for part in parts], meta=table.iloc[:0])
    folder.mkdir()
    for number, part in enumerate(parts):  # the index of each file starts at 0
        part.to_parquet(folder / f"{number}.parquet", index=False)
    return dd.read_parquet(folder)


def random_frames(seed, folder):
    """The same rows in pandas and in Dask, after the same steps. `row` identifies them."""
    rng = np.random.default_rng(seed)
    index = INDEXES[rng.choice(list(INDEXES))](rng)
    table = pd.DataFrame(flat_events(SIZE) | {"row": rng.permutation(SIZE)}, index)
    table = table.assign(unused=0.0, run=rng.integers(40, size=SIZE))
    frame = partitioned(table, rng, folder / "events")
    steps = ["cut", "merge", "merge", "index", "sort", "repartition", "assign"]
    for number, step in enumerate(rng.choice(steps, rng.integers(4))):
        if step == "cut":
            name, least = [("pt", 28), ("weight", 1.1)][rng.integers(2)]
            table, frame = table[table[name] > least], frame[frame[name] > least]
        elif step == "merge":
            on, size = [("row", SIZE), ("run", 40)][rng.integers(2)]
            name = f"factor{number}"
            other = pd.DataFrame({on: rng.permutation(size), name: rng.uniform(1, 1.1, size)})
            how = str(rng.choice(["inner", "left"]))
            lazy = partitioned(other, rng, folder / name)
            table, frame = table.merge(other, how, on), frame.merge(lazy, how, on)
            if rng.random() < 0.5:  # an input from both sides of the merge
                table, frame = (own.assign(rho=own.rho * own[name]) for own in (table, frame))
        elif step == "index":
            frame = frame.assign(new=frame[rng.choice(["row", "run"])]).set_index("new")
        elif step == "sort":
            frame = frame.sort_values("run")
        elif step == "repartition":
            frame = frame.clear_divisions().repartition(npartitions=int(rng.integers(1, 9)))
        else:
            table, frame = (own.assign(pt=own.pt + 1) for own in (table, frame))
    return table.sort_values("row"), frame


def check_results(table, frame):
    qmap = quick_map()
    expected = qmap.map_events(table, key=table.row * 3)
    lazy = qmap.map_events(frame, key=frame.row * 3)

    found = frame.assign(**lazy).compute().sort_values("row")
    for name in TARGETS:
        assert_array_equal(found[name], expected[name])

    level = qmap.cdf(frame, "sim")["iso"]
    found = frame.assign(c=lazy["iso"], level=level)[["row", "c", "level"]].compute()
    assert_array_equal(found.sort_values("row").c, expected["iso"])
    assert_array_equal(found.sort_values("row").level, qmap.cdf(table, "sim")["iso"])

    passing = frame[lazy["width"] > 2].row.compute()
    assert sorted(passing) == list(table.row[expected["width"] > 2])


def check_samples(table, frame):
    names = ["row", "pt", "rho"]
    options = {"table_name": "sim", "weight_name": "sim_weight"}
    found = read_sample(frame, names, frame.weight * frame.rho, frame.run + 1, **options)
    order = np.argsort(found.columns["row"])
    for name in names:
        assert_array_equal(found.columns[name][order], table[name])
    assert_array_equal(found.weights[order], table.weight * table.rho)
    assert_array_equal(found.keys[0][order], table.run + 1)

    maps = [
        pyqmap.fit(own, table, y="width", sim_weight=2 * own.weight, threads=1, **OPTIONS)
        for own in (frame, table)
    ]
    assert pickle.dumps(maps[0]) == pickle.dumps(maps[1])


@pytest.mark.parametrize("seed", range(16))
def test_on_threads(seed, tmp_path):
    with dask.config.set(scheduler="threads", num_workers=2):
        frames = random_frames(seed, tmp_path)
        check_results(*frames)
        check_samples(*frames)


# On a cluster, Dask 2026.11 by itself hangs while it finds the divisions of seeds 102 and 103.
@pytest.mark.parametrize("seed", [100, 101, 104])
def test_on_a_cluster(client, seed, tmp_path):
    frames = random_frames(seed, tmp_path)
    check_results(*frames)
    check_samples(*frames)
