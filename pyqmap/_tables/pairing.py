"""Keep the values of one row together, when some columns are Dask's.

A merge, a sort or a new index shuffles a dataframe, and each computation of a shuffle may give its
rows in another order. Dask also plans each Series on its own, so two columns of one merged frame
that are computed side by side come from two shuffles. Hence two rules:

- Columns of one *origin*, such as the Series of one frame, are computed as one collection.
- Columns of different origins are paired by position, so none of them may come from a shuffle.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from pyqmap._tables.libraries import LAZY, library_of
from pyqmap._tables.numbers import Labelled, check_lengths
from pyqmap._waiting import compute

# The inner tasks of each method of shuffling. The graph of a persisted collection has none.
_SHUFFLE_TASK = re.compile(
    r"shuffle-(partition|transfer)-|hash-join-transfer-|split-.*shuffle-|inter-broadcastjoin-"
)


def origins(given: Sequence[Labelled]) -> list[list[int]]:
    """The places in `given` of the columns of each origin."""
    groups: list[list[int]] = []
    for place, (_, column) in enumerate(given):
        for group in groups:
            if _have_one_origin(given[group[0]][1], column):
                group.append(place)
                break
        else:
            groups.append([place])
    return groups


def paired(given: Sequence[Labelled]) -> list[Labelled]:
    """The same columns, if their rows can be paired. Otherwise it raises."""
    found, groups = list(given), origins(given)
    if len(groups) > 1:
        for group, other in zip(groups, groups[1:] + groups[:1], strict=True):
            found[group[0]] = in_fixed_order(
                given[group[0]],
                f"its rows cannot be paired with those of {given[other[0]][0]}",
                "make both of them columns of one dataframe",
            )
    return found


def in_fixed_order(labelled: Labelled, consequence: str, remedy: str) -> Labelled:
    """The same column, if it `has_fixed_order`. Otherwise it raises, now or as it is computed."""
    label, column = labelled
    if not shuffles_of(column):
        return labelled
    message = after_a_shuffle(label, consequence, remedy)
    if not _is_divided_by_index(column):
        raise ValueError(message)
    check = partial(_refuse_unless_sorted, message)
    return label, column.map_partitions(check, meta=column._meta, enforce_metadata=False)


def has_fixed_order(column: Any, values: Any) -> bool:
    """Whether every computation of a column gives its rows in the order of these `values`.

    After a shuffle, only a sorted index without repeats fixes the order.
    """
    return not shuffles_of(column) or (_is_divided_by_index(column) and _is_sorted(values))


def after_a_shuffle(label: str, consequence: str, remedy: str) -> str:
    """The message for rows that have no fixed order."""
    return (
        f"{label} comes from a shuffle, such as a merge or a sort, after which Dask gives the rows "
        f"in another order each time, so {consequence}; {remedy}, or persist() the dataframe first"
    )


def shuffles_of(column: Any) -> frozenset[str]:
    """The names of the shuffles' tasks in a column's graph. A column in memory has none."""
    if library_of(column) not in LAZY:
        return frozenset()
    graph = column.__dask_graph__()
    # Listing the tasks of a layer that is not yet written out is slow, and it holds no shuffle.
    layers = [own for own in getattr(graph, "layers", {}).values() if own.is_materialized()]
    keys = (key for layer in (layers if hasattr(graph, "layers") else [graph]) for key in layer)
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return frozenset(filter(_SHUFFLE_TASK.search, names))


def computed(given: Sequence[Labelled]) -> list[Labelled]:
    """The columns in memory. They are computed in one graph, so that their files are read once."""
    found = paired(given)
    lazy = [group for group in origins(found) if library_of(found[group[0]][1]) in LAZY]
    parts = [collections_of([found[place] for place in group]) for group in lazy]
    results = iter(compute([collection for part in parts for collection in part]))
    for group, part in zip(lazy, parts, strict=True):
        columns = columns_in(*(next(results) for _ in part))
        for place, column in zip(group, columns, strict=True):
            found[place] = found[place][0], column
    return found


def collections_of(given: Sequence[Labelled]) -> list[Any]:
    """What to compute for columns of one origin: one dataframe, or else the arrays themselves."""
    labels, columns = zip(*given, strict=True)
    if library_of(columns[0]) != "dask.dataframe":
        return list(columns)
    import dask.dataframe as dd

    join = partial(_side_by_side, labels)
    meta = join(*(column._meta for column in columns))
    # Only an optimized dataframe reads just its own columns, and `dask.compute` may not optimize.
    return [dd.map_partitions(join, *columns, meta=meta, enforce_metadata=False).optimize()]


def columns_in(*results: Any) -> list[Any]:
    """The columns, from the results of `collections_of` or from one partition of each."""
    if hasattr(type(results[0]), "iloc"):
        return [column for _, column in results[0].items()]
    return list(results)


def common_index(labels: Sequence[str], columns: Sequence[Any]) -> Any:
    """The index of one partition of each of some Series. It raises unless all have the same."""
    check_lengths(labels, columns)
    first, *others = map(_index_of, columns)
    for label, index in zip(labels[1:], others, strict=True):
        if not index.equals(first):
            raise ValueError(
                f"{label} has another index than {labels[0]}, so their rows cannot be paired; "
                "make both of them columns of one dataframe"
            )
    return first


def _side_by_side(labels: Sequence[str], *columns: Any) -> Any:
    import pandas as pd

    arrays = {str(place): column.array for place, column in enumerate(columns)}
    return pd.DataFrame(arrays, index=common_index(labels, columns), copy=False)


def _have_one_origin(first: Any, second: Any) -> bool:
    library = library_of(first)
    if library not in LAZY or library_of(second) != library:
        return False
    if library != "dask.dataframe":
        return shuffles_of(first) == shuffles_of(second)
    # By this test Dask itself decides whether two Series need to be aligned.
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return bool(are_co_aligned(first.expr, second.expr))


def _is_divided_by_index(column: Any) -> bool:
    return library_of(column) == "dask.dataframe" and bool(column.known_divisions)


def _is_sorted(values: Any) -> bool:
    index = _index_of(values)
    return bool(index.is_monotonic_increasing and index.is_unique)


def _refuse_unless_sorted(message: str, partition: Any) -> Any:
    if not _is_sorted(partition):
        raise ValueError(message)
    return partition


def _index_of(partition: Any) -> Any:
    """A key may be the index itself."""
    return getattr(partition, "index", partition)
