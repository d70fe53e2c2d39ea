"""A function of a Dask dataframe's rows, whose results Dask treats like `frame.a + frame.b`.

`map_partitions` cannot give that, for two reasons:

- A shared value that is passed as a partition is a second source of rows. `assign` and cuts then
  pair the results with their frame by the index, which may repeat. So it is passed as a scalar.
- Dask takes the `head` or `tail` of a sorted frame without sorting it, but that of a column from
  `map_partitions` after sorting. With ties, those are other rows. So this is an `Elemwise`, which
  Dask computes from the head or tail of its inputs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr._collection import new_collection
from dask.dataframe.dask_expr._expr import Elemwise, Head, Tail


def row_by_row(function: Callable[..., Any], columns: Sequence[Any], shared: Any, meta: Any) -> Any:
    """The dataframe whose partitions are `function(shared, *columns)`, and have the types `meta`.

    `columns` are Series, and `shared` is any value. It is one node of the graph.
    """
    first, *others = (column.expr for column in columns)
    return new_collection(_RowWise(first, function, meta, _as_scalar(shared).expr, *others))


class _RowWise(Elemwise):  # type: ignore[misc]
    _parameters = ["frame", "function", "meta", "shared"]  # noqa: RUF012 (as Dask declares it)

    @staticmethod
    def operation(first: Any, function: Callable[..., Any], shared: Any, *others: Any) -> Any:
        return function(shared, first, *others)

    @property
    def _args(self) -> list[Any]:
        first, function, _, *others = self.operands
        return [first, function, *others]

    @property
    def _meta(self) -> Any:
        return self.operand("meta")

    def _simplify_down(self) -> Any:
        """Dask takes the head or tail of every operand, but a scalar has none."""
        first, function, meta, shared, *others = self.operands
        if isinstance(shared, Head | Tail):
            return _RowWise(first, function, meta, shared.frame, *others)
        return None


def _as_scalar(value: Any) -> Any:
    """Dask makes scalars only by reducing a partition, so the value itself stands in for one."""
    alone = dd.from_map(_itself, [value], meta=("shared", float), enforce_metadata=False)
    return alone.reduction(_in_a_frame, _only_value, meta=0.0)


def _itself(value: object) -> object:
    return value


def _in_a_frame(value: object) -> Any:
    return pd.DataFrame({"shared": [value]})


def _only_value(frame: Any) -> Any:
    return frame.iloc[0, 0]
