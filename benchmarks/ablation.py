"""What each ingredient of the default fit buys: `python benchmarks/ablation.py`.

Prints the table in docs/accuracy.md. Each ingredient is turned off in turn, on a problem of the
kind that it is there for. To do so this script reaches into private modules, as no user should.
"""

import argparse
import re
from contextlib import ExitStack
from unittest import mock

import numpy as np
from ablation_problems import MEASURES
from accuracy import over_seeds

from pyqmap._training import constants
from pyqmap._training.shapes.base import exact_base
from pyqmap._training.start.transforms import formulas
from pyqmap._training.tails import FittedTails


def nothing(*arguments):
    return None


def around_the_fitted_base(rows, model, shares):
    """The measured neighbours of each level, moved so that the level stays as it was fitted."""
    measured = exact_base(rows, model, shares)
    return measured + (model.base - measured[..., 1])[..., None]


def unchanged(first, *arguments):
    return first


def own_groups(grouping, features, ids):
    return (ids % constants.GROUPS).astype(np.uint16)


def no_limits(sources, *arguments):
    return np.full((len(sources), 2), np.nan)


NO_NETWORK = {"constants.NETWORK_PRICE": np.inf, "constants.NETWORK_HINT": np.inf}
NO_TREES = {"trees.default.find_trees": nothing}
# Each row has a step, an ingredient, a problem, and what to replace in `pyqmap._training`.
INGREDIENTS = [
    ("Rows", "Balanced weights", "Weights of pt⁻⁴", {"constants.BALANCE_ROUNDS": 0}),
    (
        *("Rows", "Merged copies", "Each of 300 rows 30 times, with discrete controls"),
        {"rows.tables.merged": unchanged},
    ),
    ("Rows", "Groups", "Each row twice, jittered", {"stage.Grouping.__call__": own_groups}),
    ("Atoms", "Spikes", "A spike within the range (KS)", {"ranges.atoms._spikes": lambda *_: []}),
    ("Atoms", "All of them", "Two sentinels (KS)", {"ranges.resolve.find_atoms": lambda *_: []}),
    ("1", "The logarithm", "score", {"start.trial.formulas": lambda s: formulas(s)[:1]}),
    ("1", "The warp", "A narrow peak (KS)", {"start.trial.Trials._try_warp": nothing}),
    (
        "1",
        "Limits",
        "A hard limit (% of results beyond it)",
        {"start.trial.find_limits": no_limits, "stage.with_limits": lambda stage, *_: (stage, [])},
    ),
    ("1", "Opened masses", "A mass on a bound", {"start.trial.uncensored": unchanged}),
    ("1", "Blurred masses", "A constant in one endcap", {"start.trial.blurred": unchanged}),
    ("2", "Interactions", "interactions", {"constants.NEW_INTERACTIONS": 0}),
    ("2", "Several priors", "narrow", {"constants.CURVE_PRIORS": (("rank", 1.0),) * 2}),
    ("2", "Joint slopes", "12 controls", {"additive.posterior.Posterior.try_slopes": nothing}),
    ("2", "Edges", "A jump at the endcap", {"constants.EDGE_HINT": np.inf}),
    (
        *("2", "Edges placed between rows", "A jump at the endcap"),
        {"additive.search.place_edges": nothing},
    ),
    (
        *("2", "Leaps", "Ten flagged rows that lie far off"),
        {"additive.location_scale.leap": nothing},
    ),
    ("3", "Trees", "A product of three controls", NO_TREES),
    ("4", "Refinement", "moving valley", {"shapes.refinement.Refinement.run": nothing}),
    ("4", "Shapes", "moving valley", {"constants.SHAPES": 0}),
    (
        *("4", "Finer shapes on a grid", "A Poisson count (largest gap)"),
        {
            "constants.GRID_SMOOTHING": constants.SMOOTHING,
            "constants.GRID_SHAPES": constants.SHAPES,
        },
    ),
    ("5", "The network", "A product of three controls", NO_NETWORK),
    (
        *("5", "Its shrunk differences", "The same product in both samples"),
        {"flexible.training._with_shrunk_differences": unchanged},
    ),
    (
        *("7", "The exact base", "A gap between two peaks"),
        {"shapes.measured.exact_base": around_the_fitted_base},
    ),
    (
        *("7", "The shrunk gap", "little data"),
        {"constants.GAP_AMPLITUDES": ((1e8, 1.0),)},
    ),
    ("7", "A gap in one tail", "A longer tail", {"constants.TAIL_GAPS": ()}),
    ("Tails", "All of them", "A longer tail", {"stage.fit_tails": lambda *_: FittedTails()}),
    ("Tails", "The stretch", "A tail that follows `eta`", {"constants.STRETCH_ROWS": np.inf}),
    ("Tails", "Shared gaps", "Equal heavy tails", {"constants.GAP_DIFFERENCES": (1.0, 2.0)}),
    ("Tails", "Wild values", "Twelve wild values", {"tails.knots._tame": unchanged}),
    ("Tails", "Bends", "An isolation with zeros", {"tails.bend_of_each": lambda _: [1.0, 1.0]}),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", default="", help="a regular expression that a step must match")
    steps, whole = parser.parse_args().steps, {}
    print("| Step | Ingredient | Problem | With | Without |\n|---|---|---|---:|---:|")
    for step, name, problem, replacements in INGREDIENTS:
        if not re.search(steps, step):
            continue
        if problem not in whole:
            whole[problem] = over_seeds(MEASURES[problem])
        with ExitStack() as patches:
            for target, replacement in replacements.items():
                patches.enter_context(mock.patch(f"pyqmap._training.{target}", replacement))
            without = over_seeds(MEASURES[problem])
        print(f"| {step} | {name} | {problem} | {whole[problem]:.3f} | {without:.3f} |", flush=True)


if __name__ == "__main__":
    main()
