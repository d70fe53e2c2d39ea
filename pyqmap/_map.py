"""A fitted map, and everything that users do with one."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyqmap import _storage
from pyqmap._atomic import atomic_path
from pyqmap._engine import run
from pyqmap._engine.backends import Engines
from pyqmap._engine.interface import EventMapper
from pyqmap._engine.single import bad_values, key_words, warn_of_missing_key
from pyqmap._engine.smooth import check_smooth
from pyqmap._match import Interpolation, is_nearest
from pyqmap._model import Model, Target
from pyqmap._tables import Events, FlatEvents, Table, column_names, find_events, key_columns
from pyqmap._threads import resolve_threads

if TYPE_CHECKING:
    import torch

    from pyqmap._engine.jitted import Kernel

SideName = Literal["sim", "data"]
_Job = Callable[[run.Call, FlatEvents], Iterable[Any]]  # gives a flat result for each target


class QuantileMap:
    """A correction from simulation to data.

    Get one from `fit`, `load` or `QuantileMap.from_lightgbm`. It is immutable, may be shared
    between threads, and pickles.
    """

    def __init__(self, model: Model) -> None:
        if not isinstance(model, Model):
            raise TypeError("get a QuantileMap from fit, load or QuantileMap.from_lightgbm")
        self._model = model
        self._inputs = model.inputs
        self._wants_key = model.wants_key
        self._event_mapper: EventMapper | None = None
        self._engines = Engines(model)
        self._kernel: Kernel | None = None

    @classmethod
    def from_lightgbm(
        cls,
        sim_boosters: Iterable[Any],
        data_boosters: Iterable[Any],
        alphas: ArrayLike,
        *,
        x: str | Iterable[str],
        y: str | Target,
    ) -> Self:
        """A map for one target, from LightGBM models that you trained.

        Its quantiles are the Boosters' predictions to 1e-6 of their size, with missing values
        routed as LightGBM routes them. Categorical splits, linear trees and objectives with a
        link are refused.

        Parameters
        ----------
        sim_boosters, data_boosters
            For each alpha, a ``lightgbm.Booster``, an ``LGBMRegressor`` or a model file's path.
        alphas
            Their levels, in the order of the Boosters. The map sorts them.
        x
            The controls, in the Boosters' feature order.
        y
            The target's name, or a `Target` with bounds.
        """
        from pyqmap._training.boosters.imported import import_boosters

        if not isinstance(y, str | Target):
            raise TypeError(f"y is {y!r:.80}; use one column name or one Target")
        target = Target(y) if isinstance(y, str) else y
        controls = column_names(x, "x")
        return cls(import_boosters(sim_boosters, data_boosters, alphas, controls, target))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the controls, then of the targets."""
        return self._inputs

    @property
    def targets(self) -> tuple[Target, ...]:
        """The targets in chain order, with what ``"auto"`` found."""
        return tuple(stage.target for stage in self._model.stages)

    @property
    def alphas(self) -> NDArray[np.float64]:
        """The levels of the quantiles, in increasing order."""
        return np.array(self._model.alphas)

    @property
    def ranges(self) -> dict[str, tuple[float, float]] | None:
        """For each control, where both training samples overlap. ``None`` for imported Boosters."""
        ranges = self._model.ranges
        return None if ranges is None else dict(zip(self._model.controls, ranges, strict=True))

    def map_events(
        self,
        events: Table,
        *,
        interpolation: Interpolation = "linear",
        key: Any = None,
        backend: str = "auto",
        threads: int | None = None,
    ) -> dict[str, Any]:
        """Correct the targets of simulated events.

        Parameters
        ----------
        events
            A table with a column for each of `inputs`. It is not modified. Columns may be jagged,
            and those with a value for each event are then broadcast. Dask collections stay lazy.
        interpolation
            ``"nearest"`` takes the data's quantile at the nearest level instead of interpolating.
        key
            What identifies an event, for the draws of atoms and steps: a column name, an integer
            array, or a list of either. Without it the draws hash the event's inputs. In jagged
            columns the object's index is appended, unless a part of the key is jagged too.
        backend
            ``"auto"``, ``"cpp"``, ``"numba"``, or a name from `backends`.
        threads
            By default the cores this process may use, capped by ``OMP_NUM_THREADS``. For Dask
            collections it counts for each partition, and the default is 1.

        Returns
        -------
        dict
            ``{target: corrected column}``. A float32 target stays float32, an integer one with a
            step stays integer, and others are float64. A non-finite input gives NaN for that
            event's targets that depend on it. Jagged results have the target's lists, and ``None``
            where an input is ``None``.
        """
        nearest = is_nearest(interpolation)
        if nearest:
            check_smooth(self._model, "interpolation is 'nearest'", "use 'linear'", stacklevel=2)
        # The general way would cost a small batch more than its events do.
        if type(events) is dict and (key is not None or not self._wants_key):
            if threads is not None:
                resolve_threads(threads)
            keys = key_columns(events, key)
            if few := self._engines.on(backend).map_few(events, self._inputs, keys, nearest):
                return few
        found = find_events(events, self._inputs, key)
        if key is None and self._wants_key:
            warn_of_missing_key()
        return self._apply(found, partial(_corrected, nearest), backend, threads)

    def map_event(self, *values: float, key: int | tuple[int, ...] | None = None) -> Any:
        """Correct one event, whose values are in the order of `inputs`.

        Returns a float for one target, else a tuple: what `map_events` gives before it casts to
        the column's type. `key` is an integer or a tuple of them.
        """
        if key is None and self._wants_key:
            warn_of_missing_key()
        words = () if key is None else key_words(key)
        mapper = self._event_mapper or self._make_event_mapper()
        try:
            return mapper(values, words)
        except (TypeError, ValueError, OverflowError) as error:
            raise bad_values(self._inputs, values) or error from None

    @property
    def kernel(self) -> "Kernel":
        """For ``kernel.map_event(*values, key=None)`` inside ``@njit`` or ``@cfunc``.

        It gives the bits of `map_event`, from any number of threads. It may be an argument, a
        global or a closure variable, but numba caches only functions that take it as an argument.
        """
        from pyqmap._engine.jitted import Kernel

        self._kernel = self._kernel or Kernel(self, self._model, self._engines.on("auto"))
        return self._kernel

    def quantiles(
        self, events: Table, side: SideName, *, backend: str = "auto", threads: int | None = None
    ) -> dict[str, Any]:
        """``{target: (n, N) array}`` of one side's quantiles, within bounds and never crossing.

        They are conditioned on the columns as given, and the last target's own column is not
        needed. With atoms they describe the continuum.
        """
        # The last target is no condition, so any column may stand in for it.
        found = find_events(events, (*self._inputs[:-1], self._inputs[0]))
        return self._apply(found, partial(_quantiles, _is_data(side)), backend, threads)

    def cdf(
        self, events: Table, side: SideName, *, backend: str = "auto", threads: int | None = None
    ) -> dict[str, Any]:
        """``{target: (n,) array}``: the probability, on one side, of a value at most the event's.

        It is conditioned on the columns as given, includes any atoms, and is linear between the
        levels and between the tails' knots.
        """
        found = find_events(events, self._inputs)
        return self._apply(found, partial(_cdf, _is_data(side)), backend, threads)

    def inverse(self) -> Self:
        """The map from data to simulation."""
        return type(self)(self._model.inverse())

    def to_torch(self) -> "torch.nn.Module":
        """The map as a frozen module: ``(n, len(inputs))`` in, ``(n, len(targets))`` out.

        It follows ``.to()``. A network map has a gradient in every input, and a tree map only in
        a target's own value, with a warning. Atoms and steps raise.
        """
        from pyqmap._engine.torch_map import torch_module

        return torch_module(self._model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the map to one file, which appears whole or not at all."""
        content = _storage.to_bytes(self._model)
        with atomic_path(path) as temporary:
            temporary.write_bytes(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_storage.to_bytes(self._model),)

    def __repr__(self) -> str:
        return (
            f"<QuantileMap{' (inverse)' * self._model.inverted} x={list(self._model.controls)}, "
            f"y={list(self.targets)}, {len(self._model.alphas)} levels>"
        )

    def _call(self, backend: str, threads: int | None) -> run.Call:
        return run.Call(self._model, self._engines.on(backend), resolve_threads(threads))

    def _make_event_mapper(self) -> EventMapper:
        self._event_mapper = self._engines.on("auto").event_mapper()
        return self._event_mapper

    def _apply(
        self, events: Events, job: _Job, backend: str, threads: int | None
    ) -> dict[str, Any]:
        if events.is_lazy:
            from pyqmap._tables.lazy import by_partition

            threads = 1 if threads is None else threads  # Dask runs a task on each core already
            apply = partial(QuantileMap._apply, job=job, backend=backend, threads=threads)
            return by_partition(apply, self, events)
        if events.are_tracers:
            return events.traced(partial(self._apply, job=job, backend=backend, threads=threads))
        call, flat = self._call(backend, threads), events.flattened()
        first, results = len(self._model.controls), job(call, flat)
        return dict(zip(self._inputs[first:], flat.restore(results, first), strict=True))


def load(path: str | os.PathLike[str]) -> QuantileMap:
    """Read a map that `QuantileMap.save` wrote.

    Nothing in the file is executed. A damaged, foreign or newer file raises a `ValueError`.
    """
    return QuantileMap(_storage.read_file(path))


def _unpickle(content: bytes) -> QuantileMap:
    """Pickles name this function, so it must stay here."""
    return QuantileMap(_storage.from_bytes(content, "the pickled map"))


def _corrected(nearest: bool, call: run.Call, flat: FlatEvents) -> Iterable[Any]:
    return run.map_events(call, flat.columns, flat.keys, nearest)


def _quantiles(data_side: bool, call: run.Call, flat: FlatEvents) -> Iterable[Any]:
    return run.quantiles(call, flat.columns, data_side)


def _cdf(data_side: bool, call: run.Call, flat: FlatEvents) -> Iterable[Any]:
    return run.cdf(call, flat.columns, data_side)


def _is_data(side: str) -> bool:
    if side not in ("sim", "data"):
        raise ValueError(f"side is {side!r}; use 'sim' or 'data'")
    return side == "data"
