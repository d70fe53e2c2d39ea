"""The ways of mapping that have no place for an atom or a step."""

import warnings

from pyqmap._model import Model


def check_smooth(model: Model, subject: str, remedy: str, stacklevel: int) -> None:
    """Raise for a jump. Inner atoms that "auto" found are only left out, with a warning."""
    for stage in model.stages:
        if stage.must_jump:
            jump = "an atom" if stage.atoms else "a step"
            if stage.frame and stage.frame.subtracts and stage.atoms:
                remedy += ", and leave relative_to at 'auto' or None"
            raise ValueError(f"{subject}, but {stage.target.name!r} has {jump}; {remedy}")
    for stage in model.stages:
        if stage.atoms:
            warnings.warn(
                f"{subject}, so the atoms of {stage.target.name!r}, {stage.atoms}, are left out "
                f"and only its other values close; {remedy}",
                stacklevel=stacklevel + 1,
            )
