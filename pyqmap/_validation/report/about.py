"""The facts that identify a report: its map, its weights, its date and the versions."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._version import __version__


def describe(qmap: QuantileMap, n_replicas: int, weights: Mapping[str, Any]) -> dict[str, str]:
    """Titles and their texts. `weights` has the user's argument under each sample's title."""
    provenance = qmap._model.provenance
    about = {"Map's checksum": qmap._checksum}
    if note := provenance.get("note"):
        about["Map's note"] = str(note)
    if version := provenance.get("pyqmap"):
        about["Map fitted by"] = f"pyqmap {version}"
    if n_replicas:
        about["Replicas"] = str(n_replicas)
    else:
        about["Replicas"] = "none, so the errors leave out the map's own uncertainty"
    for title, weight in weights.items():
        about[f"{title}'s weights"] = _weight_in_words(weight)
    about["Report made"] = time.strftime("%Y-%m-%d")
    about["Report made by"] = f"pyqmap {__version__}, NumPy {np.__version__}"
    return about


def _weight_in_words(weight: Any) -> str:
    if weight is None:
        return "none"
    return weight if isinstance(weight, str) else "an array"
