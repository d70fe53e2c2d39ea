"""Refuse a report's arguments before any table is read."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyqmap._map import QuantileMap
from pyqmap._training.rows.fingerprint import difference


def check_map(qmap: object) -> None:
    if not isinstance(qmap, QuantileMap):
        raise TypeError(f"qmap is {qmap!r:.80}; use a map from pyqmap.fit or pyqmap.load")


def check_functions(qmap: QuantileMap, derived: object, cuts: object) -> None:
    for argument, functions in ("derived", derived), ("cuts", cuts):
        if not isinstance(functions, Mapping | None):
            raise TypeError(
                f"{argument} is {functions!r:.80}; use a dict of {{name: function(table)}}"
            )
        for name, function in (functions or {}).items():
            if not isinstance(name, str) or not callable(function):
                raise TypeError(
                    f"{argument} has {name!r}: {function!r:.80}; "
                    "use a name and a function of the table"
                )
            if argument == "derived" and name in qmap.inputs:
                raise ValueError(f"derived names {name!r}, an input of the map; use another name")


def chosen_replicas(qmap: QuantileMap, replicas: object) -> Sequence[QuantileMap]:
    """Those that were given, which may be none, or else the map's own if they have a spread."""
    if replicas is None:
        return qmap.replicas if len(qmap.replicas) > 1 else ()
    if not isinstance(replicas, Sequence) or not all(isinstance(r, QuantileMap) for r in replicas):
        raise TypeError(
            f"replicas is {replicas!r:.80}; use the list that pyqmap.bootstrap gives, "
            "None for the map's own, or [] for none"
        )
    if len(replicas) == 1:
        raise ValueError("replicas has 1 map; a spread needs 2, and better 20")
    for index, replica in enumerate(replicas):
        if _in_words(replica) != _in_words(qmap):
            raise ValueError(
                f"replicas[{index}] is {_in_words(replica)}, but qmap is {_in_words(qmap)}; "
                "give bootstrap the arguments of fit, and invert all or none"
            )
        if [own.labels for own in replica.controls] != [own.labels for own in qmap.controls]:
            raise ValueError(
                f"replicas[{index}] has other labels than qmap; give bootstrap the samples of fit"
            )
        if differences := _differences(qmap._model.provenance, replica._model.provenance):
            raise ValueError(
                f"replicas[{index}] is a replica of another fit: it differs from qmap in "
                f"{' and '.join(differences)}; give bootstrap the arguments of fit, "
                "or give fit itself a number of replicas"
            )
    return replicas


def _differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """What two provenances say was not the same in their fits. An imported map's says nothing."""
    if "fingerprints" not in ours or "fingerprints" not in theirs:
        return []
    found = [
        f"the training {kind} of {side}"
        for side in ("sim", "data")
        if (kind := difference(ours["fingerprints"][side], theirs["fingerprints"][side]))
    ]
    if _learner(ours) != _learner(theirs):
        found.append("the learner")
    return found


def _learner(provenance: Mapping[str, Any]) -> object:
    """Its name and its parameters. The library's version and the device make no other fit."""
    learner = provenance.get("learner", {})
    return learner.get("name"), learner.get("parameters", {}) | {"device": None}


def _in_words(qmap: QuantileMap) -> str:
    """The map's direction, targets and controls, which its replicas must share."""
    kind = "an inverse map" if qmap._model.inverted else "a map"
    return f"{kind} of {[t.name for t in qmap.targets]} given {list(qmap._model.control_names)}"
