"""A map with members that were built by hand, and the impact's numbers in plain NumPy."""

import json

import numpy as np
import pytest
from closure_cases import built_map, samples

import pyqmap

CUTS = {"high": lambda t: t["y"] > 1, "beside": lambda t: (t["y"] < 0) & (t["mass"] > 0)}
DERIVED = {"product": lambda t: t["y"] * t["mass"]}


def map_with_members(names=("x", "z", "y")):
    ranges = (-2, 2), (-9, 9)
    replicas = [built_map(names, ranges, shift=shift)._model for shift in (0.3, 0.45, 0.6)]
    qmap = pyqmap.QuantileMap(built_map(names, ranges)._model, replicas)
    return qmap.with_variations({"wide": built_map(names, ranges, width=1.5)})


def signal(size):
    """Some weights are negative, and `mass` is no input of the map."""
    rng = np.random.default_rng(7)
    further = {"w": rng.normal(3, 2, size), "mass": rng.normal(size=size)}
    return samples(size, "same")[0] | further


def impact_metrics(qmap, events, **options):
    """The report's metrics, which must survive JSON unchanged."""
    found = pyqmap.impact(qmap, events, **options).metrics
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    return found


def by_hand(qmap, events, mean, prefix="", key=None):
    """One entry of the metrics, where `mean` turns a table into the number."""

    def corrected(own):
        return float(mean({**events, **own.map_events(events, key=key)}))

    replicas = list(map(corrected, qmap.replicas))
    return {
        f"{prefix}before": float(mean(events)),
        f"{prefix}after": corrected(qmap),
        "statistical": np.std(replicas, ddof=1) if replicas else None,
        "variations": {name: corrected(own) for name, own in qmap.variations.items()},
    }


def assert_close(found, expected):
    if not isinstance(expected, dict):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12)
        return
    assert list(found) == list(expected)
    for name in expected:
        assert_close(found[name], expected[name])


def without_dependence(metrics):
    """It follows the bins, which a random part of a large sample sets."""
    for column in metrics["columns"].values():
        column.pop("dependence", None)
    return metrics
