"""What a job adds to the provenance of its maps: see docs/file-format.md."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyqmap._jobs.fitting.sides import JobSide
from pyqmap._jobs.record import FileNames, record_of
from pyqmap._jobs.schema import JobKeys
from pyqmap._map import QuantileMap
from pyqmap._model import Model


def of_job(
    job: JobKeys, sides: Sequence[JobSide], varied_sides: Mapping[str, Sequence[JobSide]]
) -> dict[str, Any]:
    """`varied_sides` has the sides of each variation that is fitted."""
    varied_names = {name: _names(own) for name, own in varied_sides.items()}
    made = {"job": record_of(job, _names(sides), varied_names), "files": of_files(sides)}
    return made | {"note": job.note} if job.note else made


def of_files(sides: Sequence[JobSide]) -> dict[str, Any]:
    return {
        side.name: [
            {
                "name": str(location.absolute()),
                "size": facts.version.size,
                "events": facts.events,
                "objects": facts.objects,
            }
            for location, facts in zip(side.locations, side.facts, strict=True)
        ]
        for side in sides
    }


def added(qmap: QuantileMap, made: Mapping[str, Any]) -> QuantileMap:
    """The map with these entries in its provenance, and in that of its replicas and variations."""

    def model_of(own: QuantileMap) -> Model:
        return replace(own._model, provenance={**own._model.provenance, **made})

    variations = {name: model_of(own) for name, own in qmap.variations.items()}
    return QuantileMap(model_of(qmap), map(model_of, qmap.replicas), variations)


def _names(sides: Sequence[JobSide]) -> FileNames:
    return {
        side.name: [
            [str(location.absolute()) for location in locations] for _, locations in side.samples
        ]
        for side in sides
    }
