"""The default fit's accuracy beside the plain recipe's: `python benchmarks/accuracy.py`.

Prints the rows of the tables in docs/accuracy.md. The plain recipe takes hours on `showers`;
`--columns none default` leaves that recipe out, and `--rows` chooses among the problems.
"""

import argparse
import re
from functools import partial

import numpy as np
from hard_problems import DATA, PROBLEMS, SIM
from scipy import stats
from shared_material import DATA as REAL_DATA
from shared_material import problems

import pyqmap

LEARNERS = {"none": None, "plain": pyqmap.Trees(shared=False), "default": pyqmap.Trees()}
OPAL_X, OPAL_Y = ["cos_thrust", "n_charged"], ["e_ecal", "e_hcal", "p_charged"]
CMS_X, CMS_Y = ["pt_1", "eta_1", "pt_2", "eta_2", "npv", "dm_2"], ["iso_1", "iso_2", "pt_met"]
EVEN, ODD = slice(0, None, 2), slice(1, None, 2)
SEEDS = 3


def corrected(learner, sim, data, events, x, y, **options):
    if learner is None:
        return events
    qmap = pyqmap.fit(sim, data, x=x, y=y, learner=learner, progress=False, **options)
    return events | qmap.map_events(events, key=np.arange(len(events[y[0]])))


def over_seeds(measure, *arguments, seeds=SEEDS):
    return np.mean([measure(*arguments, seed) for seed in range(seeds)], axis=0)


def generated(problem, size, learner, seed, with_auc=False):
    sim, data = (problem.sample(size, side, 2 * seed + side) for side in (SIM, DATA))
    events, y = problem.sample(50_000, SIM, 9), list(getattr(problem, "targets", ["y"]))
    x = [name for name in sim if name not in y and not name.startswith("z")]
    ours = corrected(learner, sim, data, events, x, y)
    figures = [max(problem.error(events, ours).values())]
    if with_auc:
        figures.append(problems().classifier_auc(ours, problem.sample(50_000, DATA, 10), x + y))
    return figures


def wide_spectrum(power, learner, seed):
    """`smooth` with pt flat in its logarithm, and the simulation weighted by a power of pt."""
    smooth = problems().smooth

    def sample(size, side, seed):
        table = smooth.sample(size, side, seed)
        table["pt"] = 25 * 40 ** np.random.default_rng([seed, 1]).random(size)
        return table | {"y": smooth.targets["y"](table, table["z_y"], side)}

    sim, data = (sample(100_000, side, 2 * seed + side) for side in (SIM, DATA))
    events, x = sample(50_000, SIM, 9), problems().CONTROLS
    ours = corrected(learner, sim, data, events, x, ["y"], sim_weight=sim["pt"] ** power)
    return [smooth.error(events, ours)["y"]]


def read(name):
    import pyarrow.parquet

    tables = (
        pyarrow.parquet.read_table(REAL_DATA / name / f"{s}.parquet") for s in ("sim", "data")
    )
    return [{column: table[column].to_numpy() for column in table.column_names} for table in tables]


def rows(table, which):
    return {name: column[which] for name, column in table.items()}


def opal_auc(learner):
    sim, data = read("opal_z_hadrons")
    ours = corrected(learner, rows(sim, EVEN), rows(data, EVEN), rows(sim, ODD), OPAL_X, OPAL_Y)
    return [problems().classifier_auc(ours, rows(data, ODD), OPAL_X + OPAL_Y)]


def opal_null(learner):
    data = read("opal_z_hadrons")[DATA]
    ours = corrected(learner, rows(data, EVEN), rows(data, ODD), data, OPAL_X, ["e_ecal"])
    width = np.ptp(np.quantile(data["e_ecal"], [0.16, 0.84])) / 2
    return [np.sqrt(np.mean((ours["e_ecal"] - data["e_ecal"]) ** 2)) / width]


def canada(learner):
    tables = read("canada_canesm2_ahccd")
    even, odd = ([rows(t, t["year"] % 2 == parity) for t in tables] for parity in (0, 1))
    ours = corrected(learner, *even, odd[SIM], ["station", "day_of_year"], ["tasmax", "pr"])
    distances, gaps = [], []
    for station in range(3):
        sim, data = (rows(table, table["station"] == station) for table in (ours, odd[DATA]))
        distances.append(stats.ks_2samp(sim["tasmax"], data["tasmax"]).statistic)
        gaps += [abs(np.mean(sim["pr"] > mm) - np.mean(data["pr"] > mm)) for mm in (0, 1, 5, 20)]
    return [max(distances), max(gaps)]


def weighted_ks(first, second, name):
    values = np.concatenate([first[name], second[name]])
    weights = [table["weight"] / table["weight"].sum() for table in (first, second)]
    steps = np.bincount(np.unique(values, return_inverse=True)[1], np.r_[weights[0], -weights[1]])
    return np.abs(steps.cumsum()).max()


def cms(learner):
    """Each target's KS distance on the held-out halves, as a mean over six random splits."""
    tables, distances = read("cms_mutau"), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        halves = [rng.random(len(table["weight"])) < 0.5 for table in tables]
        sim, data = (rows(table, ~half) for table, half in zip(tables, halves, strict=True))
        weights = {"sim_weight": "weight", "data_weight": "weight"}
        ours = corrected(learner, *map(rows, tables, halves), sim, CMS_X, CMS_Y, **weights)
        distances.append([weighted_ks(ours, data, name) for name in CMS_Y])
    return np.mean(distances, axis=0)


def generated_measures():
    """The labels of some rows, and a function from a learner and a seed to their figures."""
    if reference := problems():
        yield ["`smooth`, 10,000 events"], partial(generated, reference.smooth, 10_000)
        for name in "smooth", "two_peaks", "long_tail", "edges", "chain":
            yield [f"`{name}`"], partial(generated, getattr(reference, name), 200_000)
        showers = partial(generated, reference.showers, 200_000, with_auc=True)
        yield ["`showers`", "`showers`, AUC"], showers
        yield ["wide spectrum"], partial(wide_spectrum, 0)
        yield ["wide spectrum, weighted"], partial(wide_spectrum, -4)
    for name, problem in PROBLEMS.items():
        yield [name], partial(generated, problem, 20_000)


def measures():
    """The labels of some rows, and a function from a learner to their figures."""
    for labels, measure in generated_measures():
        yield labels, partial(over_seeds, measure)
    if problems():
        yield ["OPAL, AUC"], opal_auc
        yield ["OPAL, null"], opal_null
        yield ["Canada, KS of `tasmax`", "Canada, shares of `pr`"], canada
        yield [f"CMS, KS of `{name}`" for name in CMS_Y], cms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--rows", default="", help="a regular expression that a label must match")
    options = parser.parse_args()
    columns = options.columns
    print("| Problem |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for labels, measure in measures():
        if not any(re.search(options.rows, label) for label in labels):
            continue
        results = [measure(LEARNERS[column]) for column in columns]
        for label, *figures in zip(labels, *results, strict=True):
            print(f"| {label} |", " | ".join(f"{f:.4f}" for f in figures), "|", flush=True)


if __name__ == "__main__":
    main()
