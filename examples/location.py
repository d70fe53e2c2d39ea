"""Intervals for a location parameter, learned from a simulator: see docs/intervals.md.

The target is mu ~ Normal(0, 10), and the inputs are 10 observations ~ Normal(mu, 1). The posterior
is known exactly, so the learned quantiles can be checked.
"""

import argparse
from pathlib import Path
from statistics import NormalDist

import numpy as np
import torch
from matplotlib.figure import Figure

import pyqmap

PRIOR_WIDTH = 10
INPUTS = [f"x{i}" for i in range(10)]
POSTERIOR_WIDTH = (len(INPUTS) + PRIOR_WIDTH**-2) ** -0.5
COVERAGES = (np.arange(20) + 0.5) / 20


def simulate(n, rng):
    mu = rng.normal(0, PRIOR_WIDTH, n)
    return {"mu": mu} | {name: rng.normal(mu, 1) for name in INPUTS}


def exact_quantiles(table, alphas):
    mean = sum(table[name] for name in INPUTS) * POSTERIOR_WIDTH**2
    return mean[:, None] + POSTERIOR_WIDTH * np.array([NormalDist().inv_cdf(a) for a in alphas])


class Invariant(torch.nn.Module):
    """A network to which the order of the observations means nothing."""

    def __init__(self):
        super().__init__()
        self.hidden, self.output = torch.nn.Linear(4, 10), torch.nn.Linear(10, 1)

    def forward(self, x, tau):
        summary = torch.stack([x.median(1).values, x.mean(1), x.square().mean(1)], 1)
        features = torch.column_stack([summary.sign() * summary.abs().sqrt(), tau])
        return self.output(self.hidden(features).sigmoid())[:, 0]


def coverage(model, table):
    intervals = (model.interval(table, nominal) for nominal in COVERAGES)
    return np.array(
        [np.mean((low <= table["mu"]) & (table["mu"] <= high)) for low, high in intervals]
    )


def main(folder, steps=4000, fresh_rows=100_000, held_out_rows=20_000):
    """Write the plots and the losses, and return each network's figures."""
    torch.manual_seed(0)
    learners = {
        "default": pyqmap.SQR(steps=steps),
        "invariant": pyqmap.SQR(steps=steps, network=Invariant(), learning_rate=0.1),
        "undertrained": pyqmap.SQR(steps=min(steps, 100), network=Invariant(), learning_rate=0.1),
    }
    rng = np.random.default_rng(1)
    fresh, held_out = simulate(fresh_rows, rng), simulate(held_out_rows, rng)
    alphas = np.arange(1, 20) / 20

    histories, coverages, figures = {}, {}, {}
    for name, learner in learners.items():
        model = pyqmap.fit_quantiles(simulate, x=INPUTS, y="mu", learner=learner)
        distance = model.predict(fresh, alphas) - exact_quantiles(fresh, alphas)
        histories[name] = model.history
        coverages[name] = coverage(model, fresh), coverage(model.conformalize(held_out), fresh)
        figures[name] = {
            "distance": np.sqrt(np.mean(distance**2)) / POSTERIOR_WIDTH,
            "before": np.abs(coverages[name][0] - COVERAGES).max(),
            "after": np.abs(coverages[name][1] - COVERAGES).max(),
        }

    folder.mkdir(parents=True, exist_ok=True)
    write_losses(histories, folder)
    plot_coverage(coverages, folder)
    return figures


def write_losses(histories, folder):
    lines = ["network,step,loss"]
    axes = Figure(figsize=(5, 3.4), layout="constrained").subplots()
    for name, history in histories.items():
        lines += [f"{name},{step},{loss}" for step, loss in zip(*history.values(), strict=True)]
        axes.semilogy(history["step"], history["loss"], ".-", label=name)
    axes.set(xlabel="step", ylabel="held-out pinball loss")
    axes.legend()
    (folder / "location-loss.csv").write_text("\n".join(lines) + "\n")
    axes.figure.savefig(folder / "location-loss.png")


def plot_coverage(coverages, folder):
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(coverages), sharey=True)
    for axes, (name, (before, after)) in zip(panels, coverages.items(), strict=True):
        axes.plot([0, 1], [0, 1], color="grey", linewidth=1)
        axes.plot(COVERAGES, before, "o", fillstyle="none", label="as trained")
        axes.plot(COVERAGES, after, ".", label="conformalized")
        axes.set(title=name, xlabel="nominal coverage")
    panels[0].set_ylabel("coverage on fresh rows")
    panels[0].legend()
    figure.savefig(folder / "location-coverage.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("build/examples"))
    results = main(parser.parse_args().folder)
    print("| Network | Distance in widths | Worst coverage error | After conformalizing |")
    print("|---|---|---|---|")
    for name, row in results.items():
        print(f"| {name} | {row['distance']:.3f} | {row['before']:.4f} | {row['after']:.4f} |")
