"""Apply a map to Dask collections, a partition at a time.

Only the columns that the call needs enter the graph, so Dask reads no others. The map is one node
of the graph, on which every partition depends: a worker unpacks it once, and its threads share it.
The types of the results come from a call on no rows, which also refuses bad columns at once.
"""

import pickle
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.base import tokenize
from numpy.typing import NDArray

from pyqmap._extras import naming_old_versions
from pyqmap._tables.events import Events
from pyqmap._tables.formulas import Formulas
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.numbers import Labelled
from pyqmap._tables.pairing import common_index, in_fixed_order, origins, paired

Results = dict[str, Any]
Task = Callable[..., Results]  # takes the parcel, then one partition of each column


class _Parcel:
    """A map that travels as bytes, so that those who only pass it on never unpack it."""

    def __init__(self, content: bytes, qmap: object = None) -> None:
        self.content, self._qmap, self._lock = content, qmap, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.content,)

    def __dask_tokenize__(self) -> bytes:
        return self.content

    def unpacked(self) -> object:
        with self._lock:
            if self._qmap is None:
                self._qmap = pickle.loads(self.content)
            return self._qmap


@naming_old_versions("mapping a Dask collection", "dask", "dask-awkward")
def by_partition(apply: Callable[[Any, Events], Results], qmap: object, events: Events) -> Results:
    """What `apply(qmap, events)` would give, as collections of the kind that `events` holds."""
    labels, columns = zip(*events.inputs, *events.key, strict=True)
    library = _common_library(labels, columns)
    task = partial(
        _on_partition, apply, labels, events._replace(inputs=[], key=[]), len(events.inputs)
    )
    parcel = _Parcel(pickle.dumps(qmap), qmap)
    if library == "dask.dataframe":
        _check_partitions(labels, columns)
        _refuse_objects(events)
        return _on_series(task, parcel, _aligned(events.inputs + events.key))
    paired(events.inputs + events.key)  # which raises if arrays come from different shuffles
    node = dask.delayed(parcel, name=f"pyqmap-model-{tokenize(parcel)}", traverse=False)
    if library == "dask.array":
        return _on_arrays(task, parcel, node, columns)
    _check_partitions(labels, columns)
    return _on_awkward(task, parcel, node, columns)


def _on_partition(
    apply: Callable[[Any, Events], Results],
    labels: Sequence[str],
    without_columns: Events,
    n_inputs: int,
    parcel: _Parcel,
    *columns: Any,
) -> Results:
    given = list(zip(labels, columns, strict=True))
    events = without_columns._replace(inputs=given[:n_inputs], key=given[n_inputs:])
    return apply(parcel.unpacked(), events)


def _on_awkward(task: Task, parcel: _Parcel, node: Any, columns: Sequence[Any]) -> Results:
    import dask_awkward as dak

    records = dak.map_partitions(
        partial(_as_records, task),
        node,
        *columns,
        meta=_as_records(task, parcel, *(column._meta for column in columns)),
        label="pyqmap",
        output_divisions=1,
    )
    return {name: records[name] for name in records.fields}


def _as_records(task: Task, parcel: _Parcel, *columns: Any) -> Any:
    import awkward as ak

    return ak.Array(task(parcel, *columns))


def _aligned(given: Sequence[Labelled]) -> list[Labelled]:
    """The same Series, if Dask will put their results beside their rows. Otherwise it raises."""
    (first_label, first), *others = (given[group[0]] for group in origins(given))
    found = paired(given)
    for label, other in others:
        are_divided_alike = first.known_divisions and first.divisions == other.divisions
        if not (are_divided_alike or first.npartitions == 1):
            raise ValueError(
                f"{label} is not from the dataframe of {first_label}, and the two do not have the "
                "same known divisions, so their rows cannot be paired; make both of them columns "
                "of one dataframe"
            )
    return found


