"""Where a job writes its map and its report, and what an earlier fit may have left there."""

from collections.abc import Sequence
from pathlib import Path

from pyqmap._files import outputs
from pyqmap._files.formats import is_table
from pyqmap._map import QuantileMap
from pyqmap._notices import warn
from pyqmap._storage import replica_files


def report_beside(map_path: Path) -> Path:
    """Only ``.qmap`` is replaced, or `photons.2022` and `photons.2023` would share a report."""
    if map_path.suffix == ".qmap":
        return map_path.with_suffix(".html")
    return map_path.with_name(f"{map_path.name}.html")


def check_outputs(map_path: Path, report: Path | None, inputs: Sequence[Path], force: bool) -> None:
    if is_table(map_path):
        outputs.protect_inputs([map_path], inputs)
        raise ValueError(f"{map_path} is named like a table; end a map's name in .qmap")
    if report and report.resolve() == map_path.resolve():
        raise ValueError(f"the map and the report would both be {report}; give another `report`")
    outputs.check_output(map_path, inputs, force)
    if report:
        outputs.check_output(report, inputs, force)


def warn_of_leftovers(qmap: QuantileMap, map_path: Path, report: Path | None) -> None:
    """Name the files that look as if they belonged to a map that was just saved, and do not.

    The job's own `report` is among them if it could not be replaced.
    """
    for path in dict.fromkeys(filter(None, [report, report_beside(map_path)])):
        if path.is_file() and not _names_checksum(path, qmap._checksum):
            warn(f"{path} is not the report of the new {map_path}; remove it, or rename it")
    if replicas := replica_files.beside(map_path):
        names = f"{replicas[0]} to {replicas[-1].name}" if len(replicas) > 1 else replicas[0]
        warn(f"beside the new {map_path} lie the replicas of an earlier fit, {names}; remove them")


def _names_checksum(page: Path, checksum: str) -> bool:
    try:
        return checksum.encode() in page.read_bytes()
    except OSError:
        return False
