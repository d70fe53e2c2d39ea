"""Correct simulation to match data, by conditional quantile mapping."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from pyqmap._floats import default_floats as _default_floats
from pyqmap._version import __version__

with _default_floats():  # modules compute their constants as they are imported
    from pyqmap._engine.backends import backends
    from pyqmap._map import QuantileMap, load
    from pyqmap._match import match
    from pyqmap._model import ALPHAS, Control, Target

__all__ = [
    "ALPHAS",
    "SQR",
    "Control",
    "Job",
    "QuantileMap",
    "QuantileModel",
    "Target",
    "Trees",
    "__version__",
    "apply",
    "backends",
    "bootstrap",
    "closure",
    "fit",
    "fit_quantiles",
    "impact",
    "load",
    "match",
]

# A program that only applies a map does not pay for importing these.
_ON_FIRST_USE = {
    "SQR": "pyqmap._training.sqr",
    "Job": "pyqmap._jobs.job",
    "QuantileModel": "pyqmap._quantile_model",
    "Trees": "pyqmap._training.trees",
    "apply": "pyqmap._jobs.applying.apply",
    "bootstrap": "pyqmap._fit",
    "closure": "pyqmap._validation",
    "fit": "pyqmap._fit",
    "fit_quantiles": "pyqmap._quantile_model",
    "impact": "pyqmap._validation",
}

if _TYPE_CHECKING:
    from pyqmap._fit import bootstrap, fit
    from pyqmap._jobs.applying.apply import apply
    from pyqmap._jobs.job import Job
    from pyqmap._quantile_model import QuantileModel, fit_quantiles
    from pyqmap._training.sqr import SQR
    from pyqmap._training.trees import Trees
    from pyqmap._validation import closure, impact
else:

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'pyqmap' has no attribute {name!r}")
        with _default_floats():
            return getattr(_import_module(_ON_FIRST_USE[name]), name)


def __dir__() -> list[str]:
    return __all__
