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


def check_replicas(qmap: QuantileMap, replicas: object) -> None:
    if replicas is None:
        return
    if not isinstance(replicas, Sequence) or not all(isinstance(r, QuantileMap) for r in replicas):
        raise TypeError(f"replicas is {replicas!r:.80}; use the list that pyqmap.bootstrap gives")
    if len(replicas) < 2:
        raise ValueError(f"replicas has {len(replicas)} map(s); a spread needs 2, and better 20")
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


def _in_words(qmap: QuantileMap) -> str:
    """The map's direction, targets and controls, which its replicas must share."""
    kind = "an inverse map" if qmap._model.inverted else "a map"
    return f"{kind} of {[t.name for t in qmap.targets]} given {list(qmap._model.control_names)}"
