"""The engines that pyqmap is measured against. Each evaluates every model, and skips the search."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import torch
from workloads import CACHE


def lightgbm_predictor(files, features):
    """A function that gives `[model, event]`."""
    boosters = [lightgbm.Booster(model_file=path) for path in files]
    return lambda: np.array([booster.predict(features, num_threads=1) for booster in boosters])


@contextmanager
def lleaves_predictor(files, features):
    """Its predictions, and a function that has it predict again, in a process of its own."""
    python = os.environ.get("LLEAVES_PYTHON") or pytest.fail("run `make bench`, for lleaves")
    path = CACHE / "features.npy"
    np.save(path, features)
    command = [python, Path(__file__).with_name("lleaves_worker.py"), *files]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as worker:

        def predict():
            print(path, file=worker.stdin, flush=True)
            assert worker.stdout.readline() == "done\n"

        predict()
        yield np.load(path.with_suffix(".predictions.npy")), predict


def torch_predictor(stage, features, batch=2048):
    """A function that gives `[part, event]` for a stage of networks, in batches that fit cache."""
    torch.set_num_threads(1)
    inputs, trunk = torch.tensor(features, dtype=torch.float32), stage.trunks[0]
    feature = torch.tensor(trunk.feature, dtype=torch.long)
    centre, slope = (torch.tensor(a, dtype=torch.float32) for a in (trunk.centre, trunk.slope))
    layers = [
        tuple(map(torch.tensor, pair)) for pair in zip(trunk.weights, trunk.biases, strict=True)
    ]
    parts = [part for part in stage.parts if part.trunk is trunk]  # the tails' come after these
    heads = [(torch.tensor(part.shift), torch.tensor(part.weight)) for part in parts]

    def rectified(t):
        s = t.clamp(0, 1)
        return torch.add(t, s, alpha=-0.5).mul_(s)

    def all_parts(rows):
        v = ((rows[:, feature] - centre) * slope).clamp_(-1, 1)
        hidden = v * (1.5 - 0.5 * v * v)
        for index, layer in enumerate(layers):
            hidden = torch.nn.functional.linear(rectified(hidden) if index else hidden, *layer)
        return torch.stack([rectified(hidden + shift) @ weight for shift, weight in heads])

    return lambda: torch.cat([all_parts(rows) for rows in inputs.split(batch)], dim=1).numpy()


def numpy_match(y, q_sim, q_data):
    """The linear rule for quantiles that do not cross."""
    k = (q_sim <= y[:, None]).sum(axis=1) - 1
    rows, low = np.arange(len(y)), k.clip(0, q_sim.shape[1] - 2)
    s0, s1, d0, d1 = (q[rows, level] for q in (q_sim, q_data) for level in (low, low + 1))
    inside = d0 + (y - s0) / (s1 - s0) * (d1 - d0)
    return np.where(y < s0, d0 + (y - s0), np.where(y >= s1, d1 + (y - s1), inside))
