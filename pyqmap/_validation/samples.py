"""From the user's tables to three samples that can be compared value by value."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyqmap._map import QuantileMap
from pyqmap._model import Stage
from pyqmap._tables import Table, numbers, training_columns
from pyqmap._tables.lookup import column_of
from pyqmap._validation.statistics import Floats, Weighted

MIN_EVENTS = 10

Derived = Mapping[str, Callable[[Table], Any]]


@dataclass(frozen=True)
class Sample:
    """Flat columns. Inputs of the map are finite; a derived quantity need not be."""

    columns: Mapping[str, Floats]
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, name: str) -> Weighted:
        return Weighted(self.columns[name], self.weights)

    def select(self, rows: NDArray[Any] | slice) -> Self:
        columns = {name: values[rows] for name, values in self.columns.items()}
        return type(self)(columns, self.weights[rows])

    def times(self, factors: Floats) -> Self:
        return replace(self, weights=self.weights * factors)


class Samples(NamedTuple):
    """The simulation before and after the correction, row for row, and the data."""

    before: Sample
    after: Sample
    data: Sample


class Overlay:
    """A user's table with some columns replaced, and with NumPy arrays for the flat ones."""

    def __init__(self, table: Table, table_name: str, replaced: Mapping[str, Any]) -> None:
        self._table, self._table_name, self._replaced = table, table_name, replaced

    def __getitem__(self, name: str) -> Any:
        if name in self._replaced:
            return self._replaced[name]
        values = column_of(self._table, name, self._table_name)
        return numbers(values, f"column {name!r} of {self._table_name}")


def read_samples(
    qmap: QuantileMap,
    tables: tuple[Table, Table],
    weights: tuple[Any, Any],
    derived: Derived,
    key: Any,
) -> tuple[Samples, dict[str, int]]:
    """The usable rows, and how many of each table were not finite."""
    sim, data = tables
    before = _read(Overlay(sim, "sim", {}), qmap, derived, weights[0], "sim")
    observed = _read(Overlay(data, "data", {}), qmap, derived, weights[1], "data")
    # An integer column could not hold the NaN of an event that is about to be dropped.
    floats = {t.name: Overlay(sim, "sim", {})[t.name] * 1.0 for t in qmap.targets}
    corrected = qmap.map_events(Overlay(sim, "sim", floats), key=key)
    after = _read(Overlay(sim, "sim", corrected), qmap, derived, weights[0], "sim")

    usable, dropped, losses = {}, {}, []
    for side, sample in ("sim", before), ("data", observed):
        finite = {repr(name): np.isfinite(sample.columns[name]) for name in qmap.inputs}
        finite["the weight"] = np.isfinite(sample.weights)
        good = np.logical_and.reduce(list(finite.values()))
        dropped[side] = int((~good).sum())
        if dropped[side]:
            counts = (f"{(~ok).sum()} in {label}" for label, ok in finite.items() if not ok.all())
            losses.append(f"{dropped[side]} of {len(good)} rows of {side} ({', '.join(counts)})")
        usable[side] = good & (sample.weights != 0)
    samples = Samples(
        _usable(before, usable["sim"], "sim"),
        _usable(after, usable["sim"], "sim"),
        _usable(observed, usable["data"], "data"),
    )
    if losses:
        warnings.warn(f"dropped for a non-finite value: {' and '.join(losses)}", stacklevel=3)
    return _comparable(samples, qmap), dropped


def _read(table: Overlay, qmap: QuantileMap, derived: Derived, weight: Any, side: str) -> Sample:
    columns, weights = training_columns(
        table, qmap.inputs, weight, table_name=side, weight_name=f"{side}_weight"
    )
    n_rows = len(columns[qmap.inputs[0]])
    for name, function in derived.items():
        values = numbers(function(table), f"the result of derived[{name!r}]")
        if values.shape != (n_rows,):
            raise ValueError(
                f"derived[{name!r}] gave shape {values.shape} for the {n_rows} rows of {side}; "
                "return one value for each event"
            )
        columns[name] = values
    return Sample(columns, np.ones(n_rows) if weights is None else weights)


def _usable(sample: Sample, rows: NDArray[np.bool_], side: str) -> Sample:
    sample = sample if rows.all() else sample.select(rows)
    if len(sample) < MIN_EVENTS:
        raise ValueError(
            f"{side} has {len(sample)} finite rows with a weight other than zero; "
            f"closure needs at least {MIN_EVENTS}"
        )
    largest = float(np.abs(sample.weights).max())
    weights = sample.weights / largest
    total = float(weights.sum())
    if not total > 1e-12 * np.abs(weights).sum():  # anything less is rounding
        raise ValueError(
            f"the weights of {side} add up to {total * largest:g}; the total must be positive"
        )
    return replace(sample, weights=weights)


def _comparable(samples: Samples, qmap: QuantileMap) -> Samples:
    """Give equal values equal bits: 0.1 as a float32 or 3 * 0.1 must not pass for a difference."""
    stages = {stage.target.name: stage for stage in qmap._model.stages}
    columns: list[dict[str, Floats]] = [{}, {}, {}]
    for name in samples.data.columns:
        single = any(sample.columns[name].dtype == np.float32 for sample in samples)
        dtype = np.float32 if single else np.float64
        for sample, converted in zip(samples, columns, strict=True):
            values = sample.columns[name]
            if name in stages and stages[name].draws:
                values = _snapped(values.astype(np.float64), stages[name])
            if values.dtype.kind == "f" and values.dtype != dtype:
                values = np.clip(values, np.finfo(dtype).min, np.finfo(dtype).max)
            converted[name] = values.astype(dtype, copy=False)
    return Samples(*(Sample(c, s.weights) for c, s in zip(columns, samples, strict=True)))


def _snapped(values: Floats, stage: Stage) -> Floats:
    snapped = values
    if stage.step is not None:
        grid = stage.origin + np.rint((values - stage.origin) / stage.step) * stage.step
        snapped = np.where(np.abs(grid - values) < 0.01 * stage.step, grid, values)
    return snapped if stage.atom is None else np.where(on_atom(values, stage), stage.atom, snapped)


def on_atom(values: Floats, stage: Stage) -> NDArray[np.bool_]:
    if stage.atom is None:
        return np.zeros(len(values), bool)
    with np.errstate(over="ignore"):
        return np.asarray((values == stage.atom) | (values == np.float32(stage.atom)))
