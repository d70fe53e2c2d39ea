"""Everything that the checks of a closure report read."""

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._tables.categories import listed
from pyqmap._validation.samples.circles import OpenedCircles
from pyqmap._validation.samples.equal_bits import with_equal_bits
from pyqmap._validation.samples.functions import FunctionEvaluator, LabelledFunction, labelled
from pyqmap._validation.samples.reading import GivenSample
from pyqmap._validation.samples.reweight import MAX_FACTOR, balance
from pyqmap._validation.samples.rounding import Rounding
from pyqmap._validation.samples.selection import check_enough, passing, selected
from pyqmap._validation.samples.subsets import PICTURE_ROWS, spaced_rows
from pyqmap._validation.samples.table import BeforeAfterData, WeightedTable, with_weights
from pyqmap._validation.samples.user_tables import ColumnsByName, TableFunction
from pyqmap._weighted import Numbers, Weighted

_NAMES = "the uncorrected simulation", "the corrected simulation", "the data"


class Comparison:
    """The simulation before and after the correction, row for row, and the data.

    The samples are rounded to the data's precision and reweighted to the data's controls. Most
    checks need only `samples`, but the other three combinations of those steps are kept too.
    A `selection` comes last, and keeps other rows of the simulation before and after.

    Attributes
    ----------
    samples
        Rounded, reweighted and selected.
    whole, passes
        The same without the selection, and which of those rows pass it.
    unrounded
        Only reweighted.
    not_reweighted
        Only rounded.
    as_read
        Neither. In the other three, `circles` has also opened each periodic column.
    derived, cuts
        The user's functions by name. `evaluator` gives their values.
    """

    def __init__(
        self,
        qmap: QuantileMap,
        sim: GivenSample,
        data: GivenSample,
        derived: Mapping[str, TableFunction],
        cuts: Mapping[str, TableFunction],
        selection: TableFunction | None = None,
    ) -> None:
        self.qmap, self.sim, self.data, self.selection = qmap, sim, data, selection
        self.derived, self.cuts = labelled("derived", derived), labelled("cuts", cuts)
        _check_labels(qmap, sim, data)
        self._corrected = sim.mapped(qmap, {})
        usable = BeforeAfterData(
            sim.usable(sim.inputs),
            sim.usable(sim.inputs | self._corrected),
            data.usable(data.inputs),
        )
        stages = {stage.target.name: stage for stage in qmap._model.stages}
        self.as_read = with_equal_bits(usable, stages)
        del usable  # which may hold copies of every column
        self.rounding = Rounding(qmap, sim, self.as_read)
        self.circles = OpenedCircles(qmap._model, self.as_read.data)
        rounded = self.rounding.samples()  # the selection reads angles as the user has them
        self.not_reweighted = rounded.map(self.circles)
        self._sim_factors, self._data_factors = balance(
            self.not_reweighted.before, self.not_reweighted.data, qmap._model.control_names
        )
        weights = sim.weights * self._sim_factors, data.weights * self._data_factors
        self.whole = with_weights(self.not_reweighted, *weights)
        self.unrounded = with_weights(self.as_read.map(self.circles), *weights)
        self.passes = BeforeAfterData(
            *map(
                partial(passing, selection, qmap), (sim, sim, data), with_weights(rounded, *weights)
            )
        )
        self.samples = BeforeAfterData(*map(selected, self.whole, self.passes))
        if selection:
            for sample, name in zip(self.samples, _NAMES, strict=True):
                check_enough(sample, name)

    @cached_property
    def few(self) -> BeforeAfterData[WeightedTable]:
        """At most PICTURE_ROWS rows of each of `samples`, for what is too slow on all."""
        return self.samples.map(lambda own: own.select(spaced_rows(len(own), PICTURE_ROWS)))

    @cached_property
    def evaluator(self) -> FunctionEvaluator:
        return FunctionEvaluator(
            self.qmap, self.sim, self.data, self._corrected, self.whole, self.passes, self.rounding
        )

    def left_out(self) -> tuple[Numbers, Numbers]:
        """For each row of the simulation and of the data, how much of it the reweighting left out.

        A data row loses what its factor lacks of 1. The simulation's factors vary by design, so a
        row of it counts as left out, and wholly, if its factor is below 1 / MAX_FACTOR².
        """
        return (self._sim_factors < 1 / MAX_FACTOR**2).astype(np.float64), 1 - self._data_factors


class ReplicaSample:
    """The simulation as one replica corrects it. It is computed once for all checks."""

    def __init__(self, comparison: Comparison, replica: QuantileMap) -> None:
        self.comparison, self._replica = comparison, replica
        whole = WeightedTable(
            comparison.rounding.corrected_by(replica).columns, comparison.whole.after.weights
        )
        self.passes = passing(comparison.selection, replica, comparison.sim, whole)
        self.after = selected(
            comparison.circles(whole), self.passes
        )  # as `comparison.samples.after`

    def evaluate(self, function: LabelledFunction) -> Weighted:
        """The values of one of the comparison's derived quantities or cuts."""
        return self.comparison.evaluator.on_sim(function, self._user_table, self.passes)

    @cached_property
    def _user_table(self) -> ColumnsByName:
        return self.comparison.evaluator.sim_with(self.comparison.sim.mapped(self._replica, {}))


def _check_labels(qmap: QuantileMap, sim: GivenSample, data: GivenSample) -> None:
    for name, codebook in qmap._codebooks.items():
        codes = [np.unique(own.inputs[name][own.kept]).astype(int) for own in (sim, data)]
        if not np.isin(codes[0], codes[1]).any():
            of_sim, of_data = (listed([codebook.labels[code] for code in own]) for own in codes)
            raise ValueError(
                f"the control {name!r} is {of_sim} in sim and {of_data} in data, which share no "
                "label; check the selections"
            )
