"""A map with its replicas and variations, applied in one pass over the events."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pyqmap._engine import run
from pyqmap._map_calls import MapCalls
from pyqmap._model.likeness import same_simulation


class CorrectedWithUncertainties(NamedTuple):
    """What `QuantileMap.map_events` gives for a map, for each replica and for each variation."""

    nominal: dict[str, Any]
    replicas: list[dict[str, Any]]
    variations: dict[str, dict[str, Any]]


class MapsTogether(MapCalls):
    """Maps with the same inputs, as one whose results are those of each in turn.

    The events are found, checked and converted once. Where a map has the simulated side of the
    first, as most replicas do, the kernel also places each event there only once.
    """

    def __init__(self, maps: Sequence[MapCalls]) -> None:
        first, *others = maps
        super().__init__(first._model)
        self._maps, self._engines = maps, first._engines
        self._same_simulation = [same_simulation(first._model, own._model) for own in others]
        self._targets = first._result_names
        self._result_names = [f"{name}_{i}" for i in range(len(maps)) for name in self._targets]
        self._takes_few = False
        self._draws = any(own._draws for own in maps)
        self._wants_key = any(own._wants_key for own in maps)

    def by_map(self, results: Mapping[str, Any]) -> list[dict[str, Any]]:
        """From the results of a call, `{target: column}` for each map."""
        columns: Iterable[Any] = (results[name] for name in self._result_names)
        return [dict(zip(self._targets, columns, strict=False)) for _ in self._maps]

    def __reduce__(self) -> tuple[Any, ...]:
        return MapsTogether, (self._maps,)

    def _alone(self) -> MapCalls:
        return self

    def _call(self, backend: str, threads: int | None) -> run.Call:
        pairs = zip(self._maps[1:], self._same_simulation, strict=True)
        others = [run.FurtherMap(own._model, own._engines.on(backend), same) for own, same in pairs]
        return super()._call(backend, threads)._replace(others=others)