def _on_series(task: Task, parcel: _Parcel, given: Sequence[Labelled]) -> Results:
    from pyqmap._tables.rowwise import row_by_row

    labels, columns = zip(*given, strict=True)
    empty = [column._meta for column in columns]
    typical = task(parcel, *empty)
    if any(result.ndim > 1 for result in typical.values()):
        _, first = in_fixed_order(
            given[0],
            "an array of quantiles cannot be paired with its rows",
            "call quantiles on each partition, in map_partitions",
        )
        columns = (first, *columns[1:])
    as_frame = partial(_as_frame, task, labels)
    frame = row_by_row(as_frame, columns, parcel, meta=as_frame(parcel, *empty))
    results = {}
    for target, (name, result) in enumerate(typical.items()):
        places = _places_in_frame(target, result)
        results[name] = frame[places].values if result.ndim > 1 else frame[places[0]].rename(name)
    return results


def _as_frame(task: Task, labels: Sequence[str], parcel: _Parcel, *columns: Any) -> Any:
    import pandas as pd

    index = common_index(labels, columns)
    vectors: dict[str, Any] = {}
    for target, result in enumerate(task(parcel, *columns).values()):
        levels = result.T if result.ndim > 1 else [result]
        vectors.update(zip(_places_in_frame(target, result), levels, strict=True))
    return pd.DataFrame(vectors, index=index, copy=False)


def _places_in_frame(target: int, result: Any) -> list[str]:
    """A frame has a column for each target, or for each level of its quantiles."""
    return [f"{target}:{level}" for level in range(result.shape[1] if result.ndim > 1 else 1)]


def _on_arrays(task: Task, parcel: _Parcel, node: Any, columns: Sequence[Any]) -> Results:
    import dask.array as da

    meta = _as_structured(task, parcel, *(column._meta for column in columns))
    indexed = [item for column in columns for item in (column, "i")]
    rows = da.blockwise(
        partial(_as_structured, task), "i", node, None, *indexed, meta=meta, token="pyqmap"
    )
    return {name: rows[name] for name in meta.dtype.names or ()}


def _as_structured(task: Task, parcel: _Parcel, *columns: Any) -> NDArray[Any]:
    results = task(parcel, *columns)
    rows = np.empty(len(columns[0]), [(name, r.dtype, r.shape[1:]) for name, r in results.items()])
    for name, result in results.items():
        rows[name] = result
    return rows


def _common_library(labels: Sequence[str], columns: Sequence[Any]) -> str | None:
    libraries = [library_of(column) for column in columns]
    first = next(index for index, library in enumerate(libraries) if library in LAZY)
    for label, column, library in zip(labels, columns, libraries, strict=True):
        if library != libraries[first]:
            found = f"{library} column" if library in LAZY else f"{type(column).__name__} in memory"
            raise TypeError(
                f"{labels[first]} is a {libraries[first]} column, but {label} is a {found}; "
                "make them collections of one kind, or compute them all first"
            )
    return libraries[first]


def _check_partitions(labels: Sequence[str], columns: Sequence[Any]) -> None:
    for label, column in zip(labels, columns, strict=True):
        if column.npartitions != columns[0].npartitions:
            raise ValueError(
                f"{label} has {column.npartitions} partitions, but {labels[0]} has "
                f"{columns[0].npartitions}; partition them alike"
            )


def _refuse_objects(events: Events) -> None:
    """Without rows, columns of objects or strings would pass for numbers."""
    from pandas.api.types import is_string_dtype

    formulas, texts = events.formulas, events.texts
    if isinstance(formulas, Formulas):
        texts = formulas.texts_behind(texts)
    for place, (label, column) in enumerate(events.inputs + events.key):
        if place not in texts and is_string_dtype(column.dtype):
            raise TypeError(
                f"{label} has dtype {column.dtype}; convert it to numbers, or if it holds lists, "
                "read it with dtype_backend='pyarrow'"
            )
