"""The files of a map's bootstrap replicas, which lie beside it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from pyqmap._model import Model
from pyqmap._model.provenance import recorded_job
from pyqmap._storage.container import checksum, read_file


def paths_of(map_path: Path, number: int) -> list[Path]:
    return [_path_of(map_path, index) for index in range(number)]


def tied_to(model: Model, replicas: Sequence[Model]) -> list[Model]:
    """The replicas, each with this model's checksum, by which `read` knows them for its own."""
    if not replicas:
        return []
    tie = {"replica_of": checksum(model)}  # which may have to serialise the whole model
    return [replace(own, provenance={**own.provenance, **tie}) for own in replicas]


def read(map_path: Path, model: Model) -> dict[Path, Model]:
    """As many as the map's job made, so that none is missed or left over from an earlier fit.

    If the job made none, or there was no job, they are those that exist.
    """
    number = recorded_job(model).get("replicas")
    if not isinstance(number, int) or number < 1:
        number = next(index for index in count() if not _path_of(map_path, index).exists())
    if not number:
        raise ValueError(f"{_path_of(map_path, 0)} does not exist; fit with `replicas`")
    own, replicas = checksum(model), {}
    for index in range(number):
        path = _path_of(map_path, index)
        if not path.exists():
            raise ValueError(f"{path} does not exist; copy the map's {number} replicas beside it")
        replicas[path] = replica = read_file(path)
        if replica.provenance.get("replica_of", own) != own or _shape(replica) != _shape(model):
            raise ValueError(f"{path} is a replica of another map than {map_path}; fit them again")
    return replicas


def _path_of(map_path: Path, index: int) -> Path:
    return map_path.with_name(f"{map_path.stem}.replica-{index:02}.qmap")


def _shape(model: Model) -> object:
    return model.inputs, [stage.target for stage in model.stages]
