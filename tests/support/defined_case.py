"""A map that remembers how its inputs are defined, and tables of the columns behind them."""

from dataclasses import replace
from functools import cache

import numpy as np
from cli_support import CHEAP, jagged_photons

import pyqmap
from pyqmap._demo.photons import photons

DEFINITIONS = {"logpt": "log(Photon_pt)", "width": "Photon_width", "iso": "Photon_isolation / 2"}


def raw_events(n_events, jagged, side="sim"):
    if jagged:
        return jagged_photons(n_events, side)
    table = photons(side, n_events)
    own = {f"Photon_{name}": table[name] for name in ("pt", "width", "isolation")}
    return {"event": table["event"], "rho": table["rho"]} | own


def defined_by_hand(table):
    return {
        "logpt": np.log(table["Photon_pt"]),
        "rho": table["rho"],
        "width": table["Photon_width"],
        "iso": table["Photon_isolation"] / 2,
    }


def remembering(definitions):
    return pyqmap.QuantileMap(replace(_model(), provenance={"job": {"column": definitions}}))


def defined_map():
    return remembering(DEFINITIONS)


@cache
def _model():
    sim, data = (defined_by_hand(raw_events(2000, False, side)) for side in ("sim", "data"))
    options = {"learner": pyqmap.Trees(**CHEAP), "alphas": [0.1, 0.5, 0.9]}
    return pyqmap.fit(sim, data, x=["logpt", "rho"], y=["width", "iso"], **options)._model
