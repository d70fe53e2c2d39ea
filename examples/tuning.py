"""Tune a simulation through a frozen map, and propagate an uncertainty: see docs/differentiable.md.

A calorimeter measures particles of known momentum, from which a map learns to correct the simulated
energy. The mass of a resonance is then tuned until its corrected energies match a second sample.
"""

import argparse
from pathlib import Path

import torch
from matplotlib.figure import Figure

import pyqmap

TRUE_MASS, TRUE_GAIN, SIMULATED_GAIN = 91.0, 1.06, 1.0
TRUE_RESOLUTION, SIMULATED_RESOLUTION = 0.5, 0.4


def measured(momentum, noise, gain, resolution):
    return gain * momentum + resolution * momentum.sqrt() * noise


def simulated(momentum, noise, gain=SIMULATED_GAIN):
    return measured(momentum, noise, gain, SIMULATED_RESOLUTION)


def recorded(momentum):
    return measured(momentum, torch.randn_like(momentum), TRUE_GAIN, TRUE_RESOLUTION)


def beam(n):
    return 20 + 60 * torch.rand(n)


def decay_fractions(n):
    """A daughter's momentum over the mass."""
    return 0.5 + 0.03 * torch.randn(n)


def tune(energies_at, start, observed, steps=100):
    """The parameter at each step of a descent on the distance between two sorted samples."""
    factor = torch.ones((), requires_grad=True)
    optimiser = torch.optim.SGD([factor], lr=0.05)
    observed, path = observed.sort().values, [start]
    for _ in range(steps):
        optimiser.zero_grad()
        (
            (energies_at(start * factor).sort().values - observed) / observed.mean()
        ).square().mean().backward()
        optimiser.step()
        path.append(start * factor.item())
    return path


def propagate(correct, event, errors):
    """The corrected energy's error, from the gradient and from throwing the inputs."""
    gradient = torch.func.grad(lambda inputs: correct(*inputs))(event)
    throws = event + errors * torch.randn(20_000, 2)
    return (gradient * errors).norm().item(), correct(*throws.T).std().item()


def main(folder, rows=100_000, steps=4000):
    """Write the plot, and return the figures."""
    torch.manual_seed(0)
    momentum = beam(rows)
    sim = {"momentum": momentum.numpy(), "energy": simulated(momentum, torch.randn(rows)).numpy()}
    momentum = beam(rows)
    data = {"momentum": momentum.numpy(), "energy": recorded(momentum).numpy()}
    module = pyqmap.fit(
        sim, data, x="momentum", y="energy", learner=pyqmap.SQR(steps=steps)
    ).to_torch()

    def correct(momentum, energy):
        return module(torch.stack([momentum, energy], -1))[..., 0]

    # The random numbers are drawn once, so that the energies are a smooth function of a parameter.
    n = rows // 20
    fractions, noise, momentum = decay_fractions(n), torch.randn(n), beam(n)

    def raw_energies(mass):
        return simulated(mass * fractions, noise)

    resonance = recorded(TRUE_MASS * decay_fractions(n))
    paths = {
        "mass, without the map": tune(raw_energies, 80.0, resonance),
        "mass, through the map": tune(
            lambda m: correct(m * fractions, raw_energies(m)), 80.0, resonance
        ),
        # The trap: the map has absorbed the wrong gain, so the gain that fits is the wrong one.
        "gain, through the map": tune(
            lambda gain: correct(momentum, simulated(momentum, noise, gain)),
            1.04,
            recorded(momentum),
        ),
    }
    linear, thrown = propagate(correct, torch.tensor([45.0, 46.0]), torch.tensor([1.0, 0.5]))

    folder.mkdir(parents=True, exist_ok=True)
    plot_paths(paths, folder)
    ends = {name: path[-1] for name, path in paths.items()}
    return ends | {"error, from the gradient": linear, "error, from throws": thrown}


def plot_paths(paths, folder):
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    panels = dict(zip(["mass", "gain"], figure.subplots(1, 2), strict=True))
    for name, path in paths.items():
        parameter, label = name.split(", ")
        panels[parameter].plot(path, label=label, color="C0" if "through" in label else "C1")
    for (parameter, axes), truth in zip(panels.items(), [TRUE_MASS, TRUE_GAIN], strict=True):
        axes.axhline(truth, color="grey", linestyle="--", label="truth")
        axes.set(xlabel="step", ylabel=parameter)
        axes.legend()
    panels["mass"].set_title("Something that the map never saw")
    panels["gain"].set_title("The trap: what the map has absorbed")
    figure.savefig(folder / "tuning.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("build/examples"))
    for name, value in main(parser.parse_args().folder).items():
        print(f"{name:<26}{value:8.3f}")
