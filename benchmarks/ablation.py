"""What each ingredient of the default fit buys: `python benchmarks/ablation.py`.

Prints the table in docs/default-fit.md. Each ingredient is turned off in turn, on a problem of the
kind that it is there for. To do so this script reaches into private modules, as no user should.
"""

import argparse
import re
from contextlib import ExitStack
from functools import partial
from unittest import mock

import numpy as np
from accuracy import over_seeds
from hard_problems import DATA, PROBLEMS, SIM, Problem, response
from weights_and_counts import counts

import pyqmap
from pyqmap._training import constants
from pyqmap._training.rows.weights import counting
from pyqmap._training.start.transforms import transforms

ROWS = 20_000
USUAL = Problem(response)
BOUNDED = pyqmap.Target("y", bounds=(None, 3.8), atom=None)


def error(problem, seed, spoil=lambda table, rng: table, y="y"):
    rng = np.random.default_rng([seed, 1])
    sim, data = (spoil(problem.sample(ROWS, side, 2 * seed + side), rng) for side in (SIM, DATA))
    events = problem.sample(50_000, SIM, 9)
    x = [name for name in events if name not in ("y", "z")]
    qmap = pyqmap.fit(sim, data, x=x, y=y, sim_weight=sim.get("weight"), progress=False)
    return problem.error(events, qmap.map_events(events))["y"]


def steep_weights(table, rng):
    return table | {"weight": table["pt"] ** -4.0}


def twice(jitter, table, rng):
    """Each row twice, moved by `jitter` of each column's spread."""
    return {
        name: np.repeat(column, 2) + jitter * column.std() * rng.normal(size=2 * ROWS)
        for name, column in table.items()
    }


def rounded_controls(rng, size, side):
    controls = USUAL.controls(rng, size, side)
    return {name: 10 * np.round(controls[name] / 10) for name in ("pt", "rho")} | {
        name: np.round(controls[name]) for name in ("eta", "phi")
    }


def endcap(t, z, side):
    return response(t, z, side) + (np.abs(t["eta"]) > 1.48) * (4 + side)


class Saturated(Problem):
    """`response` cut off at 3.8. Errors are in the widths that it would have without that."""

    def widths(self, events):
        return USUAL.widths(events)


def saturated(t, z, side):
    return np.minimum(response(t, z, side), 3.8)


def three_controls(t, z, side):
    return z + 0.4 * side * t["eta"] * t["phi"] * np.tanh((t["rho"] - 24) / 5)


def gap(t, z, side):
    return response(t, z + 2 * (z > 0.5 - 0.3 * side), side)


MEASURES = {name: partial(error, problem) for name, problem in PROBLEMS.items()} | {
    "weights of pt⁻⁴": partial(error, USUAL, spoil=steep_weights),
    "each row twice, discrete controls": partial(
        error, Problem(response, rounded_controls), spoil=partial(twice, 0)
    ),
    "each row twice, jittered": partial(error, USUAL, spoil=partial(twice, 1e-4)),
    "a jump at the endcap": partial(error, Problem(endcap)),
    "a mass on a bound": partial(error, Saturated(saturated), y=BOUNDED),
    "a product of three controls": partial(error, Problem(three_controls)),
    "a gap between two peaks": partial(error, Problem(gap)),
    "a Poisson count (largest gap)": lambda seed: counts(1, seed)[1],
}


def nothing(*arguments):
    return None


def same_base(pool, model, *arguments):
    return model.base


def own_groups(features):
    return (np.arange(len(features)) % constants.GROUPS).astype(np.uint16)


STEPS = "shared.quantiles."
# Each ingredient has its problem, and what to replace in `pyqmap._training` to do without it.
INGREDIENTS = {
    "Balanced weights": ("weights of pt⁻⁴", {"rows.balanced": lambda w, _: counting(w)}),
    "Merged copies": ("each row twice, discrete controls", {"stage.merged": lambda s: s}),
    "Groups": ("each row twice, jittered", {"shared.pool.neighbour_groups": own_groups}),
    "1. The transform": ("score", {"shared.trial.transforms": lambda s: transforms(s)[:1]}),
    "1. Opened masses": ("a mass on a bound", {STEPS + "uncensored": lambda s, _: s}),
    "2. Interactions": ("interactions", {"constants.NEW_INTERACTIONS": 0}),
    "2. Several priors": ("narrow", {"constants.CURVE_PRIORS": (("rank", 1.0),) * 2}),
    "2. Joint slopes": ("12 controls", {"shared.posterior.Posterior.try_slopes": nothing}),
    "2. Edges": ("a jump at the endcap", {"constants.EDGE_HINT": np.inf}),
    "2. Edges placed between rows": ("a jump at the endcap", {"shared.search.place_edge": nothing}),
    "3. Trees": ("a product of three controls", {STEPS + "find_trees": nothing}),
    "4. Refinement": ("moving valley", {STEPS + "Refinement.run": nothing}),
    "4. Shapes": ("moving valley", {"constants.SHAPES": 0}),
    "4. Finer shapes on a grid": (
        "a Poisson count (largest gap)",
        {
            "constants.GRID_SMOOTHING": constants.SMOOTHING,
            "constants.GRID_SHAPES": constants.SHAPES,
        },
    ),
    "6. The exact base": ("a gap between two peaks", {STEPS + "exact_base": same_base}),
    "6. The shrunk gap": ("little data", {STEPS + "shrunk_base": lambda model, *_: model.base}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="", help="a regular expression that a name must match")
    rows, whole = parser.parse_args().rows, {}
    print("| Ingredient | Problem | With | Without |\n|---|---|---:|---:|")
    for name, (problem, replacements) in INGREDIENTS.items():
        if not re.search(rows, name):
            continue
        if problem not in whole:
            whole[problem] = over_seeds(MEASURES[problem])
        with ExitStack() as patches:
            for target, replacement in replacements.items():
                patches.enter_context(mock.patch(f"pyqmap._training.{target}", replacement))
            without = over_seeds(MEASURES[problem])
        print(f"| {name} | {problem} | {whole[problem]:.4f} | {without:.4f} |", flush=True)


if __name__ == "__main__":
    main()
