"""Save a small map of each kind, with its results, for tests/compatibility.

Run it for each format number, and for each new kind. It never replaces a file, since those
stand for users' maps.
"""

from pathlib import Path

import lightgbm
import numpy as np

import pyqmap
from pyqmap._storage.container import FORMAT

FOLDER = Path(__file__).resolve().parents[1] / "tests/compatibility/maps"
ALPHAS, CONTROLS = [0.1, 0.3, 0.5, 0.7, 0.9], ["pt", "eta"]


def short(values):
    """With a mantissa of four bits."""
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.round(32 * mantissas), exponents - 5)


def sample(size, shift, seed):
    rng = np.random.default_rng(seed)
    pt, eta = rng.uniform(20, 80, size), rng.uniform(-2.5, 2.5, size)
    isolated = rng.random(size) < 0.3 + shift
    return {
        "pt": pt,
        "eta": eta,
        "energy": rng.normal((1 + shift / 4) * pt, 2 + abs(eta)),
        "score": rng.beta(2 + shift + pt / 40, 2),
        "isolation": np.where(isolated, 0, rng.exponential(pt / 40 + shift)),
        "tracks": rng.poisson(3 + 5 * shift + eta),
        "loss": rng.normal(size=size) - (rng.random(size) < 0.1) * rng.exponential(2 + eta**2),
        "tag": np.select(
            [(draw := rng.random(size)) < 0.1, draw < 0.2 + shift / 2, draw > 0.8 + eta / 20],
            [-2, -1, 0.3],
            np.minimum(rng.normal(0.7 + shift, 0.2, size) ** 2, 1),
        ),
        "peaked": np.where(
            rng.random(size) < 0.5 + 0.15 * eta * np.sign(pt - 50) - shift / 2,
            rng.normal(0, 0.003, size),
            rng.normal(shift + np.sin(eta * pt / 20), 0.5),
        ),
        "short": short(rng.gamma(4 + 5 * shift, 1, size)),
        "hits": np.where(rng.random(size) < 0.1 + shift / 2, 3.3, rng.poisson(4 + 5 * shift, size)),
        "era": (era := rng.choice(["2022", "2022EE", "2023"], size)),
        "phi": (phi := rng.uniform(-np.pi, np.pi, size)),
        "response": rng.normal(1 + shift * ((era == "2023") + np.cos(phi)), 0.1),
        "azimuth": (phi + rng.normal(shift, 0.3, size) + np.pi) % (2 * np.pi) - np.pi,
        "cone": (cone := rng.gamma(4 + 5 * shift, 1, size)),
        "core": cone * rng.beta(4, 2 + 5 * shift, size),
        "spread": rng.lognormal(0, 0.2 + shift / 4, size) * pt ** (1 + shift),
    }


def boosters(table):
    features = np.column_stack([table[name] for name in CONTROLS])
    params = {"objective": "quantile", "num_leaves": 6, "learning_rate": 0.5, "verbose": -1}
    datasets = (lightgbm.Dataset(features, table["energy"]) for _ in ALPHAS)
    return [lightgbm.train(params | {"alpha": a}, next(datasets), 5) for a in ALPHAS]


def maps():
    sim, data = sample(3000, 0.0, 0), sample(3000, 0.2, 1)

    def fit(y, x=CONTROLS, **options):
        return pyqmap.fit(sim, data, x=x, y=y, alphas=ALPHAS, seed=7, **options)

    sides, small = (boosters(sim), boosters(data)), pyqmap.SQR(hidden=(8, 8), steps=300)
    with_members = fit(["spread", "isolation"], replicas=2)
    return {
        "imported": pyqmap.QuantileMap.from_lightgbm(*sides, ALPHAS, x=CONTROLS, y="energy"),
        "shared": fit("energy"),
        "chain": fit([pyqmap.Target("score", bounds=(0, 1)), "isolation", "tracks"]),
        "network": fit(["energy", "isolation"], learner=small),
        "chain-tails": fit(["loss", pyqmap.Target("score", bounds=(0, 1)), "tracks"]),
        "chain-atoms": fit(["tag", "isolation"]),
        "network-tails": fit(["loss", "tag"], learner=small),
        "chain-warps": fit(["peaked", "short", pyqmap.Target("hits", atoms=[3.3])]),
        "network-warps": fit("peaked", learner=small),
        "shared-eras": fit("response", x=["pt", "era", "phi"]),
        "chain-frames": fit(["azimuth", "cone", "core"], x=["pt", "phi"]),
        "chain-members": with_members.with_variations({"half": with_members.scaled(0.5)}),
    }


def main():
    events, key = sample(60, 0.0, 2), np.arange(60)
    events["loss"][::2] *= np.geomspace(1, 300, 30)  # so that they reach every knot
    events["score"][::2] **= np.geomspace(1e-6, 30, 30)
    events["pt"][1::4] *= np.geomspace(1, 20, 15)  # beyond the rows
    for name, qmap in maps().items():
        (kind, dash, variant), version = name.partition("-"), f"-{FORMAT}"
        if (path := FOLDER / f"{kind}{version}{dash}{variant}.qmap").exists():
            continue
        results = {
            "events": {name: events[name] for name in qmap.inputs},
            "keyed": qmap.map_events(events, key=key),
            "keyless": qmap.map_events(events),
            "inverse": qmap.inverse().map_events(events, key=key),
            "cdf": qmap.cdf(events, "data"),
        }
        results |= {f"replica {i}": r.map_events(events) for i, r in enumerate(qmap.replicas)}
        results |= {f"variation {n}": v.map_events(events) for n, v in qmap.variations.items()}
        arrays = {f"{group}.{k}": v for group, table in results.items() for k, v in table.items()}
        qmap.save(path)
        np.savez_compressed(path.with_suffix(".npz"), **arrays)
        print(path.name, qmap)


if __name__ == "__main__":
    main()
