"""A fitted map, and everything that users do with one."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyqmap import _storage
from pyqmap._atomic import atomic_path
from pyqmap._engine import run
from pyqmap._engine.backends import Engines
from pyqmap._engine.coverage import FEWEST_JUDGED, Coverage, SpreadRows
from pyqmap._engine.interface import EventMapper
from pyqmap._engine.single import bad_values, key_words, warn_of_missing_key
from pyqmap._engine.smooth import check_smooth
from pyqmap._floats import default_floats, with_default_floats
from pyqmap._info import facts_of, one_line
from pyqmap._match import Interpolation, is_nearest
from pyqmap._model import Column, Control, Model, Target
from pyqmap._model.members import Members
from pyqmap._model.provenance import constants_in_sim, definitions
from pyqmap._notices import warn
from pyqmap._storage import replica_files
from pyqmap._tables import Events, FlatEvents, Table, column_names, find_events, key_columns
from pyqmap._tables.categories import codebooks_of
from pyqmap._tables.definitions import find_defined_events, redefines
from pyqmap._tables.events import places_of
from pyqmap._tables.formulas import Formulas
from pyqmap._tables.keys import keys_repeat
from pyqmap._threads import resolve_threads

if TYPE_CHECKING:
    import torch

    from pyqmap._engine.jitted import Kernel

SideName = Literal["sim", "data"]
_Job = Callable[[run.Call, FlatEvents], Iterable[Any]]  # gives a flat result for each target
_Task = Callable[["QuantileMap", Events], dict[str, Any]]  # takes events that are in memory


class QuantileMap:
    """A correction from simulation to data.

    Get one from `fit`, `load` or `QuantileMap.from_lightgbm`. It is immutable, may be shared
    between threads, and pickles.
    """

    def __init__(
        self,
        model: Model,
        replicas: Iterable[Model] = (),
        variations: Mapping[str, Model] = MappingProxyType({}),
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError("get a QuantileMap from fit, load or QuantileMap.from_lightgbm")
        self._model = model
        self._members = Members().adding(model, replicas, variations)
        self._replicas: tuple[QuantileMap, ...] | None = None
        self._variations: Mapping[str, QuantileMap] | None = None
        self._path: Path | None = None  # of the file that it was read from
        self._stamp: _storage.Stamp | None = None  # of that file, or of the one that `save` writes
        self._inputs = model.inputs
        self._definitions = definitions(model)
        self._codebooks = codebooks_of(model.controls)
        self._takes_few = not self._codebooks and not any(
            redefines(*pair) for pair in self._definitions.items()
        )
        self._coverage = Coverage(model)
        self._draws = any(stage.draws for stage in model.stages)
        self._wants_key = model.wants_key
        self._event_mapper: EventMapper | None = None
        self._engines = Engines(model)
        self._kernel: Kernel | None = None

    @classmethod
    @with_default_floats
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
    def controls(self) -> tuple[Control, ...]:
        """The controls, with what ``"auto"`` found and the labels of categories."""
        return self._model.controls

    @property
    def targets(self) -> tuple[Target, ...]:
        """The targets in chain order, with what ``"auto"`` found."""
        return self._model.targets

    @property
    def alphas(self) -> NDArray[np.float64]:
        """The levels of the quantiles, in increasing order."""
        return np.array(self._model.alphas)

    @property
    def ranges(self) -> dict[str, tuple[float, float]] | None:
        """For each control, where both training samples overlap. ``None`` for imported Boosters.

        A category has its first and its last code, which are indices into its `Control.labels`.
        """
        ranges = self._model.ranges
        return None if ranges is None else dict(zip(self._model.control_names, ranges, strict=True))

    @property
    def replicas(self) -> tuple["QuantileMap", ...]:
        """The maps whose spread is its statistical uncertainty. See `fit`."""
        if self._replicas is None:
            with default_floats():
                self._replicas = tuple(QuantileMap(own()) for own in self._members.replicas)
        return self._replicas

    @property
    def variations(self) -> Mapping[str, "QuantileMap"]:
        """The maps, by name, whose distances from it are its systematic uncertainties."""
        if self._variations is None:
            with default_floats():
                maps = {name: QuantileMap(own()) for name, own in self._members.variations.items()}
            self._variations = MappingProxyType(maps)
        return self._variations

    @with_default_floats
    def with_variations(self, variations: Mapping[str, "QuantileMap"]) -> Self:
        """This map with further `variations`. One replaces an earlier one of the same name.

        Parameters
        ----------
        variations
            ``{name: map}``. A name has ASCII letters, digits and ``_``, and is not two or three
            digits alone. Each map must have this one's inputs, labels and direction. It takes on
            this one's draws, and leaves its own replicas and variations behind.
        """
        if not isinstance(variations, Mapping):
            raise TypeError(f"variations is {variations!r:.80}; use a dict of names and maps")
        for name, own in variations.items():
            if not isinstance(own, QuantileMap):
                raise TypeError(f"the variation {name!r:.120} is {own!r:.80}; use a QuantileMap")
        models = {name: own._model for name, own in variations.items()}
        return self._holding(self._model, self._members.adding(self._model, (), models))

    @property
    @with_default_floats
    def info(self) -> dict[str, Any]:
        """What the map is and what made it, ready for `json.dumps`.

        For the map of a `Job`, ``info["note"]`` is its note, and ``info["job"]`` holds its keys,
        such as the selection and the definitions of the inputs.
        """
        return facts_of(self._model, self._members, self._checksum)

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
            An input that the table lacks is computed from the definition that the map remembers
            from its job. The job's selection is not applied. A category's column holds its
            labels, and one that the map lacks raises.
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

        Warns
        -----
        UserWarning
            If over a tenth of at least 100 events are not covered. See `covers`.
        """
        nearest = is_nearest(interpolation)
        if nearest:
            check_smooth(self._model, "interpolation is 'nearest'", "use 'linear'", stacklevel=2)
        # The general way would cost a small batch more than its events do.
        if type(events) is dict and self._takes_few and (key is not None or not self._wants_key):
            if threads is not None:
                resolve_threads(threads)
            keys = [] if key is None else key_columns(events, key)
            few = self._engines.on(backend).map_few(events, self._inputs, keys, nearest)
            if few and (
                len(events[self._inputs[0]]) < FEWEST_JUDGED or self._is_fine(events, keys)
            ):
                return few
        with default_floats():
            found = self._find(events, self._inputs, key)
            if key is None and self._wants_key:
                warn_of_missing_key()
            if isinstance(found.formulas, Formulas):
                self._warn_of_computed_constants(found.formulas)
            task = _Correcting(nearest, backend, _threads_for(found, threads))
            return self._on_any(found, task)

    def covers(self, events: Table) -> Any:
        """For each row or object, whether both training samples had events like it.

        It is false outside a control's range, in a wide gap, for a label or an integer that one
        sample lacked, for a target far beyond all training values, and for NaN. Each input is
        judged by itself. `events` is a table as for `map_events`, and the booleans have the
        structure of its last target. The map corrects the other events too, by extrapolation.
        """
        with default_floats():
            return self._on_any(self._find(events, self._inputs), _covered)["covered"]

    def map_event(
        self, *values: float | str | None, key: int | tuple[int, ...] | None = None
    ) -> Any:
        """Correct one event, whose values are in the order of `inputs`.

        Returns a float for one target, else a tuple: what `map_events` gives before it casts to
        the column's type. `key` is an integer or a tuple of them. A category takes its label.
        """
        numbers: Any = self._with_codes(values) if self._codebooks else values
        if key is None and self._wants_key:
            warn_of_missing_key()
        words = () if key is None else key_words(key)
        mapper = self._event_mapper or self._make_event_mapper()
        try:
            return mapper(numbers, words)
        except (TypeError, ValueError, OverflowError) as error:
            raise bad_values(self._inputs, numbers) or error from None

    @property
    def kernel(self) -> "Kernel":
        """For ``kernel.map_event(*values, key=None)`` inside ``@njit`` or ``@cfunc``.

        It gives the bits of `map_event`, from any number of threads. It may be an argument, a
        global or a closure variable, but numba caches only functions that take it as an argument.
        A category takes its code, the label's index in `Control.labels`. Other numbers give NaN.
        """
        if self._kernel is None:
            with default_floats():
                from pyqmap._engine.jitted import Kernel

                self._kernel = Kernel(self._alone(), self._model, self._engines.on("auto"))
        return self._kernel

    def quantiles(
        self, events: Table, side: SideName, *, backend: str = "auto", threads: int | None = None
    ) -> dict[str, Any]:
        """``{target: (n, N) array}`` of one side's quantiles, within bounds and never crossing.

        They are conditioned on the columns as given, and the last target's own column is not
        needed. With atoms they describe the continuum.
        """
        with default_floats():
            # The last target is no condition, so any column may stand in for it.
            found = self._find(events, (*self._inputs[:-1], self._inputs[0]))
            return self._apply(found, partial(_quantiles, _is_data(side)), backend, threads)

    def cdf(
        self, events: Table, side: SideName, *, backend: str = "auto", threads: int | None = None
    ) -> dict[str, Any]:
        """``{target: (n,) array}``: the probability, on one side, of a value at most the event's.

        It is conditioned on the columns as given, includes any atoms, and is linear between the
        levels and between the tails' knots.
        """
        with default_floats():
            found = self._find(events, self._inputs)
            return self._apply(found, partial(_cdf, _is_data(side)), backend, threads)

    @with_default_floats
    def inverse(self) -> Self:
        """The map from data to simulation, with the inverses of its replicas and variations."""
        return self._holding(self._model.inverse(), self._members.inverse())

    def to_torch(self) -> "torch.nn.Module":
        """The map as a frozen module: ``(n, len(inputs))`` in, ``(n, len(targets))`` out.

        It follows ``.to()``. A network map has a gradient in every input, and a tree map only in
        a target's own value, with a warning. Atoms and steps raise. A category's column holds
        codes, as for `kernel`.
        """
        with default_floats():
            from pyqmap._engine.torch_map import torch_module

            return torch_module(self._model)

    @with_default_floats
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the map, its replicas and its variations to one file, whole or not at all."""
        self._write(path, replace=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_storage.to_bytes(self._model, self._members),)

    def __repr__(self) -> str:
        return one_line(self._model, self._members)

    @classmethod
    def _holding(cls, model: Model, members: Members) -> Self:
        qmap = cls(model)
        qmap._members = members
        return qmap

    @property
    def _checksum(self) -> str:
        """That of the file that it was read from, or else of the one that `save` would write."""
        if self._stamp is None:
            checksum = _storage.checksum(self._model, self._members)
            self._stamp = _storage.Stamp(_storage.FORMAT, checksum)
        return self._stamp.checksum

    def _alone(self) -> "QuantileMap":
        """Without its replicas and variations, for a task that need not carry them to a worker."""
        if not self._members:
            return self
        alone = QuantileMap(self._model)
        alone._engines = self._engines  # so that it is not laid out again
        return alone

    def _write(self, path: str | os.PathLike[str], replace: bool) -> None:
        content = _storage.to_bytes(self._model, self._members)
        with atomic_path(path, replace) as temporary:
            temporary.write_bytes(content)

    def _find_replicas(self) -> Sequence["QuantileMap"]:
        """Those that it holds, or else those beside the file that it was read from."""
        if self.replicas:
            return self.replicas
        if self._path is None or self._stamp is None:
            raise ValueError("the map holds no replicas; fit with `replicas`")
        found = replica_files.read(self._path, self._model, self._stamp)
        return [_opened(saved, path) for path, saved in found.items()]

    def _map_flat(
        self, columns: Sequence[Column], keys: Sequence[Column], threads: int | None = None
    ) -> dict[str, Any]:
        """`map_events` for flat inputs and keys that the package has found and checked itself.

        Here and in `_cdf_flat`, a category's column holds its codes.
        """
        if not keys and self._wants_key:
            warn_of_missing_key()
        results = run.map_events(self._call("auto", threads), columns, keys, False)
        return dict(zip(self._inputs[len(self._model.controls) :], results, strict=True))

    def _cdf_flat(self, columns: Sequence[Column], side: SideName) -> dict[str, Any]:
        results = run.cdf(self._call("auto", None), columns, _is_data(side))
        return dict(zip(self._inputs[len(self._model.controls) :], results, strict=True))

    def _find(self, table: Table, names: Sequence[str], key: Any = None) -> Events:
        if self._definitions:
            events = find_defined_events(table, names, self._definitions, key)
        else:
            events = find_events(table, names, key)
        if self._codebooks:
            return events._replace(texts=places_of(self._codebooks, names))
        return events

    def _warn_of_computed_constants(self, formulas: Formulas) -> None:
        """A definition that was constant in the map's simulation gives all events one value."""
        for name in () if self._model.inverted else constants_in_sim(self._model):
            if formulas.inputs[self._inputs.index(name)].column != name:
                warn(
                    f"{name!r} is computed as {self._definitions[name]}, which was the same for "
                    f"all of the map's simulation; add a column {name!r} with the value of the "
                    "data that each event stands for"
                )

    def _with_codes(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """One event's values, with a code in place of each label."""
        coded = list(values)
        if len(values) == len(self._inputs):  # or else the kernel refuses them
            for name, codebook in self._codebooks.items():
                place = self._inputs.index(name)
                coded[place] = codebook.code(values[place])
        return tuple(coded)

    def _call(self, backend: str, threads: int | None) -> run.Call:
        return run.Call(self._model, self._engines.on(backend), resolve_threads(threads))

    def _make_event_mapper(self) -> EventMapper:
        self._event_mapper = self._engines.on("auto").event_mapper()
        return self._event_mapper

    def _apply(
        self, events: Events, job: _Job, backend: str, threads: int | None
    ) -> dict[str, Any]:
        threads = _threads_for(events, threads)
        task = partial(QuantileMap._in_memory, job=job, backend=backend, threads=threads)
        return self._on_any(events, task)

    def _on_any(self, events: Events, task: _Task) -> dict[str, Any]:
        """What the task gives, for Dask's collections and tracers too."""
        if events.is_lazy:
            from pyqmap._tables.lazy import by_partition

            return by_partition(_on_partition, (self._alone(), task), events)
        if events.are_tracers:
            return events.traced(partial(task, self))
        return task(self, events)

    def _in_memory(
        self, events: Events, job: _Job, backend: str, threads: int | None
    ) -> dict[str, Any]:
        call, flat = self._call(backend, threads), events.flattened()
        for name, codebook in self._codebooks.items():
            place = self._inputs.index(name)
            flat.columns[place] = codebook.codes(flat.columns[place])
        if self._draws:
            events.warn_of_repeated_keys(flat)
        first, results = len(self._model.controls), job(call, flat)
        return dict(zip(self._inputs[first:], flat.restore(results, first), strict=True))

    def _is_fine(self, events: dict[str, Any], keys: Sequence[Column]) -> bool:
        """Whether the general way would find nothing to warn of in these NumPy vectors."""
        if keys and self._draws and _keys_repeat(keys):
            return False
        return self._coverage.seems_covered(events)


@with_default_floats
def load(path: str | os.PathLike[str]) -> QuantileMap:
    """Read a map that `QuantileMap.save` wrote.

    Nothing in the file is executed. A damaged, foreign or newer file raises a `ValueError`.
    """
    return _opened(_storage.read_file(path), Path(os.fsdecode(path)).absolute())


@with_default_floats
def _unpickle(content: bytes) -> QuantileMap:
    """Pickles name this function, so it must stay here."""
    return _opened(_storage.from_bytes(content, "the pickled map"), None)


def _opened(saved: _storage.SavedMap, path: Path | None) -> QuantileMap:
    qmap = QuantileMap._holding(saved.model, saved.members)
    qmap._path, qmap._stamp = path, saved.stamp
    return qmap


class _Correcting:
    """The task of one call of `map_events`. It warns once, however many partitions it gets."""

    def __init__(self, nearest: bool, backend: str, threads: int | None) -> None:
        self._nearest, self._backend, self._threads = nearest, backend, threads
        self._warned: dict[str, object] = {}

    def __call__(self, qmap: QuantileMap, events: Events) -> dict[str, Any]:
        job = partial(self._corrected, qmap._coverage)
        return qmap._in_memory(events, job, self._backend, self._threads)

    def _corrected(self, coverage: Coverage, call: run.Call, flat: FlatEvents) -> Iterable[Any]:
        size, table = len(flat.columns[0]), dict(zip(call.model.inputs, flat.columns, strict=True))
        if size < FEWEST_JUDGED or self._warned or coverage.seems_covered(table):
            return run.map_events(call, flat.columns, flat.keys, self._nearest)
        spread = SpreadRows(len(flat.columns), size)
        results = run.map_events(call, flat.columns, flat.keys, self._nearest, spread)
        if words := coverage.words_on(spread, flat.is_missing):
            ours = object()  # of several threads, only the first finds its own
            if self._warned.setdefault("by", ours) is ours:
                warn(words)
        return results


def _covered(qmap: QuantileMap, events: Events) -> dict[str, Any]:
    flat = events.flattened()
    for name, codebook in qmap._codebooks.items():
        place = qmap.inputs.index(name)
        flat.columns[place] = codebook.known_codes(flat.columns[place])
    [covered] = flat.restore([qmap._coverage.covers(flat.columns)], len(flat.columns) - 1)
    return {"covered": covered}


def _threads_for(events: Events, threads: int | None) -> int | None:
    """Dask runs a task on each core already."""
    return 1 if threads is None and events.is_lazy else threads


def _on_partition(shared: tuple[QuantileMap, _Task], events: Events) -> dict[str, Any]:
    qmap, task = shared
    with default_floats():
        return qmap._on_any(events, task)


def _keys_repeat(keys: Sequence[Column]) -> bool:
    with default_floats():  # even on integers, NumPy clears flags and its sort raises one
        return keys_repeat(keys)


def _quantiles(data_side: bool, call: run.Call, flat: FlatEvents) -> Iterable[Any]:
    # The stand-in for the last target must be numbers too, which a category's labels are not.
    return run.quantiles(call, [*flat.columns[:-1], flat.columns[0]], data_side)


def _cdf(data_side: bool, call: run.Call, flat: FlatEvents) -> Iterable[Any]:
    return run.cdf(call, flat.columns, data_side)


def _is_data(side: str) -> bool:
    if side not in ("sim", "data"):
        raise ValueError(f"side is {side!r}; use 'sim' or 'data'")
    return side == "data"
