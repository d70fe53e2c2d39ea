"""What a model remembers of the job that made it. A file may hold any JSON there."""

from collections.abc import Mapping
from typing import Any

from pyqmap._model.calibration import Model


def recorded_job(model: Model) -> Mapping[str, Any]:
    """The keys of its job file. It is empty unless a job made the map."""
    job = model.provenance.get("job")
    return job if isinstance(job, dict) else {}


def definitions(model: Model) -> dict[str, str]:
    """``{input: expression}``, for the inputs that all of the job's samples defined alike."""
    texts = recorded_job(model).get("column")
    if not isinstance(texts, dict):
        return {}
    return {name: text for name, text in texts.items() if isinstance(text, str)}
