"""A table's columns a partition at a time: as a fit's shards, or to draw a random part of them."""

import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyqmap._seeds import generator
from pyqmap._shards import Shards
from pyqmap._tables.events import Events, places_of, sample_columns
from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.lookup import Table
from pyqmap._tables.numbers import Labelled
from pyqmap._tables.pairing import collections_of, columns_in, origins, paired, shuffles_of
from pyqmap._tables.text import Text, holds_text
from pyqmap._waiting import compute, default_client

_ROWS = 1 << 20  # in a shard of a table that is in memory


def shards_of(
    table: Table,
    names: Sequence[str],
    weight: Any,
    *,
    table_name: str,
    weight_name: str,
    controls: Collection[str] = (),
) -> Shards:
    """Shards whose pieces are the flat columns and the weights.

    Dask's partitions stay where they are, unless its columns are partitioned differently.
    Only `controls` may hold text.
    """
    if isinstance(table, Shards):
        return table
    given = sample_columns(table, names, weight, table_name, weight_name)
    labels, columns = zip(*given, strict=True)
    places = places_of(controls, names)
    texts = [place for place in places if _may_hold_text(columns[place])]
    for place, (label, column) in enumerate(given[: len(names)]):
        if place not in places and library_of(column) not in LAZY and holds_text(column):
            raise TypeError(
                f"{label} holds text, which only a control may; a target is moved along its "
                "values, so convert it to numbers"
            )
    read = partial(_flat, labels, tuple(names), texts)

    def shards(items: Sequence[Any], read: Any, client: Any = None) -> Shards:
        return Shards(items, read, client, read_labels=read if texts else None)

    are_its_own = hasattr(table, "__dask_graph__") and isinstance(weight, str | None)
    if (partitions := _partitions(given, are_its_own)) is not None:
        if not shuffles_of(columns[0]):
            return shards(partitions, read, default_client())
        import dask

        # A row's draws follow from its place, which must therefore be the same in every pass.
        settled = dask.delayed(partial(_sorted_pieces, read), pure=False)
        return shards(dask.persist(*map(settled, partitions)), iter, default_client())
    [(flat, weights)] = read(columns)
    items = []
    for start in range(0, len(flat[names[0]]) or 1, _ROWS):
        rows = slice(start, start + _ROWS)
        piece = {name: flat[name][rows] for name in names}
        items.append([(piece, None if weights is None else weights[rows])])
    return shards(items, iter)


def count_rows(given: Sequence[Labelled], n_inputs: int) -> int | None:
    """The flat rows of the first `n_inputs` columns, if all are Dask's and partitioned alike."""
    if (partitions := _partitions(given, are_alike=False)) is None:
        return None
    import dask

    labels = [label for label, _ in given[:n_inputs]]
    return sum(compute(list(map(dask.delayed(partial(_flat_rows, labels)), partitions))))


def random_part(given: Sequence[Labelled], share: float) -> list[Labelled] | None:
    """The same `share` of the events of each column, in memory, if they are partitioned alike."""
    if (partitions := _partitions(given, are_alike=False)) is None:
        return None
    import dask

    draw = dask.delayed(partial(_random_events, share))
    parts = compute([draw(number, own) for number, own in enumerate(partitions)])
    columns = map(_concatenated, zip(*parts, strict=True))
    return [(label, column) for (label, _), column in zip(given, columns, strict=True)]


def on_partitions(given: Sequence[Labelled], function: Callable[[list[Any]], Any]) -> list[Any]:
    """A function's result on each partition's columns. They must be partitioned alike."""
    import dask

    partitions = _partitions(given, are_alike=True)
    assert partitions is not None
    # As a node of its own, the function travels to each worker once.
    node = dask.delayed(function, pure=False, traverse=False)
    return compute([dask.delayed(operator.call, pure=False)(node, own) for own in partitions])


def _partitions(given: Sequence[Labelled], are_alike: bool) -> list[Any] | None:
    """For each partition, a delayed list of its columns. `None` unless all are partitioned alike.

    Unless they `are_alike` or are of one dataframe, a pass compares their partitions' lengths.
    """
    library, *others = {library_of(column) for _, column in given}
    if others or library not in LAZY:
        return None
    import dask

    given = paired(given)
    groups = origins(given)
    collections = [own for group in groups for own in collections_of([given[p] for p in group])]
    if len({own.npartitions for own in collections}) > 1:
        return None
    if library != "dask.dataframe":  # optimized together, they share the tasks that read
        collections = list(dask.optimize(*collections, traverse=False))
    blocks = [_delayed_partitions(own) for own in collections]
    if len(blocks) > 1 and not are_alike:
        lengths = compute([dask.delayed(_lengths)(*own) for own in zip(*blocks, strict=True)])
        if any(len(set(own)) > 1 for own in lengths):
            return None
    join = dask.delayed(partial(_in_order, [place for group in groups for place in group]))
    return [join(*own) for own in zip(*blocks, strict=True)]


def _delayed_partitions(collection: Any) -> list[Any]:
    delayed = collection.to_delayed(optimize_graph=False)
    return list(delayed.flat if isinstance(delayed, np.ndarray) else delayed)


def _lengths(*partitions: Any) -> list[int]:
    return list(map(len, partitions))


def _in_order(places: Sequence[int], *partitions: Any) -> list[Any]:
    """The columns of one partition of each collection, each put at its place."""
    columns = [column for partition in partitions for column in columns_in(partition)]
    return [columns[index] for index in np.argsort(places)]


def _may_hold_text(column: Any) -> bool:
    """Dask does not know what a column of objects holds until it is computed."""
    if library_of(column) not in LAZY:
        return holds_text(column)
    return holds_text(column._meta) or getattr(column._meta, "dtype", None) == np.dtype(object)


def _flat(
    labels: Sequence[str], names: Sequence[str], texts: Sequence[int], columns: Sequence[Any]
) -> Iterator[Any]:
    whole = Events(list(zip(labels, columns, strict=True)), [], texts=texts).whole(names)
    yield whole.columns, whole.weights


def _sorted_pieces(read: Any, columns: Sequence[Any]) -> list[Any]:
    """A partition's one piece, with its rows in the order of their values."""
    [(flat, weights)] = read(columns)
    keys = [own.ranks() if isinstance(own, Text) else own for own in flat.values()]
    order = np.lexsort(keys if weights is None else [*keys, weights])
    sorted_columns = {name: values[order] for name, values in flat.items()}
    return [(sorted_columns, None if weights is None else weights[order])]


def _flat_rows(labels: Sequence[str], columns: Sequence[Any]) -> int:
    given = list(zip(labels, columns, strict=False))
    return len(Events(given, [], texts=range(len(given))).flattened().columns[0])


def _random_events(share: float, number: int, columns: Sequence[Any]) -> list[Any]:
    kept = generator(number).random(len(columns[0])) < share
    return [column[kept] for column in columns]


def _concatenated(parts: Sequence[Any]) -> Any:
    if hasattr(type(parts[0]), "iloc"):
        import pandas as pd

        return pd.concat(parts)
    if any(isinstance(part, np.ma.MaskedArray) for part in parts):
        return np.ma.concatenate(parts)  # type: ignore[no-untyped-call]
    return np.concatenate(parts)  # which awkward's arrays take over
