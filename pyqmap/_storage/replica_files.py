"""Replicas in files of their own beside a map, as releases before format 3 wrote them."""

from itertools import count, takewhile
from pathlib import Path

from pyqmap._model import Model
from pyqmap._model.provenance import recorded_job
from pyqmap._storage.container import SavedMap, Stamp, read_file

_FIRST_WITH_MEMBERS = 3  # the format
_OF_ONE_FIT = "pyqmap", "learner", "rows", "fingerprints"  # keys of the provenance


def read(map_path: Path, model: Model, stamp: Stamp) -> dict[Path, SavedMap]:
    """As many as an old map's job made, so that none is missed or left over from an earlier fit.

    For any other map they are those that exist, which a user saved there from `bootstrap`.
    """
    number = recorded_job(model).get("replicas") if stamp.format < _FIRST_WITH_MEMBERS else None
    if not isinstance(number, int) or number < 1:
        number = len(beside(map_path))
    if not number:
        raise ValueError(f"{map_path} holds no replicas; fit with `replicas`")
    replicas = {}
    for index in range(number):
        path = _path_of(map_path, index)
        if not path.exists():
            raise ValueError(f"{path} does not exist; copy the map's {number} replicas beside it")
        replicas[path] = read_file(path)
        if not _belongs(replicas[path], model, stamp):
            raise ValueError(
                f"{path} is a replica of another map than {map_path}, which holds no replicas; "
                "fit with `replicas`"
            )
    return replicas


def beside(map_path: Path) -> list[Path]:
    """The files that are named as its replicas, up to the first that is missing."""
    return list(takewhile(Path.exists, (_path_of(map_path, index) for index in count())))


def _belongs(saved: SavedMap, model: Model, stamp: Stamp) -> bool:
    replica = saved.model
    if _shape(replica) != _shape(model):
        return False
    if "replica_of" in replica.provenance:
        return bool(replica.provenance["replica_of"] == stamp.checksum)
    if stamp.format < _FIRST_WITH_MEMBERS:
        return True
    # No job writes a file beside such a map, so this one may be left from any earlier fit.
    is_of_its_fit = all(replica.provenance.get(k) == model.provenance.get(k) for k in _OF_ONE_FIT)
    return is_of_its_fit and saved.stamp.format >= _FIRST_WITH_MEMBERS


def _path_of(map_path: Path, index: int) -> Path:
    return map_path.with_name(f"{map_path.stem}.replica-{index:02}.qmap")


def _shape(model: Model) -> object:
    labels = [control.labels for control in model.controls]
    return model.inputs, labels, model.inverted, [stage.target for stage in model.stages]
