"""The matching rule on quantiles from any model."""

from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray

from pyqmap._engine import run
from pyqmap._engine.backends import matcher
from pyqmap._floats import default_floats
from pyqmap._tables import flat_column, matrix
from pyqmap._tables.indexes import check_indexes
from pyqmap._threads import resolve_threads

Interpolation = Literal["linear", "nearest"]


def match(
    y: ArrayLike,
    q_sim: ArrayLike,
    q_data: ArrayLike,
    *,
    interpolation: Interpolation = "linear",
    backend: str = "auto",
    threads: int | None = None,
) -> NDArray[Any]:
    """Move each value from its place among simulated quantiles to that place among the data's.

    Quantiles that cross are clamped first, and a value beyond the outermost level is shifted as
    that level is.

    Parameters
    ----------
    y
        Shape ``(n,)``.
    q_sim, q_data
        Shape ``(n, N)``: each event's quantiles at the same increasing levels. A column of lists
        serves too.
    interpolation, backend, threads
        As in `QuantileMap.map_events`.

    Returns
    -------
    ndarray
        Shape ``(n,)``, float32 if `y` is and else float64. NaN where a row has a non-finite entry.

    Examples
    --------
    >>> match([1.5], [[1.0, 2.0, 3.0]], [[10.0, 20.0, 30.0]])
    array([15.])
    """
    with default_floats():
        nearest = is_nearest(interpolation)
        check_indexes([("y", y), ("q_sim", q_sim), ("q_data", q_data)])
        values, sim, data = flat_column(y, "y"), matrix(q_sim, "q_sim"), matrix(q_data, "q_data")
        if sim.ndim != 2 or sim.shape[0] != len(values) or not sim.shape[1]:
            raise ValueError(
                f"q_sim has shape {sim.shape}; "
                f"use ({len(values)}, N), a row of quantiles for each y"
            )
        if data.shape != sim.shape:
            raise ValueError(f"q_data has shape {data.shape}; use that of q_sim, {sim.shape}")
        return run.match(matcher(backend), resolve_threads(threads), values, sim, data, nearest)


def is_nearest(interpolation: str) -> bool:
    if interpolation not in ("linear", "nearest"):
        raise ValueError(f"interpolation is {interpolation!r}; use 'linear' or 'nearest'")
    return interpolation == "nearest"
