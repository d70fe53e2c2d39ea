"""For the tests of the command line: files made and read without its own code."""

import shlex
from pathlib import Path
from typing import NamedTuple

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import uproot

import pyqmap
from pyqmap._cli import main
from pyqmap._demo.photons import photons

CHEAP = {"shared": False, "n_estimators": 4, "num_leaves": 4}


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Shell:
    """Runs the command in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line):
        status = main(shlex.split(line))
        return Result(status, *self._capsys.readouterr())

    def ok(self, line):
        result = self(line)
        assert (result.status, result.err) == (0, ""), result
        return result.out

    def refused(self, line):
        """The one line of a refusal that leaves the working directory as it was."""
        before = contents()
        result = self(line)
        assert result.status == 2, result
        assert result.err.count("\n") == 1, result
        assert contents() == before
        return result.err


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def small_map(seed=0):
    """Inputs: pt, rho, width, and isolation, which has an atom."""
    sim, data = photons("sim", 2000, seed), photons("data", 2000, seed)
    learner = pyqmap.Trees(**CHEAP)
    return pyqmap.fit(
        sim,
        data,
        x=["pt", "rho"],
        y=["width", "isolation"],
        learner=learner,
        alphas=[0.1, 0.5, 0.9],
    )


def jagged_photons(n_events, side="sim"):
    """NanoAOD's layout, with `event` and `rho` for each event."""
    counts = np.random.default_rng(1).poisson(1.5, n_events).astype(np.uint32)
    objects, events = photons(side, int(counts.sum())), photons(side, n_events)
    table = {"event": events["event"].astype(np.uint64), "rho": events["rho"], "nPhoton": counts}
    names = "pt", "width", "isolation"
    return table | {f"Photon_{name}": ak.unflatten(objects[name], counts) for name in names}


JAGGED_COLUMNS = " ".join(f"--column {n}=Photon_{n}" for n in ("pt", "width", "isolation"))


def renamed(table):
    return {name.removeprefix("Photon_"): column for name, column in table.items()}


def write(path, table, tree="Events"):
    """A name that holds "rntuple" gives an RNTuple, and one that holds "awkward" its metadata."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        pd.DataFrame({name: _widened(values) for name, values in table.items()}).to_csv(
            path, index=False
        )
    elif "awkward" in path.name:
        ak.to_parquet(ak.Array(table), path)
    elif path.suffix == ".parquet":
        pq.write_table(pa.table({name: _arrow(values) for name, values in table.items()}), path)
    else:
        with uproot.recreate(path) as file:
            if "rntuple" in path.name:
                file.mkrntuple(tree, table)
            else:
                write_tree(file, tree, table)


def write_tree(file, name, table):
    """The columns ``Photon_*`` share the counter ``nPhoton``."""
    branches = {
        n: ak.Array(v) for n, v in table.items() if not n.startswith(("Photon_", "nPhoton"))
    }
    if photons := renamed({n: v for n, v in table.items() if n.startswith("Photon_")}):
        branches["Photon"] = ak.zip(photons)
    file.mktree(name, {n: v.type.content for n, v in branches.items()}).extend(branches)


def read(path):
    """``{column: list}``."""
    path = Path(path)
    if path.suffix == ".csv":
        return pd.read_csv(path).to_dict("list")
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict()
    with uproot.open(path) as file:
        (tree,) = file.values(filter_classname=["TTree", "ROOT::RNTuple"])
        return {name: tree[name].array().to_list() for name in tree.keys()}  # noqa: SIM118


def _widened(values):
    return values.astype(np.float64) if values.dtype == np.float32 else values


def _arrow(values):
    return ak.to_arrow(values, extensionarray=False) if isinstance(values, ak.Array) else values
