"""For `ablation.py`: a problem of each kind that some ingredient of the fit is there for.

Each measure takes a seed. Unless its name says otherwise, it gives the error of docs/accuracy.md.
"""

import warnings
from functools import partial

import numpy as np
from hard_problems import DATA, PROBLEMS, SIM, Problem, response
from scipy import stats
from weights_and_counts import counts

import pyqmap

ROWS = 20_000
USUAL = Problem(response)


def fitted(problem, seed, spoil=lambda table, rng: table, y="y", rows=ROWS):
    rng = np.random.default_rng([seed, 1])
    sim, data = (spoil(problem.sample(rows, side, 2 * seed + side), rng) for side in (SIM, DATA))
    x = [name for name in sim if name not in ("y", "z", "weight")]
    with warnings.catch_warnings(action="ignore"):
        return pyqmap.fit(sim, data, x=x, y=y, sim_weight=sim.get("weight"), progress=False)


def error(problem, seed, where=lambda events: events["z"] < np.inf, **options):
    events = problem.sample(200_000, SIM, 9)
    events = {name: column[where(events)][:50_000] for name, column in events.items()}
    moved = fitted(problem, seed, **options).map_events(events, key=np.arange(len(events["z"])))
    return problem.error(events, moved)["y"]


def gap_in_shares(problem, seed, **options):
    """The KS distance from the truth, for a target with atoms or a jump in its true map."""
    events = problem.sample(100_000, SIM, 9)
    moved = fitted(problem, seed, **options).map_events(events)["y"]
    return stats.ks_2samp(moved, problem.value(events, events["z"], DATA)).statistic


def far_out(events):
    return np.abs(events["z"]) > 2.33


def steep_weights(table, rng):
    return table | {"weight": table["pt"] ** -4.0}


def repeated(times, jitter, table, rng):
    """Each row several times, moved by `jitter` of each column's spread."""
    return {
        name: np.repeat(column, times)
        + jitter * column.std() * rng.normal(size=times * len(column))
        for name, column in table.items()
    }


class Wild(Problem):
    def sample(self, size, side, seed):
        table = super().sample(size, side, seed)
        if side == DATA:
            table["y"][:12] = np.geomspace(30, 1e9, 12)
        return table


def rounded_controls(rng, size, side):
    controls = USUAL.controls(rng, size, side)
    return {name: 10 * np.round(controls[name] / 10) for name in ("pt", "rho")} | {
        name: np.round(controls[name]) for name in ("eta", "phi")
    }


def flagged_controls(rng, size, side):
    return USUAL.controls(rng, size, side) | {"flag": np.arange(size) % 2000 == 0}


def endcap(t, z, side):
    return response(t, z, side) + (np.abs(t["eta"]) > 1.48) * (4 + side)


def far_flag(t, z, side):
    return response(t, z, side) + 25 * side * t["flag"]


class Cut(Problem):
    """`response`, cut off somewhere. Errors are in the widths that it would have without that."""

    def widths(self, events):
        return USUAL.widths(events)


def saturated(t, z, side):
    return np.minimum(response(t, z, side), 3.8)


def truncated(t, z, side):
    """No event lies beyond 3.8, and none on it."""
    centre = response(t, 0, side)
    share = stats.norm.cdf((3.8 - centre) / (response(t, 1, side) - centre))
    return response(t, stats.norm.ppf(share * stats.norm.cdf(z)), side)


def percent_beyond_limit(seed):
    problem = Problem(truncated)
    return 100 * np.mean(fitted(problem, seed).map_events(problem.sample(10**5, SIM, 9))["y"] > 3.8)


def narrow_peak(t, z, side):
    """A fifth of the events or so lie within 0.005 of 0."""
    half = 0.25 + 0.05 * t["eta"] - 0.03 * side
    offset = z - 0.3 * np.sin(t["phi"]) + 0.3 * side
    return offset - np.clip(offset, -half, half) * (1 - 0.005 / half)


def constant_in_endcap(t, z, side):
    return np.where(t["eta"] > 1.48, 2.0, response(t, z, side))


def three_controls(t, z, side):
    return z + 0.4 * side * t["eta"] * t["phi"] * np.tanh((t["rho"] - 24) / 5)


def shared_product(t, z, side):
    return three_controls(t, z, DATA) + 0.2 * side


def gap(t, z, side):
    return response(t, z + 2 * (z > 0.5 - 0.3 * side), side)


def longer_tail(t, z, side):
    return response(t, z - (1 + side) * np.logaddexp(0, -3 * (z + 2.2)) / 2, side)


def tail_by_eta(t, z, side):
    return z + side * np.exp(t["eta"] / 2) * np.maximum(z - 2.33, 0)


def isolation(t, z, side):
    levels = (stats.norm.cdf(z) - 0.2 - 0.2 * side) / (0.8 - 0.2 * side)
    return stats.gamma.ppf(levels.clip(0), 4) * (1 + 0.3 * side)


def spike(t, z, side):
    return np.where(t["phi"] < -2.8 + 0.4 * side, 2.5, response(t, z, side))


def sentinels(t, z, side):
    return np.select([t["phi"] < -2.8, t["phi"] < -2 + 0.4 * side], [-99, -9], response(t, z, side))


MEASURES = {name: partial(error, problem) for name, problem in PROBLEMS.items()} | {
    "Weights of pt⁻⁴": partial(error, USUAL, spoil=steep_weights),
    "Each of 300 rows 30 times, with discrete controls": partial(
        error, Problem(response, rounded_controls), spoil=partial(repeated, 30, 0), rows=300
    ),
    "Each row twice, jittered": partial(error, USUAL, spoil=partial(repeated, 2, 1e-4)),
    "A jump at the endcap": partial(error, Problem(endcap)),
    "Ten flagged rows that lie far off": partial(
        error, Problem(far_flag, flagged_controls), where=lambda events: events["flag"]
    ),
    "A mass on a bound": partial(
        error, Cut(saturated), y=pyqmap.Target("y", bounds=(None, 3.8), atom=None)
    ),
    "A hard limit (% of results beyond it)": percent_beyond_limit,
    "A narrow peak (KS)": partial(gap_in_shares, Problem(narrow_peak)),
    "A constant in one endcap": partial(
        error, Cut(constant_in_endcap), y=pyqmap.Target("y", atom=None)
    ),
    "The same product in both samples": partial(error, Problem(shared_product)),
    "A product of three controls": partial(error, Problem(three_controls)),
    "A gap between two peaks": partial(error, Problem(gap)),
    "A Poisson count (largest gap)": lambda seed: counts(1, seed)[1],
    "A longer tail": partial(error, Problem(longer_tail), where=far_out),
    "Equal heavy tails": partial(error, PROBLEMS["heavy tails"], where=far_out),
    "Twelve wild values": partial(error, Wild(response), where=far_out),
    "A tail that follows `eta`": partial(error, Problem(tail_by_eta), where=far_out, rows=200_000),
    "An isolation with zeros": partial(error, Problem(isolation), where=lambda t: t["z"] > 1.5),
    "A spike within the range (KS)": partial(gap_in_shares, Problem(spike)),
    "Two sentinels (KS)": partial(gap_in_shares, Problem(sentinels)),
}
