"""The calls that take a map to events: in batches, one at a time, and on Dask."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from pyqmap._engine import run
from pyqmap._engine.backends import Engines
from pyqmap._engine.coverage import FEWEST_JUDGED, Coverage, SpreadRows
from pyqmap._engine.interface import EventMapper
from pyqmap._engine.single import bad_values, key_words, warn_of_missing_key
from pyqmap._engine.smooth import check_smooth
from pyqmap._floats import default_floats
from pyqmap._match import Interpolation, is_nearest
from pyqmap._model import Column, Model
from pyqmap._model.provenance import constants_in_sim, definitions
from pyqmap._notices import warn
from pyqmap._tables import Events, FlatEvents, Table, find_events, key_columns
from pyqmap._tables.categories import codebooks_of
from pyqmap._tables.definitions import find_defined_events, redefines
from pyqmap._tables.events import places_of
from pyqmap._tables.formulas import Formulas
from pyqmap._tables.keys import keys_repeat
from pyqmap._threads import resolve_threads

if TYPE_CHECKING:
    from pyqmap._engine.jitted import Kernel

SideName = Literal["sim", "data"]
_Job = Callable[[run.Call, FlatEvents], Iterable[Any]]  # gives a flat result for each target
_Task = Callable[["MapCalls", Events], dict[str, Any]]  # takes events that are in memory


class MapCalls(ABC):
    """The part of `QuantileMap` that applies one model to users' tables and values."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._inputs = model.inputs
        self._result_names: Sequence[str] = model.inputs[len(model.controls) :]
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

    @abstractmethod
    def _alone(self) -> "MapCalls":
        """What is pickled for a Dask task or with a kernel."""

    def _map_flat(
        self, columns: Sequence[Column], keys: Sequence[Column], threads: int | None = None
    ) -> dict[str, Any]:
        """`map_events` for flat inputs and keys that the package has found and checked itself.

        Here and in `_cdf_flat`, a category's column holds its codes.
        """
        if not keys and self._wants_key:
            warn_of_missing_key()
        results = run.map_events(self._call("auto", threads), columns, keys, False)
        return dict(zip(self._result_names, results, strict=True))

    def _cdf_flat(self, columns: Sequence[Column], side: SideName) -> dict[str, Any]:
        results = run.cdf(self._call("auto", None), columns, _is_data(side))
        return dict(zip(self._result_names, results, strict=True))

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
        task = partial(MapCalls._in_memory, job=job, backend=backend, threads=threads)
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
        results, restored = list(job(call, flat)), []
        first, count = len(self._model.controls), len(call.model.stages)
        for start in range(0, len(results), count):  # there may be several maps' results
            restored += flat.restore(results[start : start + count], first)
        return dict(zip(self._result_names, restored, strict=True))

    def _is_fine(self, events: dict[str, Any], keys: Sequence[Column]) -> bool:
        """Whether the general way would find nothing to warn of in these NumPy vectors."""
        if keys and self._draws and _keys_repeat(keys):
            return False
        return self._coverage.seems_covered(events)


class _Correcting:
    """The task of one call of `map_events`. It warns once, however many partitions it gets."""

    def __init__(self, nearest: bool, backend: str, threads: int | None) -> None:
        self._nearest, self._backend, self._threads = nearest, backend, threads
        self._warned: dict[str, object] = {}

    def __call__(self, qmap: MapCalls, events: Events) -> dict[str, Any]:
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


def _covered(qmap: MapCalls, events: Events) -> dict[str, Any]:
    flat = events.flattened()
    for name, codebook in qmap._codebooks.items():
        place = qmap._inputs.index(name)
        flat.columns[place] = codebook.known_codes(flat.columns[place])
    [covered] = flat.restore([qmap._coverage.covers(flat.columns)], len(flat.columns) - 1)
    return {"covered": covered}


def _threads_for(events: Events, threads: int | None) -> int | None:
    """Dask runs a task on each core already."""
    return 1 if threads is None and events.is_lazy else threads


def _on_partition(shared: tuple[MapCalls, _Task], events: Events) -> dict[str, Any]:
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
