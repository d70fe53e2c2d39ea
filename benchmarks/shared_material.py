"""Find the reference problems and the real samples, which are not part of this project."""

import importlib.util
import os
import sys
from pathlib import Path

FOLDER = Path(os.environ.get("PYQMAP_SHARED", Path(__file__).resolve().parents[2] / "shared"))
DATA = FOLDER / "data"


def module(name):
    """That of the folder, or None where it is absent."""
    path = FOLDER / f"{name}.py"
    if name not in sys.modules and path.is_file():
        spec = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = found = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(found)
    return sys.modules.get(name)


def problems():
    """The module of generated problems whose true map is known."""
    return module("problems")
