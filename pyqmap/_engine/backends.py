"""The backends that can run here, and a model's engine on each."""

import warnings
from dataclasses import replace
from functools import cache
from typing import Any

from pyqmap import _storage
from pyqmap._engine.interface import Engine, Matcher
from pyqmap._extension import has_extension
from pyqmap._floats import with_default_floats
from pyqmap._model import Model


class Engines:
    """Lays a model out for a backend when that is first asked for."""

    def __init__(self, model: Model) -> None:
        self.model = model
        # Threads may each build an entry, but all use the first, so no lock can be held at a fork.
        self._built: dict[str, Any] = {}

    def on(self, backend: str) -> Engine:
        name = resolve(backend)
        engine: Engine = self._built.get(name) or self._built.setdefault(name, self._engine(name))
        return engine

    @with_default_floats
    def _engine(self, name: str) -> Engine:
        if name == "numba":
            from pyqmap._engine.numba_engine import NumbaEngine

            return NumbaEngine(self.model)
        from pyqmap import _core

        if "plan" not in self._built:  # which serves every instruction set
            bare = replace(self.model, ranges=None, coverage=None, provenance={})
            described = _storage.describe(bare)
            self._built.setdefault("plan", _core.Plan(*described))
        return _core.Engine(self._built["plan"], _compiled()[name])


def backends() -> list[str]:
    """The backends that can run here, fastest first. Each is a valid ``backend=``.

    Examples
    --------
    >>> backends()[-1]
    'numba'
    """
    return [*_compiled(), "numba"]


def matcher(backend: str) -> Matcher:
    if (name := resolve(backend)) == "numba":
        from pyqmap._engine.numba_engine import match

        return match
    compiled: Matcher = _compiled()[name].match
    return compiled


@with_default_floats
def glance_at(model: Model) -> Any:
    """The extension's quick look at whether a model covers a batch."""
    from pyqmap import _core

    circles = [(own.seam, own.period) if own else (0.0, 0.0) for own in model.circles]
    pairs = zip(model.covered, circles, strict=True)
    return _core.Glance([(intervals.ends, *circle) for intervals, circle in pairs])


def resolve(backend: str) -> str:
    """The name among `backends` that `backend` stands for."""
    compiled = _compiled()
    if backend in ("auto", "cpp") and compiled:
        return next(iter(compiled))
    if backend == "auto":
        _warn_once_of_numba()
    if backend in ("auto", "numba"):
        return "numba"
    if isinstance(backend, str) and backend in compiled:
        return backend
    if not compiled and str(backend).startswith("cpp"):
        raise ValueError(
            f"backend is {backend!r}, but pyqmap was installed without its C++ extension; "
            "use backend='numba', or install a C++ compiler and then pyqmap again"
        )
    choices = ["auto", "cpp", *backends()] if compiled else ["auto", *backends()]
    raise ValueError(f"backend is {backend!r}; on this machine use one of {choices}")


@cache
def _compiled() -> dict[str, Any]:
    if not has_extension():
        return {}
    from pyqmap import _core

    if getattr(_core, "FORMAT", None) != _storage.FORMAT:
        raise ImportError("pyqmap's extension was built from other sources; install pyqmap again")
    return {kernels.name: kernels for kernels in _core.supported_kernels()}


@cache
def _warn_once_of_numba() -> None:
    warnings.warn(
        "pyqmap runs on numba, which is slower, because its C++ extension is absent. Install it "
        "with a C++ compiler (and do not import it from a checkout that was never built), or "
        "pass backend='numba' to silence this.",
        RuntimeWarning,
        stacklevel=5,
    )
