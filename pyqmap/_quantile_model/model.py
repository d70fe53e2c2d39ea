"""Conditional quantiles of one sample, and prediction intervals from them."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyqmap._floats import with_default_floats
from pyqmap._model import Control, checked_alphas
from pyqmap._quantile_model.evaluators import Evaluator
from pyqmap._tables import Table, read_events, training_columns
from pyqmap._tables.categories import Codebook, Codebooks, coded
from pyqmap._training.rows.sample import Floats
from pyqmap._usable import RowFilter, warn_of_losses

_CHUNK = 16_384  # rows
_SLACK = 1e-12  # (1 - 0.98) / 2 is not quite 0.01


class QuantileModel:
    """The quantiles of a target, given some inputs. Get one from `fit_quantiles`.

    It is immutable, and pickles.
    """

    _labels: Mapping[str, Sequence[str]] = MappingProxyType({})  # for a pickle that has none

    def __init__(
        self,
        controls: Sequence[Control],
        target: str,
        alphas: tuple[float, ...],
        reach: tuple[float, float],
        quantiles: Evaluator,
        history: Mapping[str, NDArray[Any]],
    ) -> None:
        # Pickles of every release hold these attributes by name.
        self._inputs = tuple(control.name for control in controls)
        self._labels = {own.name: own.labels for own in controls if own.labels is not None}
        self._target, self._alphas = target, alphas
        self._reach = reach  # the least and greatest level that `quantiles` knows
        self._quantiles, self._history = quantiles, history
        self._held_out: tuple[Floats, Floats] | None = None
        self._margins: dict[float, float] = {}  # for each coverage asked so far

    @property
    def history(self) -> dict[str, NDArray[Any]]:
        """``{"step": array, "loss": array}``: the mean pinball loss, in the target's units.

        For `SQR` it is that of held-out rows, as training went on. For `Trees` it is that of the
        training rows, before the first tree and after the last.
        """
        return {name: values.copy() for name, values in self._history.items()}

    @with_default_floats
    def predict(self, table: Table, alphas: ArrayLike | None = None) -> Any:
        """``(n, len(alphas))`` quantiles, which never cross. A non-finite input gives NaN.

        `alphas` may be in any order, and are by default those of the fit. Trees interpolate
        linearly between their fitted levels, and raise beyond them.
        """
        asked = self._alphas if alphas is None else np.atleast_1d(alphas)
        levels = np.array(checked_alphas(asked, any_order=True))
        for index, level in enumerate(levels):
            self._check_reach(level, f"alphas[{index}] is {level}")
        features, restore = self._read(table)
        return restore(self._at(features, levels))

    @with_default_floats
    def interval(self, table: Table, coverage: float) -> tuple[Any, Any]:
        """``(low, high)``, the central interval that should hold the target with that probability.

        After `conformalize` it carries the margin for this coverage.
        """
        if not isinstance(coverage, Real):
            raise TypeError(f"coverage is {coverage!r:.80}; use one number between 0 and 1")
        if not 0 < coverage < 1:
            raise ValueError(f"coverage is {coverage}; use a number between 0 and 1, such as 0.9")
        levels = (1 + np.array([-1, 1]) * float(coverage)) / 2
        for level in levels:
            self._check_reach(level, f"coverage is {coverage}, which needs the level {level:g}")
        features, restore = self._read(table)
        low, high = self._at(features, levels).T
        if (margin := self._margins.get(float(coverage))) is None:
            margin = self._margins[float(coverage)] = self._margin(float(coverage), levels)
        middle = low / 2 + high / 2
        return restore(np.minimum(low - margin, middle)), restore(np.maximum(high + margin, middle))

    @with_default_floats
    def conformalize(self, held_out: Table) -> Self:
        """A new model whose intervals cover at least as often as asked, however poor the fit.

        This is conformalized quantile regression (Romano, Patterson and Candès, 2019). Each
        interval is widened, or narrowed, by the margin that makes it cover `held_out`; the margin
        is infinite if the rows are too few. The guarantee holds on average over new rows drawn like
        those of `held_out`, which count equally and must not have been trained on. `predict` is
        unchanged.
        """
        names = (*self._inputs, self._target)
        columns, _ = training_columns(
            held_out, names, None, table_name="held_out", weight_name="", texts=self._labels
        )
        columns = coded(columns, None, self._codebooks())
        rows, row_filter = np.column_stack(list(columns.values())), RowFilter("held_out")
        rows = rows[row_filter.usable(columns, np.ones(len(rows)))].astype(np.float64)
        warn_of_losses([row_filter], stacklevel=3)
        model = copy.copy(self)
        model._held_out, model._margins = (rows[:, :-1], rows[:, -1]), {}
        return model

    def __repr__(self) -> str:
        rows = f", conformalized on {len(self._held_out[1])} rows" if self._held_out else ""
        return f"<QuantileModel x={list(self._inputs)}, y={self._target!r}{rows}>"

    def _read(self, table: Table) -> tuple[Floats, Callable[[Floats], Any]]:
        """The `(n, m)` inputs, and a function that gives results the table's structure."""
        names = self._inputs or (self._target,)  # something must count the rows
        flat = read_events(table, names, self._labels)
        for name, codebook in self._codebooks().items():
            flat.columns[names.index(name)] = codebook.codes(flat.columns[names.index(name)])
        columns = np.column_stack([column[:] for column in flat.columns])
        features = columns[:, : len(self._inputs)].astype(np.float64)
        return features, lambda result: flat.restore([result], len(flat.columns) - 1)[0]

    def _codebooks(self) -> Codebooks:
        return {name: Codebook(name, labels) for name, labels in self._labels.items()}

    def _check_reach(self, level: float, found: str) -> None:
        first, last = self._reach
        if not first - _SLACK <= level <= last + _SLACK:
            raise ValueError(
                f"{found}, but the trees were fitted from {first:g} to {last:g}; "
                "fit with alphas that reach it"
            )

    def _at(self, features: Floats, levels: Floats) -> Floats:
        out = np.full((len(features), len(levels)), np.nan)
        usable = np.flatnonzero(np.isfinite(features).all(axis=1))
        for start in range(0, len(usable), _CHUNK):
            rows = usable[start : start + _CHUNK]
            out[rows] = self._quantiles(features[rows], levels)
        return out

    def _margin(self, coverage: float, levels: Floats) -> float:
        if self._held_out is None:
            return 0.0
        features, values = self._held_out
        rank = math.ceil((len(values) + 1) * coverage * (1 - _SLACK))
        if rank > len(values):
            return math.inf
        low, high = self._at(features, levels).T
        score = float(np.partition(np.maximum(low - values, values - high), rank - 1)[rank - 1])
        # Rounded up, or an end could just miss a discrete value, and with it a large share of rows.
        return math.nextafter(score, math.inf) if score else 0.0
