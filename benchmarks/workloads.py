"""The Boosters and events that the speed benchmarks map. Training is cached in build/."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from shared_material import problems

import pyqmap
from pyqmap._demo.photons import photons

CACHE = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
SIM, DATA = 0, 1


@dataclass(frozen=True)
class Workload:
    """2 × 21 LightGBM quantile Boosters for the target `y`."""

    name: str
    sample: Callable  # (size, side, seed) -> table
    controls: list
    rows: int
    trees: int = 100
    params: dict = field(default_factory=dict)
    own_datasets: bool = False  # each Booster bins its own half of the rows
    rival_levels: range = range(21)  # rivals are timed on these, as lleaves is slow to compile

    def model_files(self, side):
        folder = CACHE / self.name
        paths = [folder / f"{side}-{level}.txt" for level in range(len(pyqmap.ALPHAS))]
        if not all(path.exists() for path in paths):
            folder.mkdir(parents=True, exist_ok=True)
            for path, booster in zip(paths, self._train(side), strict=True):
                booster.save_model(path)
        return paths

    def rival_files(self):
        files = self.model_files(SIM), self.model_files(DATA)
        return [side[level] for side in files for level in self.rival_levels]

    def qmap(self):
        files = self.model_files(SIM), self.model_files(DATA)
        return pyqmap.QuantileMap.from_lightgbm(*files, pyqmap.ALPHAS, x=self.controls, y="y")

    def events(self, size):
        table = self.sample(size, SIM, 9)
        return {name: table[name] for name in [*self.controls, "y"]}

    def features(self, table):
        return np.column_stack([table[name] for name in self.controls])

    def _train(self, side):
        import lightgbm

        table = self.sample(self.rows, side, side)
        features, rng = self.features(table), np.random.default_rng(side)
        for alpha in pyqmap.ALPHAS:
            rows = rng.random(self.rows) < 0.5 if self.own_datasets else slice(None)
            params = {"objective": "quantile", "alpha": alpha, "verbose": -1} | self.params
            dataset = lightgbm.Dataset(features[rows], table["y"][rows])
            yield lightgbm.train(params, dataset, self.trees)


def smooth(size, side, seed):
    """The reference problem or, where that is absent, the demo's photons."""
    if problems():
        return problems().smooth.sample(size, side, seed)
    table = photons("data" if side else "sim", size, seed)
    return table | {"y": table["width"]}


def _many_controls(count, missing=0.0):
    """A skewed target whose centre and width depend on every control."""
    mixing = np.random.default_rng(count).normal(size=(3, count)) / np.sqrt(count)

    def sample(size, side, seed):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((count, size), np.float32)
        a, b, c = mixing @ x
        noise = np.sinh(np.arcsinh(rng.standard_normal(size)) + 0.3)
        y = np.sin(2 * a) + b * c + 0.2 * side * (1 + a) + np.exp(0.3 * b + 0.1 * side) * noise
        x[rng.random(x.shape, np.float32) < missing] = np.nan
        return {f"x{index}": column for index, column in enumerate(x)} | {"y": y}

    return {"sample": sample, "controls": [f"x{index}" for index in range(count)]}


STANDARD = Workload("standard", smooth, ["pt", "eta", "phi", "rho"], rows=200_000)
PRODUCTION = Workload(
    "production",
    **_many_controls(9),
    rows=50_000,
    trees=500,
    params={"max_depth": 5, "num_leaves": 32},
    rival_levels=range(3, 21, 7),
)
LARGE_TREES = Workload(
    "large trees",
    **_many_controls(20, missing=0.05),
    rows=60_000,
    params={"num_leaves": 255},
    own_datasets=True,
    rival_levels=range(3, 21, 7),
)
WORKLOADS = {workload.name: workload for workload in (STANDARD, PRODUCTION, LARGE_TREES)}


def saved_maps(size):
    """`{name: (path, events)}` of the standard workload, and of the fits that release.py keeps."""
    STANDARD.qmap().save(CACHE / "standard.qmap")
    found = {"standard": (CACHE / "standard.qmap", STANDARD.events(size))}
    for name in "smooth", "showers":
        if (path := CACHE / f"{name}.qmap").exists():
            found[f"`{name}`"] = path, getattr(problems(), name).sample(size, SIM, 9)
    return found
