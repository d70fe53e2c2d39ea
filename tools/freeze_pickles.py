"""Pickle small maps and quantile models, with their results, for tests/compatibility.

Run it for each release: `PYTHONPATH=RELEASE:tests/support python tools/freeze_pickles.py`, where
RELEASE is that release's source tree. It never replaces a file, since those stand for users' own.
"""

import pickle

import numpy as np
from freeze_maps import ALPHAS, CONTROLS, FOLDER, sample
from own_network import Proportional

import pyqmap
from pyqmap._storage.container import FORMAT

SIM, DATA, HELD_OUT = sample(1000, 0.0, 0), sample(1000, 0.2, 1), sample(50, 0.0, 3)
EVENTS, SMALL = sample(30, 0.0, 2), pyqmap.SQR(hidden=(4, 4), steps=300)


def maps():
    options = {"x": CONTROLS, "y": ["energy", "isolation"], "alphas": ALPHAS, "seed": 7}
    return {
        "map-trees": pyqmap.fit(SIM, DATA, **options),
        "map-network": pyqmap.fit(SIM, DATA, learner=SMALL, **options),
    }


def models():
    def fit(y, learner):
        return pyqmap.fit_quantiles(SIM, x=CONTROLS, y=y, learner=learner, alphas=ALPHAS, seed=7)

    positive = pyqmap.Target("isolation", bounds=(0, None))
    plain = pyqmap.Trees(shared=False, n_estimators=3, num_leaves=4)
    own = pyqmap.SQR(network=Proportional(), steps=100)
    return {
        "model-trees": fit("energy", pyqmap.Trees()).conformalize(HELD_OUT),
        "model-bounded": fit(positive, pyqmap.Trees()),
        "model-plain": fit(positive, plain),
        "model-network": fit(positive, SMALL).conformalize(HELD_OUT),
        "model-own-network": fit(pyqmap.Target("energy", bounds=(25, 70)), own),
    }


def results(fitted):
    if isinstance(fitted, pyqmap.QuantileMap):
        events = {name: EVENTS[name] for name in fitted.inputs}
        found = fitted.map_events(events, key=np.arange(30))
    else:
        events = {name: EVENTS[name] for name in CONTROLS}
        found = {
            "fitted": fitted.predict(events),
            "between": fitted.predict(events, [0.77, 0.2]),
            "interval": fitted.interval(events, 0.6),
            "loss": fitted.history["loss"],
        }
    return {f"events.{name}": column for name, column in events.items()} | found


def main():
    folder = FOLDER.with_name("pickles")
    for name, fitted in (maps() | models()).items():
        if (path := folder / f"{name}-{FORMAT}.pickle").exists():
            continue
        path.write_bytes(pickle.dumps(fitted))
        np.savez_compressed(path.with_suffix(".npz"), **results(fitted))
        print(path.name, fitted)


if __name__ == "__main__":
    main()
