"""The files of a map's bootstrap replicas, which lie beside it."""

from itertools import count, takewhile
from pathlib import Path

import pyqmap
from pyqmap import _storage
from pyqmap._cli import job_file


def path_of(map_path: Path, index: int) -> Path:
    return map_path.with_name(f"{map_path.stem}.replica-{index:02}.qmap")


def load(map_path: Path, qmap: pyqmap.QuantileMap) -> dict[Path, pyqmap.QuantileMap]:
    """As many as the map's job made, so that none is missed or left over from an earlier fit."""
    every = (path_of(map_path, index) for index in count())
    if number := job_file.of_map(qmap).get("replicas"):
        replicas = {path: pyqmap.load(path) for _, path in zip(range(number), every, strict=False)}
    else:
        replicas = {path: pyqmap.load(path) for path in takewhile(Path.exists, every)}
    if not replicas:
        raise ValueError(f"{path_of(map_path, 0)} does not exist; fit with --replicas N")
    checksum = _storage.checksum(qmap._model)
    for path, replica in replicas.items():
        is_its_own = replica._model.provenance.get("replica_of", checksum) == checksum
        if not is_its_own or (replica.inputs, replica.targets) != (qmap.inputs, qmap.targets):
            raise ValueError(f"{path} is a replica of another map than {map_path}; fit them again")
    return replicas
