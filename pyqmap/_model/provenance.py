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


def constants_in_sim(model: Model) -> dict[str, float]:
    """``{control: value}``, where the simulation had that one value and stood for all others."""
    values = model.provenance.get("constant_in_sim")
    if not isinstance(values, dict):
        return {}
    known = {name: values.get(name) for name in model.control_names}
    return {name: value for name, value in known.items() if isinstance(value, float)}
