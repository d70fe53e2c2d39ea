"""Refuse a report's arguments before any table is read."""

from collections.abc import Mapping, Sequence

from pyqmap._map import QuantileMap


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
        if sides := _sides_with_other_rows(qmap, replica):
            raise ValueError(
                f"replicas[{index}] is a replica of another fit: its training rows of "
                f"{' and '.join(sides)} are not those of qmap; give bootstrap the samples of fit, "
                "or give fit itself a number of replicas"
            )
    return replicas


def _sides_with_other_rows(qmap: QuantileMap, replica: QuantileMap) -> list[str]:
    """Of "sim" and "data". An imported map has no fingerprints of its rows, and so cannot tell."""
    ours, theirs = (own._model.provenance.get("fingerprints", {}) for own in (qmap, replica))
    shared = [side for side in ("sim", "data") if side in ours and side in theirs]
    return [side for side in shared if ours[side]["sum"] != theirs[side]["sum"]]


def _in_words(qmap: QuantileMap) -> str:
    """The map's direction, targets and controls, which its replicas must share."""
    kind = "an inverse map" if qmap._model.inverted else "a map"
    return f"{kind} of {[t.name for t in qmap.targets]} given {list(qmap._model.control_names)}"
