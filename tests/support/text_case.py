"""Samples whose correction depends on an era that is given as text, and a map of them."""

from dataclasses import replace
from functools import cache

import numpy as np
from maps import random_stage

import pyqmap
from pyqmap._model import Model, resolved_control

# Not in sorted order. As numbers, "007" and "7" would be one, and "10" would follow them.
SHIFTS = {"2023": 0.7, "007": -0.8, "2022EE": -0.4, "7": 0.3, "10": 0.0, "été $x$ <b>": 1.1}
LABELS = tuple(sorted(SHIFTS))


def sample(side, size=6000, seed=0, shifts=SHIFTS):
    """The data, side 1, is the simulation moved by its era's shift."""
    rng = np.random.default_rng([seed, side])
    era = rng.choice(list(shifts), size)
    return {"era": era, "y": rng.normal(side * shifts_of(era, shifts), 0.5)}


def shifts_of(eras, shifts=SHIFTS):
    return np.array([shifts[era] for era in eras])


@cache
def fitted_map():
    return pyqmap.fit(sample(0), sample(1), x="era", y="y")


def built_maps(form="plain", labels=LABELS):
    """A random map of the inputs era, pt, y and z, and the same with numbers for its era."""
    rng = np.random.default_rng(0)
    stages = tuple(random_stage(rng, 2 + k, name, form=form) for k, name in enumerate("yz"))
    controls = resolved_control("era"), resolved_control("pt")
    plain = Model(controls, pyqmap.ALPHAS, stages)
    labelled = replace(plain, controls=(resolved_control("era", labels=labels), controls[1]))
    return pyqmap.QuantileMap(labelled), pyqmap.QuantileMap(plain)
