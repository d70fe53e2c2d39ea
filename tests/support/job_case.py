"""A job on jagged files of two formats, and its samples as selected by hand."""

from pathlib import Path

import awkward as ak
import numpy as np
from cli_support import CHEAP, jagged_photons, write

import pyqmap

JOB = """
x = ["logpt", "rho", "era"]
y = ["width", "iso"]
select = "Photon_pt > 35"
alphas = [0.1, 0.5, 0.9]
note = "Say \\"<b>\\" \\\\ \\u001b é"
output = "new.qmap"
bounds = { width = "0:" }

[column]
logpt = "log(Photon_pt)"
width = "Photon_width"
iso = "Photon_isolation / 2"

[cut]
narrow = "Photon_width < 1.5 && iso < 1 && Photon_pt > 40"

[[sim]]
files = "sim/a*.root"
weight = "0.5 * rho"
column = { era = 0 }

[[sim]]
files = ["sim/b.parquet"]
select = "event % 2 == 0"
column = { era = "1" }

[[data]]
files = "data.root"
column = { era = "event % 2" }
"""
TABLES = {
    "sim/a.root": jagged_photons(900),
    "sim/b.parquet": jagged_photons(1000),
    "data.root": jagged_photons(1500, "data"),
}


def write_job(monkeypatch):
    """In the folder job/. Its fits are made cheap."""
    learner = pyqmap.Trees(**CHEAP)
    monkeypatch.setattr(pyqmap, "Trees", lambda: learner)
    for name, table in TABLES.items():
        write(f"job/{name}", table)
    Path("job/j.toml").write_text(JOB, "utf-8")


def inputs(table, era):
    pt, iso = table["Photon_pt"], table["Photon_isolation"] / 2
    return {
        "logpt": np.log(pt),
        "rho": table["rho"],
        "era": era,
        "width": table["Photon_width"],
        "iso": iso,
    }


def by_hand():
    a, b, d = TABLES.values()

    def rows(table, era, weight, chosen=True):
        columns = ak.zip(inputs(table, era) | {"w": weight, "pt": table["Photon_pt"]})
        return ak.flatten(columns[(table["Photon_pt"] > 35) & chosen])

    sim = ak.concatenate([rows(a, 0, 0.5 * a["rho"]), rows(b, 1, 1.0, b["event"] % 2 == 0)])
    return sim, rows(d, d["event"] % 2, 1.0)


def results(path):
    qmap = path if isinstance(path, pyqmap.QuantileMap) else pyqmap.load(path)
    return {name: v.tolist() for name, v in qmap.map_events(by_hand()[0]).items()}
